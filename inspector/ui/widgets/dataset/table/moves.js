import { el, ifEnter, on, onKeys, setValue } from "../../shared/dom.js";
import { count } from "../../shared/format.js";
import { browse } from "../browse.js";

/** The buttons and the box that go to another row. `complain` shows a message, or removes it if that is null. */
export function moves(root, complain) {
  const button = (text, label, key, onclick) =>
    el("button", { onclick, title: `${label} (${key})`, "aria-label": label }, text);
  const number = el("input", {
    type: "number",
    min: 0,
    title: "Go to row",
    "aria-label": "Go to row",
    onkeydown: ifEnter(() => number.blur()),
  });
  const step = (by) => browse.inTurn(() => browse.step(by));
  const previous = button("‹", "Previous row", "[", () => step(-1));
  const next = button("›", "Next row", "]", () => step(1));
  const random = button("Random", "Random row", "R", () => {
    const others = browse.selection.count - 1;
    browse.inTurn(() => browse.goTo((browse.position + 1 + Math.floor(Math.random() * others)) % (others + 1)));
  });
  let shown = null; // the row in the box

  on(number, "change", () => {
    const row = number.valueAsNumber;
    const { rows, counting } = browse.dataset;
    if (Number.isInteger(row) && row >= 0 && (row < rows || counting)) browse.inTurn(() => browse.goToRow(row));
    else complain(`There is no such row. Choose from 0 to ${count(rows - 1)}.`);
  });
  onKeys(root, { "[": () => previous.click(), "]": () => next.click(), r: () => random.click() });
  browse.on("selection", () => (shown = null));
  browse.on("row count", () => {
    const { dataset, row, position, selection } = browse;
    if (!selection) return;
    if (row !== shown) {
      setValue(number, row);
      complain(null);
      shown = row;
    }
    previous.disabled = !position;
    next.disabled = (position ?? -1) >= selection.count - 1;
    random.disabled = dataset.counting;
  });
  return el("div.moves", {}, previous, number, next, random);
}
