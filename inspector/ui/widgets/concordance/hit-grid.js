import { fromBase64 } from "../shared/bytes.js";
import { context2d, el, fill, select, setText } from "../shared/dom.js";
import { clock, count, counted, range } from "../shared/format.js";
import { openLink } from "../shared/links.js";
import { MAGMA, paint } from "../shared/palettes.js";
import { rowFilter } from "../shared/row-filter.js";
import { Playlist } from "../sound/playlist.js";
import { SceneClient } from "../viewer/data/client.js";

const PAGE = 12;
const SNIPPET = [200, 72]; // pixels
const CONTEXTS = [0, 100, 300, 1000].map((ms) => [ms, ms ? `${ms / 1000} s` : "none"]);
const VERSIONS = ["source", "decoded"].map((name) => [name, name]);

/** A search's hits, a page at a time, each as a mel snippet that plays. */
export class HitGrid {
  hits = []; // each is [row, seconds]
  #url = null;
  #scope = null;
  #client = null;
  #loading = Promise.resolve(); // snippets come one at a time, to leave the server free for what is played
  #first = 0;
  #version = "source";
  #context = 300;
  #tiles = el("div.tiles");
  #playAll = el("button", { onclick: () => this.#toggle(range(this.#first, this.hits.length)) }, "Play all");
  #options = el("div.line");
  #heard = el("span.muted");
  #rows = el("button", { onclick: () => this.#openRows(), title: "Open just these rows in the Dataset tab" });
  #page = el("span.muted");
  #back = el("button", { onclick: () => this.#turnTo(this.#first - PAGE), "aria-label": "Previous hits" }, "‹");
  #on = el("button", { onclick: () => this.#turnTo(this.#first + PAGE), "aria-label": "Next hits" }, "›");
  element = el("div.body", { hidden: true });

  constructor(state, onError) {
    Object.assign(this, { state, onError });
    this.playlist = new Playlist(this.element, () => this.#follow(), state.player);
    const pager = el("div.line.push", {}, this.#rows, this.#back, this.#page, this.#on);
    fill(this.element, el("div.line", {}, this.#playAll, this.#options, pager), this.#tiles, this.#heard);
  }

  reset() {
    this.playlist.stop();
    this.#client?.close();
    this.hits = [];
    this.#first = 0;
    this.element.hidden = true;
  }

  open(url, scope) {
    this.#url = url;
    this.#scope = scope;
    if (!scope.codec) this.#version = "source";
    fill(
      this.#options,
      scope.codec && select("Hear", VERSIONS, this.#version, (version) => this.#listen(version, this.#context)),
      select("Context", CONTEXTS, this.#context, (context) => this.#listen(this.#version, context)),
    );
    this.#listen(this.#version, this.#context);
  }

  add(hits) {
    this.hits.push(...hits);
    this.element.hidden = !this.hits.length;
    setText(this.#rows, `Review ${counted(new Set(this.hits.map(([row]) => row)).size, "row")}`);
    this.#fillPage();
  }

  #listen(version, context) {
    this.playlist.stop();
    this.#client?.close();
    this.#version = version;
    this.#context = context;
    this.#client = new SceneClient(`${this.#url}/hits/${version}/${context}`, this.onError);
    this.#turnTo(this.#first);
  }

  #turnTo(first) {
    this.#first = first;
    for (const part of [this.#tiles, this.#heard]) fill(part);
    this.#fillPage();
  }

  #fillPage() {
    const first = this.#first;
    const total = this.hits.length;
    const stop = Math.min(first + PAGE, total);
    this.#tiles.append(...range(first + this.#tiles.childElementCount, stop).map((hit) => this.#tile(hit)));
    setText(this.#page, `${count(first + 1)}–${count(stop)} of ${count(total)}`);
    this.#back.disabled = !first;
    this.#on.disabled = stop >= total;
  }

  #tile(hit) {
    const [row, t] = this.hits[hit];
    const client = this.#client;
    const canvas = el("canvas");
    const play = el(
      "button.snippet",
      { onclick: () => this.#play([hit]), "aria-label": `Play hit ${hit + 1}` },
      canvas,
    );
    const onclick = () => openLink({ tab: "dataset", dataset: this.#scope.dataset, filter: null, row, t });
    const name = el("button.link.clipped", { onclick, title: `Open row ${row} here` }, `Row ${row}`);
    const tile = el("figure", {}, play, el("figcaption", {}, name, el("span", {}, clock(t))));
    const load = async () => {
      if (!tile.isConnected) return;
      const about = await Playlist.describe(client, hit);
      drawSnippet(canvas, about);
      setText(name, about.name);
      if (about.codec)
        setText(
          this.#heard,
          `${this.#version === "source" ? "Rows with no readable source are decoded" : "Decoded"} with ${about.codec}.`,
        );
    };
    this.#loading = this.#loading.then(load).catch(({ message }) => {
      fill(Object.assign(play, { title: message }), el("span.muted", {}, "No sound"));
    });
    return tile;
  }

  #toggle(hits) {
    if (this.playlist.current === null) this.#play(hits);
    else this.playlist.stop();
  }

  #play(hits) {
    this.state.player.pause();
    this.playlist.play(this.#client, hits);
  }

  #follow() {
    const { current } = this.playlist;
    if (current !== null && (current < this.#first || current >= this.#first + PAGE))
      this.#turnTo(current - (current % PAGE));
    for (const [at, tile] of [...this.#tiles.children].entries()) tile.ariaCurrent = this.#first + at === current;
    setText(this.#playAll, current === null ? "Play all" : "Stop");
  }

  #openRows() {
    const rows = this.hits.map(([row]) => row);
    openLink({ tab: "dataset", dataset: this.#scope.dataset, filter: rowFilter(rows), row: rows[0] });
  }
}

/** The context is dimmed, and the hit itself underlined. */
function drawSnippet(canvas, { mel, bands, span, duration }) {
  const [width, height] = SNIPPET;
  const levels = fromBase64(mel);
  const context = context2d(canvas, width, height);
  const pixels = Uint32Array.from(levels, (level) => MAGMA.pixels[level]);
  paint(context, pixels, levels.length / bands, width, height, true);
  const [left, right] = span.map((seconds) => (seconds / duration) * width);
  context.fillStyle = "#0007";
  context.fillRect(0, 0, left, height);
  context.fillRect(right, 0, width - right, height);
  context.fillStyle = "#f59e0b";
  context.fillRect(left, height - 3, Math.max(right - left, 2), 3);
}
