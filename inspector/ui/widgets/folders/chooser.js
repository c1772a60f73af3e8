import { el, fill, on } from "../shared/dom.js";
import { clamp, count } from "../shared/format.js";
import { getJson } from "../shared/server.js";

const TITLES = { clip: "Choose a clip", dataset: "Choose a store, a manifest or a folder of media" };
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };

let lastFolder = ""; // every menu's chooser opens where the last one was. "" stands for the operator's folders

/** A dialog that walks the operator's folders. `wanted` is "clip" or "dataset", and `onPick` is given a path. */
export class Chooser {
  #trail = el("nav.trail", { "aria-label": "Folders above" });
  #box = el("input", {
    placeholder: "Type to narrow",
    autofocus: true,
    spellcheck: false,
    "aria-label": "Narrow the list",
    "aria-controls": "entries",
  });
  #list = el("div.entries", { id: "entries", role: "listbox", tabIndex: -1, "aria-label": "Files and folders" });
  #note = el("span.muted", { role: "status" });
  #problem = el("p.error", { role: "alert", hidden: true });
  #openFolder = el("button.primary", { onclick: () => this.#pick(lastFolder) }, "Open this folder");
  #entries = [];
  #active = 0;
  #above = "";
  #next = null; // where the next page starts
  #request = null;
  #loading = null;

  constructor(wanted, onPick) {
    Object.assign(this, { wanted, onPick });
    const cancel = el("button.push", { onclick: () => this.element.close() }, "Cancel");
    this.element = el(
      "dialog.chooser",
      { "aria-label": TITLES[wanted] },
      el("h2", {}, TITLES[wanted]),
      this.#box,
      this.#trail,
      this.#problem,
      this.#list,
      el("div.line", {}, this.#note, cancel, wanted === "dataset" && this.#openFolder),
    );
    on(this.element, "close", () => this.element.remove());
    on(this.#box, "input", () => this.#load());
    on(this.#box, "keydown", (event) => this.#onKey(event));
    for (const part of [this.#list, this.#trail]) on(part, "mousedown", (event) => event.preventDefault()); // typing goes on
    on(this.#list, "scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.#list;
      if (this.#next && scrollTop + 2 * clientHeight > scrollHeight) this.#load(this.#next);
    });
  }

  open(parent) {
    parent.append(this.element);
    this.element.showModal();
    this.#showTrail([]);
    this.#goTo(lastFolder);
  }

  #goTo(folder) {
    lastFolder = folder;
    this.#box.value = "";
    this.#load();
  }

  #pick(path) {
    this.element.close();
    this.onPick(path);
  }

  #use({ path, isFolder }) {
    if (isFolder) this.#goTo(path);
    else this.#pick(path);
  }

  async #onKey(event) {
    const { key, isComposing, repeat } = event;
    const goesUp = key === "Backspace" && !this.#box.value && !repeat;
    if (isComposing || !(key in STEPS || key === "Enter" || goesUp)) return;
    event.preventDefault();
    await this.#loading; // the key is meant for the list that has been asked for
    if (goesUp) this.#goTo(this.#above);
    else if (key in STEPS) this.#activate(this.#active + STEPS[key]);
    else if (this.#entries.length) this.#use(this.#entries[this.#active]);
  }

  #load(start = 0) {
    this.#request?.abort();
    this.#request = new AbortController();
    const { signal } = this.#request;
    const query = new URLSearchParams({ wanted: this.wanted, path: lastFolder, narrow: this.#box.value, start });
    this.#next = null;
    this.#list.setAttribute("aria-busy", true);
    this.#loading = getJson(`inspector/folders?${query}`, { signal }).then(
      (page) => signal.aborted || this.#show(page, start),
      (error) => signal.aborted || this.#showProblem(error.message),
    );
  }

  #show({ trail, entries, total, next }, start) {
    if (!start) this.#clear();
    const first = this.#entries.length;
    this.#entries.push(...entries);
    this.#next = next;
    this.#list.append(...entries.map((entry, at) => this.#line(entry, first + at, !trail.length)));
    this.#list.setAttribute("aria-busy", false);
    this.#showTrail(trail);
    if (!start) this.#activate(0);
    if (next) fill(this.#note, `${count(total)} names. Type to narrow them.`);
    else if (this.#entries.length) fill(this.#note, el("span.keys", {}, "↑ ↓ move · Enter opens · Backspace goes up"));
    else fill(this.#note, this.#box.value ? "No name here fits." : "This folder is empty.");
  }

  /** The trail stays, as the way back. */
  #showProblem(message) {
    this.#clear();
    this.#above = this.#trail.lastChild.value;
    this.#openFolder.disabled = true;
    fill(this.#problem, message).hidden = false;
    this.#list.setAttribute("aria-busy", false);
  }

  #clear() {
    this.#entries = [];
    this.#problem.hidden = true;
    fill(this.#list);
    fill(this.#note);
  }

  #showTrail(trail) {
    const steps = [["All folders", ""], ...trail];
    const button = ([name, path]) => el("button.clipped", { value: path, onclick: () => this.#goTo(path) }, name);
    fill(this.#trail, steps.map(button));
    this.#above = steps.at(-2)?.[1] ?? "";
    this.#openFolder.disabled = !trail.length;
  }

  #line(entry, index, showsPath) {
    const { name, path, isFolder, opensAs } = entry;
    const open = (event) => {
      event.stopPropagation();
      this.#pick(path);
    };
    return el(
      `div.entry.${isFolder ? "folder" : "file"}${isFolder || opensAs ? "" : ".muted"}`,
      // The second click of a double click would land on a line of the folder that the first one opened.
      { id: `entry-${index}`, role: "option", title: name, onclick: ({ detail }) => detail <= 1 && this.#use(entry) },
      el("span.name", {}, name),
      showsPath && el("span.muted.clipped", { title: path }, path),
      opensAs && el("span.kind", {}, opensAs),
      opensAs && isFolder && el("button", { tabIndex: -1, onclick: open }, "Open"),
    );
  }

  #activate(index) {
    const lines = this.#list.children;
    lines[this.#active]?.removeAttribute("aria-selected");
    this.#active = clamp(index, 0, Math.max(0, lines.length - 1));
    lines[this.#active]?.setAttribute("aria-selected", true);
    lines[this.#active]?.scrollIntoView({ block: "nearest" });
    this.#box.setAttribute("aria-activedescendant", `entry-${this.#active}`);
  }
}
