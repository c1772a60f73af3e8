import { el, fill, on, setText } from "../../shared/dom.js";
import { range } from "../../shared/format.js";

// Each has its tooltip for all the codebooks, and for some of them.
const ACTIONS = [
  ["Repeat", "Insert a copy of the selection", "In these codebooks, copy the selection over what follows it"],
  ["Delete", "Cut the selection out", "Hold each of these codebooks at its commonest id, so that it says nothing"],
  ["Shuffle", "Put the frames in a random order", "Put the ids of these codebooks in a random order"],
  ["Randomise", "Replace each id with a random one", "Replace each id of these codebooks with a random one"],
];
const MOST_LINES = 12;

/** Changes the tokens of the selection. The server answers with a new scene, which has the edited version too. */
export class Editor {
  #chosen = new Set(); // codebooks; none stands for all
  #queue = Promise.resolve(); // of the edits that have been asked for
  #textOf = null; // what the box was last filled for
  #span = el("span.span");
  #chips = el("div.chips", { role: "group", "aria-label": "Codebooks to edit" });
  #actions = ACTIONS.map(([name]) => el("button", { onclick: () => this.#edit(name.toLowerCase()) }, name));
  #showText = el("button", { title: "Type the ids yourself", "aria-pressed": false }, "Text");
  #done = el("span.done.muted.clipped", { role: "status" });
  #undo = el("button", { title: "Undo the last edit (Ctrl+Z)", onclick: () => this.#takeBack(false) }, "Undo");
  #reset = el("button", { title: "Undo every edit", onclick: () => this.#takeBack(true) }, "Reset");
  #box = el("textarea", { wrap: "off", spellcheck: false, "aria-label": "Ids to edit" });
  #decode = el("button", { title: "Ctrl+Enter", onclick: () => this.#edit("retype") }, "Decode");
  #hint = el("span.muted", {}, "One line for each codebook. Change the ids, then decode them.");
  #text = el("div.body", { hidden: true }, this.#box, el("div.line", {}, this.#decode, this.#hint));
  #error = el("p.error", { role: "alert", hidden: true });
  element = el("section.editor", { "aria-label": "Edit tokens", hidden: true });

  /** `follow(url)` shows another scene. `whenComplete()` waits for the models that are still running. */
  constructor(state, follow, whenComplete) {
    Object.assign(this, { state, follow, whenComplete });
    const tools = el("div.chips", {}, this.#actions, this.#showText, this.#done, this.#undo, this.#reset);
    fill(this.element, el("div.line", {}, this.#span, this.#chips), tools, this.#text, this.#error);
    on(this.#showText, "click", () => {
      this.#text.hidden = !this.#text.hidden;
      this.refresh();
    });
    on(this.#box, "keydown", ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) this.#edit("retype");
    });
    on(document, "keydown", (event) => {
      const isUndo = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey;
      const isTyping = event.composedPath()[0].matches("textarea, input");
      if (!isUndo || isTyping || !this.element.offsetWidth) return;
      event.preventDefault();
      this.#takeBack(false);
    });
  }

  layout() {
    const { editable, editing } = this.state;
    this.element.hidden = !(editing && editable);
    const count = editable?.about.codec.columns ?? 0;
    if (this.#chips.dataset.count === String(count)) return;
    this.#chips.dataset.count = count;
    this.#chosen.clear();
    const chip = (codebook) => el("button", { onclick: () => this.#toggle(codebook) }, String(codebook ?? "all"));
    fill(this.#chips, count > 1 && [el("span.muted", {}, "Codebooks"), [null, ...range(0, count)].map(chip)]);
  }

  refresh() {
    if (this.element.hidden) return;
    const { selection, edited, client, scene } = this.state;
    const seconds = selection?.map((time) => time.toFixed(2)).join("–");
    setText(this.#span, selection ? `Selection ${seconds} s` : "All of it, or drag to select");
    for (const [at, chip] of this.#chips.querySelectorAll("button").entries()) {
      chip.ariaPressed = at ? this.#chosen.has(at - 1) : !this.#chosen.size;
    }
    const target = this.#target();
    const isPartial = target.codebooks.length < this.state.editable.about.codec.columns;
    for (const [at, button] of this.#actions.entries()) button.title = ACTIONS[at][isPartial ? 2 : 1];
    const done = scene.models.find(({ name }) => name === "edited")?.notes ?? [];
    setText(this.#done, done.length > 1 ? `${done.length} edits; the last ${done.at(-1)}` : (done[0] ?? ""));
    this.#done.title = done.join("\n");
    this.#undo.disabled = this.#reset.disabled = !edited;
    this.#showText.ariaPressed = !this.#text.hidden;
    const textOf = JSON.stringify([client.url, target, this.#text.hidden]);
    if (textOf === this.#textOf) return;
    this.#textOf = textOf;
    this.#error.hidden = true;
    if (!this.#text.hidden) this.#loadText(textOf, target);
  }

  #takeBack(everything) {
    this.#enqueue(() => this.state.edited && this.#send(`edits/undo?everything=${everything}`, {}));
  }

  #toggle(codebook) {
    if (codebook === null) this.#chosen.clear();
    else if (!this.#chosen.delete(codebook)) this.#chosen.add(codebook);
    this.refresh();
  }

  #target() {
    const { editable, selection, scene } = this.state;
    const [start, end] = selection ?? [0, scene.duration];
    const codebooks = this.#chosen.size ? [...this.#chosen] : range(0, editable.about.codec.columns);
    return { codec: Number(editable.about.name), start, end, codebooks };
  }

  #edit(action) {
    const edit = { ...this.#target(), action, text: action === "retype" ? this.#box.value : "" };
    this.#enqueue(() => this.#send("edits", edit));
  }

  /** One edit goes at a time, as each builds on the scene that the last one made. */
  #enqueue(send) {
    const { subject } = this.state.scene;
    this.#queue = this.#queue.then(async () => {
      if (subject === this.state.scene?.subject && (await this.whenComplete())) await send();
    });
  }

  async #send(path, body) {
    const { client } = this.state;
    const url = await this.#post(path, body);
    if (url && client === this.state.client) {
      this.state.hearEditedNext();
      await this.follow(url);
    }
  }

  async #loadText(textOf, target) {
    Object.assign(this.#box, { value: "", rows: Math.min(target.codebooks.length, MOST_LINES) + 1 });
    const text = await this.#post("edits/text", target);
    if (textOf === this.#textOf) this.#box.value = text ?? "";
  }

  async #post(path, body) {
    const { client } = this.state;
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    try {
      return await (await client.fetch(path, request)).json();
    } catch (error) {
      if (!client.closed) fill(this.#error, error.message).hidden = false;
      return null;
    }
  }
}
