import { el, on } from "../../shared/dom.js";
import { clamp } from "../../shared/format.js";
import { browse } from "../browse.js";
import { withSettings } from "../terms.js";
import { NARROWEST, WIDEST } from "./choices.js";

const KEY_STEP = 20; // pixels

/** A column's heading. With `resizing`, it has a grip, which calls its `preview(width)` and then its `done(width)`. */
export function headerCell(column, resizing) {
  const { title, sort, numeric } = column;
  const label = el("span.clipped", {}, title);
  const sorter = sort && el("button", { onclick: () => sortBy(sort), title: `Sort by ${title}` }, label);
  return el(numeric ? "th.numeric" : "th", { scope: "col" }, sorter || label, resizing && grip(column, resizing));
}

/** "ascending", "descending" or null. */
export function sortOrder(name) {
  const { sort, descending } = browse.selection?.query ?? {};
  if (!name || sort?.toLowerCase() !== name.toLowerCase()) return null;
  return descending ? "descending" : "ascending";
}

/** Ascending, then descending, then unsorted. */
function sortBy(name) {
  browse.inTurn(() => {
    const next = { null: name, ascending: `-${name}`, descending: null }[sortOrder(name)];
    return browse.find(withSettings(browse.selection.text, { sort: next }));
  });
}

function grip({ title }, { preview, done }) {
  const tip = "Drag to resize, or double-click for the usual width";
  const handle = el("div.grip", { role: "separator", tabIndex: 0, title: tip, "aria-label": `Resize ${title}` });
  const widened = (width, by) => Math.round(clamp(width + by, NARROWEST, WIDEST));
  let drag = null; // {x, from, width}
  on(handle, "pointerdown", (event) => {
    event.preventDefault();
    handle.setPointerCapture(event.pointerId);
    drag = { x: event.clientX, from: handle.parentNode.offsetWidth, width: null };
  });
  on(handle, "pointermove", ({ clientX }) => {
    if (!drag) return;
    drag.width = widened(drag.from, clientX - drag.x);
    preview(drag.width);
  });
  on(handle, "lostpointercapture", () => {
    if (drag?.width) done(drag.width);
    drag = null;
  });
  on(handle, "dblclick", () => done(null));
  on(handle, "keydown", (event) => {
    const by = { ArrowLeft: -KEY_STEP, ArrowRight: KEY_STEP }[event.key];
    if (!by) return;
    event.preventDefault();
    done(widened(handle.parentNode.offsetWidth, by));
  });
  return handle;
}
