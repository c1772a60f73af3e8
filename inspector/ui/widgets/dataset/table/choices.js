import { el, fill } from "../../shared/dom.js";
import { onLink, writeLink } from "../../shared/links.js";

// A column's name may hold anything, so the signs that part the list are escaped.
const escaped = (name) => name.replace(/[%,:]/g, encodeURIComponent);
const unescaped = (text) => text.replace(/%(25|2C|3A)/g, decodeURIComponent);
const items = (list) => (list ? list.split(",") : []);

export const NARROWEST = 40; // pixels
export const WIDEST = 1600;

/**
 * Which columns are hidden, and the widths that the user gave, as the URL holds them. It notes the hidden ones, so
 * that a new score or another dataset's field is on show.
 */
export class ColumnChoices {
  hidden = new Set();
  widths = new Map();

  /** Calls `onChange` now, and after each change. */
  follow(onChange) {
    this.changed = onChange;
    onLink(({ hide, widths }) => {
      this.hidden = new Set(items(hide).map(unescaped));
      const pairs = items(widths).map((item) => item.split(":"));
      const isWidth = ([, width]) => width >= NARROWEST && width <= WIDEST;
      this.widths = new Map(pairs.filter(isWidth).map(([name, width]) => [unescaped(name), Number(width)]));
      this.changed();
    });
  }

  show(names, isShown) {
    for (const name of names) {
      if (isShown) this.hidden.delete(name);
      else this.hidden.add(name);
    }
    writeLink({ hide: [...this.hidden].map(escaped).join() });
    this.changed();
  }

  /** Null gives the column its usual width again. */
  resize(name, width) {
    if (width === null) this.widths.delete(name);
    else this.widths.set(name, width);
    writeLink({ widths: [...this.widths].map(([each, pixels]) => `${escaped(each)}:${pixels}`).join() });
    this.changed();
  }
}

/** A menu with a tick for each column that has a group. `columns()` gives them all. */
export function columnMenu(choices, columns) {
  const body = el("div.chooser");
  const summary = el("summary", { onclick: draw }, "Columns");

  function draw() {
    const offered = columns().filter(({ group }) => group);
    const groups = [...new Set(offered.map(({ group }) => group))];
    fill(
      body,
      groups.map((title) => section(title, offered)),
    );
  }

  function section(title, offered) {
    const members = offered.filter(({ group }) => group === title);
    const names = members.map(({ name }) => name);
    const all = el("input", { type: "checkbox", onchange: () => set(names, all.checked) });
    const boxes = names.map((name) =>
      el("input", { type: "checkbox", onchange: (it) => set([name], it.target.checked) }),
    );
    function set(some, isShown) {
      choices.show(some, isShown);
      tick();
    }
    function tick() {
      for (const [at, box] of boxes.entries()) box.checked = !choices.hidden.has(names[at]);
      all.checked = boxes.every((box) => box.checked);
      all.indeterminate = !all.checked && boxes.some((box) => box.checked);
    }
    tick();
    const labels = members.map((column, at) => el("label", {}, boxes[at], el("span.clipped", {}, column.title)));
    return el("section", {}, el("label", {}, all, el("h3", {}, title)), labels);
  }

  return el("details.menu", {}, summary, body);
}
