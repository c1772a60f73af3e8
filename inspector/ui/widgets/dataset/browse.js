import { readLink, writeLink } from "../shared/links.js";
import { postJson } from "../shared/server.js";
import { cancelTask, followTask } from "../shared/tasks.js";

/**
 * Where the user is in the Dataset tab, which its three widgets share. It draws nothing. Its events say what is new:
 * the `dataset`, the `selection`, the `row`, the one that comes `next`, a `verdict` of theirs, anyone's `verdicts`,
 * the `status`, the `columns`, the `scores`, the `work`, the `view`, or the `count` of rows. A dataset is `opened` again
 * for each change of codec.
 */
class Browse extends EventTarget {
  dataset = null; // {url, name, rows, about}
  selection = null; // {text, count, drawnFrom, query, url}
  row = null;
  position = null; // of the row in the selection
  url = null; // of the row's scene task
  next = null; // {row, position, url}
  status = null; // {indexing, warnings, columns, measured}
  work = null; // {kind, url, doing, done}, or {error}
  isWide = false; // whether the table has the whole tab, in place of the row's viewer
  scorings = 0; // how often the scores or the findings may have changed
  waiting = 0; // actions in the queue
  playsAtOnce = false;
  reopen = () => {};
  #wanted = null; // where to go, once the server has answered for the last move
  #moving = null;
  #queue = Promise.resolve();
  #newest = {}; // a token for the latest task of each kind

  /** Calls `listener` now, and after each of these events. */
  on(events, listener) {
    for (const name of events.split(" ")) this.addEventListener(name, listener);
    listener();
  }

  tell(...events) {
    for (const name of events) this.dispatchEvent(new Event(name));
  }

  async open({ failure, filter, row, ...dataset }) {
    const isNew = dataset.url !== this.dataset?.url;
    Object.assign(this, { dataset: failure ? null : dataset, next: null, work: null });
    if (isNew || failure) {
      const selection = failure ? null : { text: "", count: dataset.rows, query: {} };
      Object.assign(this, { selection, row: null, position: null, status: null, url: failure ?? null });
      this.tell("dataset", "selection", "status", "work", "row");
    }
    if (failure) return;
    this.tell("opened");
    const asked = row ?? null;
    if (filter !== this.selection.text) await this.#find(filter);
    await this.#go({ ...(asked === null ? { position: 0 } : { row: asked }), again: true });
    if (this.row === null) await this.#go({ position: 0, again: true });
    if (isNew) this.#followIndexing(dataset.url).catch(() => {}); // a search reports the same failure
  }

  setWide(isWide) {
    if (isWide === this.isWide) return;
    this.isWide = isWide;
    this.tell("view");
  }

  /** Applies a filter, and goes to its first row. */
  async find(text) {
    const isFound = await this.#find(text);
    if (isFound) writeLink({ filter: this.selection.text }, { step: true });
    if (isFound && this.selection.count) await this.goTo(0);
    else this.#go({ row: this.row });
  }

  /** Goes to a position in the selection. The next row has been fetched ahead, so it is shown without asking. */
  goTo(position) {
    if (!(position >= 0 && position < this.selection?.count)) return;
    const { next } = this;
    this.position = position;
    if (next?.position === position && !this.#moving) Object.assign(this, { row: next.row, url: next.url, next: null });
    this.tell("row");
    return this.#go({ position });
  }

  goToRow(row) {
    return this.#go({ row });
  }

  step(by) {
    return this.goTo(this.position === null ? 0 : this.position + by);
  }

  /** Keys may come faster than the server answers. A queued action runs after the earlier ones have moved the row. */
  enqueue(action) {
    this.waiting++;
    const turn = this.#queue.then(() => this.#moving).then(action);
    this.#queue = turn.finally(() => this.waiting--);
  }

  /** Makes a move at once, unless a verdict is queued: then the move waits for it. */
  inTurn(move) {
    return this.waiting ? this.enqueue(move) : move();
  }

  /** Runs a task on the server. Gives its result and its `url`, or null if a later one of its kind has replaced it. */
  async task(kind, body, onProgress = () => {}) {
    const { url } = this.dataset;
    const token = Symbol(kind);
    this.#newest[kind] = token;
    const isWanted = () => this.#newest[kind] === token && url === this.dataset?.url;
    try {
      for await (const state of followTask(`${url}/${kind}`, { body })) {
        if (!isWanted()) break;
        if (state.error || state.cancelled) throw new Error(state.error ?? "Cancelled.");
        if (state.progress) onProgress({ url: state.url, ...state.progress });
        else if (!state.next) return { url: state.url, ...state.result };
      }
    } catch (error) {
      if (isWanted()) throw error;
    }
    return null;
  }

  /** As `task`, with its progress and its failure on the page. */
  async watched(kind, body) {
    this.report(null);
    try {
      const result = await this.task(kind, body, (progress) => this.report({ kind, ...progress }));
      if (result) this.report(null);
      return result;
    } catch ({ message }) {
      return this.report({ error: message });
    }
  }

  /** Cancels the task whose progress is on the page. */
  cancel() {
    const { kind, url } = this.work;
    this.#newest[kind] = null;
    this.report(null);
    cancelTask(url).catch(() => {});
  }

  /** Fetches the columns again. The selection stays as it is, until the user applies a filter. */
  async refreshColumns() {
    this.scorings++;
    await this.#followIndexing(this.dataset?.url);
    this.tell("columns", "scores");
  }

  report(work) {
    this.work = work;
    this.tell("work");
  }

  async #find(text) {
    const found = await this.watched("find", { text });
    if (!found) return false;
    Object.assign(this, { selection: { text: text.trim(), ...found }, position: null, next: null });
    this.tell("selection");
    return true;
  }

  /** One request at a time, so that the server ends where the user does. */
  #go(where) {
    this.#wanted = { ...where, again: where.again || !!this.#wanted?.again };
    this.#moving ??= this.#move().finally(() => (this.#moving = null));
    return this.#moving;
  }

  async #move() {
    while (this.#wanted && this.dataset) {
      const where = this.#wanted;
      const { url } = this.dataset;
      this.#wanted = null;
      const shown = await postJson(`${url}/show`, where).catch(({ message }) => {
        if (url === this.dataset?.url) this.report({ error: message });
      });
      if (!shown || this.#wanted || url !== this.dataset?.url) continue;
      const filter = this.selection.text;
      if (readLink().dataset === this.dataset.name) writeLink({ row: shown.row || filter ? shown.row : null, filter });
      if (shown.stale) return this.reopen();
      Object.assign(this, shown);
      this.tell("row", "next");
    }
  }

  async #followIndexing(url) {
    if (url !== this.dataset?.url) return;
    for await (const { result: status } of followTask(`${url}/index`, { body: {} })) {
      if (url !== this.dataset?.url) return;
      if (!status) continue;
      const earlier = this.status;
      this.status = status;
      this.tell("status");
      if (status.columns && !earlier?.columns) this.tell("columns");
      if (earlier && status.warnings.length > earlier.warnings.length) this.#go({ row: this.row, again: true });
    }
  }
}

export const browse = new Browse();
