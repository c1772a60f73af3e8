import { el, fill, ifEnter, select } from "../shared/dom.js";
import { count, counted, significant } from "../shared/format.js";
import { Status } from "../shared/status.js";
import { cancelTask, followTask } from "../shared/tasks.js";
import { SceneClient } from "../viewer/data/client.js";
import { labelOf } from "../viewer/timeline/tokens.js";
import { HitGrid } from "./hit-grid.js";

/** Finds a token, a sequence or a word in every row of the open dataset. */
export class ConcordancePanel {
  #scope = null; // {dataset, version, codec, columns}
  #asked = null; // the tracks that the scope was asked for
  #column = 0; // in the dataset
  #picked = null;
  #search = null; // the client of the search task
  #query = el("input", { type: "search", "aria-label": "Tokens to find", onkeydown: ifEnter(() => this.#start()) });
  #find = el("button", { onclick: () => this.#start() }, "Find");
  #menu = el("span");
  #hint = el("p.muted");
  #tally = el("p", { role: "status" });
  #neighbours = el("div.neighbours");
  #status = new Status({
    onRetry: () => this.#start(),
    onCancel: () => this.#search.attempt(cancelTask(this.#search.url)),
  });
  #controls = el("div.line.push", {}, this.#menu, this.#query, this.#find);
  element = el("section.card.concordance", { "aria-label": "Concordance", hidden: true });

  constructor(state) {
    this.state = state;
    this.grid = new HitGrid(state, (message) => this.#showStatus({ error: message }));
    const header = el("div.line", {}, el("h3", {}, "Concordance"), this.#hint, this.#controls);
    this.results = el(
      "div.body",
      { hidden: true },
      this.#status.element,
      this.#tally,
      this.#neighbours,
      this.grid.element,
    );
    fill(this.element, header, this.results);
  }

  /** The scene, or what is heard of it, is new. */
  layout() {
    this.refresh();
  }

  /** A row always has the panel. A clip has it once a token is picked, as that may open a dataset. */
  refresh() {
    const { client, scene, tracks, picked } = this.state;
    const inDataset = client.url.includes("/tasks/dataset");
    const wanted =
      tracks.some(({ kind }) => kind === "Tokens") &&
      ((inDataset && scene.hasCodes) || (scene.row === null && (picked || this.#search)));
    if (!wanted) this.element.hidden = true;
    else if (this.#asked !== `${client.url} ${tracks.length}`) {
      this.#asked = `${client.url} ${tracks.length}`;
      this.#loadScope(client);
    } else if (this.#scope) this.#show();
  }

  async #loadScope(client) {
    await client.ready();
    const scope = await client.json("concordance").catch(() => null); // the Dataset tab says what is wrong
    if (client !== this.state.client || !scope) return;
    if (scope.version !== this.#scope?.version) this.#reset();
    this.#scope = scope;
    const choices = scope.columns.map(({ column, name }) => [column, name]);
    if (!choices.some(([column]) => column === this.#column)) this.#column = choices[0]?.[0];
    this.#showMenu();
    this.refresh();
  }

  #showMenu() {
    const choices = this.#scope.columns.map(({ column, name }) => [column, name]);
    const choose = (column) => {
      this.#column = column;
      this.#show();
    };
    fill(this.#menu, choices.length > 1 && select("In", choices, this.#column, choose));
  }

  #show() {
    const { picked } = this.state;
    const { dataset, columns } = this.#scope;
    const held =
      picked && columns.find(({ track, codebook }) => track === picked.track.index && codebook === picked.column);
    if (held && picked !== this.#picked) {
      this.#picked = picked;
      this.#column = held.column;
      this.#query.value = String(picked.id);
      this.#showMenu();
    }
    const spells = columns.find(({ column }) => column === this.#column)?.spells;
    const what = held && (picked.track.labels ? `“${labelOf(picked.track, picked.id)}”` : `token ${picked.id}`);
    const hints = [
      picked && !held && `The open dataset, ${dataset}, holds no tokens of this kind.`,
      held && `Hear ${what} wherever it occurs in ${dataset}.`,
      "Zoom in and click a token, or type one, to hear it across the dataset.",
    ];
    fill(this.#hint, hints.find(Boolean));
    this.#query.placeholder = spells ? "a word, or ids" : "an id, or several";
    this.element.hidden = false;
    this.#controls.hidden = !columns.length;
  }

  #reset() {
    this.#search?.close();
    this.#search = null;
    this.results.hidden = true;
    this.grid.reset();
    for (const part of [this.#tally, this.#neighbours]) fill(part);
  }

  async #start(query = this.#query.value) {
    const column = this.#column;
    const scope = this.#scope;
    this.#query.value = query;
    this.#reset();
    const search = new SceneClient("", (error) => this.#showStatus({ error }));
    this.#search = search;
    const follow = async () => {
      const options = { body: { column, query }, signal: search.signal };
      for await (const task of followTask(`${this.state.client.url}/concordance`, options)) {
        if (task.next) continue;
        if (task.url !== search.url) {
          search.url = task.url;
          this.grid.reset();
          this.grid.open(task.url, scope);
        }
        this.#showStatus(task);
        this.#showTally(task.result, column);
        this.grid.add(task.result.hits);
      }
    };
    this.element.ariaBusy = true;
    await search.attempt(follow());
    if (search === this.#search) this.element.ariaBusy = false;
  }

  #showStatus({ progress, error }) {
    this.results.hidden = false;
    this.#status.show({ progress, error });
  }

  #showTally({ tally, rows }, column) {
    const { occurrences, rows_searched: searched, share, before, after } = tally;
    const where = searched < rows ? `the first ${count(searched)} of ${counted(rows, "row")}` : counted(rows, "row");
    const holders = searched < rows ? `${count(tally.rows)} rows among ${where}` : `${count(tally.rows)} of ${where}`;
    fill(
      this.#tally,
      el("b", {}, occurrences ? counted(occurrences, "occurrence") : "No occurrence"),
      occurrences ? ` in ${holders}, ${significant(100 * share, 2)}% of the frames` : ` in ${where}`,
      tally.rows_unreadable > 0 && `; ${counted(tally.rows_unreadable, "row")} could not be read`,
    );
    const chips = (title, found) =>
      found.length > 0 &&
      el(
        "div.line",
        {},
        el("span.muted", {}, title),
        found.map(({ name, count: times, query }) => {
          const onclick = () => {
            this.#column = column;
            this.#showMenu();
            this.#start(query);
          };
          return el("button", { onclick, title: `Find ${query}` }, name, el("span.muted", {}, ` ×${count(times)}`));
        }),
      );
    const shown = JSON.stringify([before, after]);
    if (this.#neighbours.childElementCount && this.#neighbours.dataset.shown === shown) return;
    this.#neighbours.dataset.shown = shown;
    fill(this.#neighbours, chips("Before", before), chips("After", after));
  }
}
