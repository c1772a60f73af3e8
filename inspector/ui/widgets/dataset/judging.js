import { getJson, postJson } from "../shared/server.js";
import { browse } from "./browse.js";

const NAME_KEY = "inspector-reviewer";

/**
 * What this reviewer says of the rows, on its way to and from the server. It draws nothing.
 * Only the parts that they changed are sent, so a verdict can never erase a note that has not loaded yet.
 */
export class Judging {
  answer = null; // what the server has on the current row, once that has loaded
  loading = null; // resolves when `answer` has loaded
  needsName = false; // something waits to be saved until the reviewer has a name
  #name = localStorage.getItem(NAME_KEY) ?? "";
  #login = null;
  #unsaved = new Map(); // {url, row, change} by route. A change has any of `verdict`, `tags` and `note`
  #saved = {}; // the same parts, as the server has them for the current row
  #loads = 0;

  constructor(onChange) {
    this.onChange = onChange;
  }

  /** The URL of the current row's verdicts, or null if there is no row. */
  get route() {
    return browse.dataset && browse.row !== null ? `${browse.dataset.url}/verdicts/${browse.row}` : null;
  }

  get name() {
    return this.#login ?? this.#name;
  }

  get hasLogin() {
    return this.#login !== null;
  }

  get hasUnsaved() {
    return this.#unsaved.size > 0;
  }

  get unsavedRows() {
    return [...this.#unsaved.values()].map(({ row }) => row);
  }

  /** The reviewer's verdict, tags and note on the current row, saved or not. */
  get mine() {
    return { verdict: "", tags: "", note: "", ...this.#saved, ...this.#unsaved.get(this.route)?.change };
  }

  rename(name) {
    this.#name = name.trim();
    localStorage.setItem(NAME_KEY, this.#name);
    this.enterRow();
  }

  /** Notes a change to the current row, for `save` to send. */
  change(parts) {
    if (!this.route) return;
    const change = { ...this.#unsaved.get(this.route)?.change, ...parts };
    this.#unsaved.set(this.route, { url: browse.dataset.url, row: browse.row, change });
  }

  /** Sends every change. Gives whether a verdict on the current row was among those saved. */
  async save() {
    if (!this.hasUnsaved) return false;
    if (!this.name) await this.loading; // which may bring a login
    this.needsName = !this.name;
    this.onChange();
    if (this.needsName) return false;
    let isJudged = false;
    for (const [route, unsaved] of [...this.#unsaved]) {
      const isSaved = await this.#send(route, unsaved);
      if (isSaved && route === this.route && unsaved.change.verdict) isJudged = true;
    }
    return isJudged;
  }

  enterRow() {
    this.answer = null;
    this.#saved = {};
    this.load();
    this.onChange();
  }

  load() {
    this.loading = this.#load();
  }

  async #load() {
    const route = this.route;
    const serial = ++this.#loads;
    if (!route) return;
    const answer = await getJson(route).catch(({ message }) => {
      if (route === this.route) browse.report({ error: message });
    });
    if (serial !== this.#loads) return this.loading;
    if (!answer) return;
    this.answer = answer;
    this.#login = answer.login;
    const entry = answer.entries.find(({ reviewer }) => reviewer === this.name);
    this.#saved = entry ? { verdict: entry.verdict, tags: entry.tags.join(", "), note: entry.note } : {};
    this.onChange();
  }

  async #send(route, unsaved) {
    const { url, change } = unsaved;
    try {
      await postJson(route, { ...change, reviewer: this.name });
      // If more has been typed meanwhile, that is still to be sent.
      if (this.#unsaved.get(route) === unsaved) this.#unsaved.delete(route);
      if (route === this.route) Object.assign(this.#saved, change);
      if (url === browse.dataset?.url) browse.tell("verdict");
      return true;
    } catch ({ message }) {
      this.#fail(route, message);
      return false;
    }
  }

  /** A verdict has to be given again. Text waits for the next try or, if its dataset was closed, is quoted. */
  #fail(route, message) {
    const { url, row, change } = this.#unsaved.get(route);
    const { verdict, ...text } = change;
    const isOpen = url === browse.dataset?.url;
    if (isOpen && Object.keys(text).length) this.#unsaved.set(route, { url, row, change: text });
    else this.#unsaved.delete(route);
    const quoted = isOpen ? [] : Object.values(text).filter(Boolean);
    const what = verdict === undefined ? "note" : "verdict";
    const error = `The ${what} on row ${row} was not saved. ${message}`;
    browse.report({ error: quoted.length ? `${error} You wrote: ${quoted.join(" · ")}` : error });
  }
}
