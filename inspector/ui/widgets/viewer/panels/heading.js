import { el, fill, on } from "../../shared/dom.js";

const PATH = /^(\S*[/\\])([^\s/\\][^/\\]*)$/; // folders, then a file's name

/** What is on show: its name, and a row's fields on one line that can be opened out. */
export class Heading {
  #title = el("h2");
  #description = el("span.description.muted.clipped");
  #fields = el("dl.fields");
  #more = el("button.more", { hidden: true });
  #record = el("div.record", {}, this.#fields, this.#more);
  notes = el("dl.notes"); // what was done to the sound; it goes under the timeline

  /** `extras` end the title's line. */
  constructor(state, extras) {
    this.state = state;
    this.element = el("div.about", {}, el("div.title", {}, this.#title, this.#description, extras), this.#record);
    on(this.#more, "click", () => {
      state.shown.allFields = !state.shown.allFields;
      this.#fitFields();
    });
    new ResizeObserver(() => this.#fitFields()).observe(this.element);
  }

  show() {
    const { title, description, fields, models, audio, saved } = this.state.scene;
    const [, row = "", name] = /^(Row [\d,]+ · )?(.*)$/s.exec(title);
    fill(this.#title, row && el("span.row", {}, row), keepingFileName(name)).title = title;
    fill(this.#description, description.join(" · ")).title = description.join(" · ");
    fill(this.#fields, terms(fields));
    this.#record.hidden = !fields.length;
    this.#fitFields();

    const listed = models.filter(({ name }) => saved || name !== "edited"); // the editor lists its own edits
    const notes = listed.map(({ name, notes }) => [name, notes.join(" · ")]);
    for (const { codec, downmix } of audio?.sounds ?? []) if (downmix) notes.push([codec?.name ?? "Source", downmix]);
    fill(this.notes, terms(notes)).hidden = !notes.length;
  }

  /** Offers to open the fields out if their line does not hold them. */
  #fitFields() {
    const fields = this.#fields;
    const { allFields = false } = this.state.shown;
    this.#record.classList.toggle("open", allFields);
    fill(this.#more, allFields ? "Fewer" : "All fields");
    const isCut = (node) => node.scrollWidth > node.clientWidth;
    const overflows = fields.scrollHeight > fields.clientHeight + 2 || [...fields.querySelectorAll("span")].some(isCut);
    this.#more.hidden = !(allFields || overflows);
  }
}

/** Where a path is too long, its folders give way before its file's name. */
function keepingFileName(text) {
  const [, folders, name] = PATH.exec(text) ?? [null, null, text];
  return [folders && el("span.folders.clipped", {}, folders), el("span.clipped", {}, name)];
}

function terms(pairs) {
  return pairs.map(([term, text]) =>
    el("div", {}, el("dt", {}, term), el("dd", { title: text }, keepingFileName(text))),
  );
}
