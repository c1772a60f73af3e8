import { el, fill, on } from "../../shared/dom.js";
import { range } from "../../shared/format.js";
import { browse } from "../browse.js";
import { headerCell, sortOrder } from "./header.js";
import { Lines } from "./lines.js";
import { Scroller } from "./scroller.js";

const HEADER_HEIGHT = 28;
const SPARE_LINES = 4; // drawn beyond each end of the view, as the browser scrolls before it tells us

/** The selection as a table of any length. Only the lines in view are in the page. */
export class Grid {
  #columns = [];
  #choices = null; // of the columns' widths, if they can be resized
  #lineHeight = 1;
  #drawn = new Map(); // {element, line, look} by position
  #isScheduled = false;
  #header = el("tr");
  #body = el("tbody");
  #table = el("table", { role: "grid", "aria-label": "Rows" }, el("thead", {}, this.#header), this.#body);

  /** `onDraw()` is called after each drawing. */
  constructor(onDraw) {
    this.drew = onDraw;
    this.scroller = new Scroller(
      () => HEADER_HEIGHT,
      () => this.invalidate(),
      () => this.#draw(),
    );
    this.element = fill(this.scroller.element, this.#table);
    this.element.tabIndex = 0;
    this.lines = new Lines(
      () => this.scroller.view > 0,
      () => this.invalidate(),
    );
    this.#table.style.setProperty("--header-height", `${HEADER_HEIGHT}px`);
    // An element that was hidden has lost its place.
    new ResizeObserver(() => this.scroller.view && this.#resize(this.scroller.offset)).observe(this.element);
    on(this.#body, "pointerover", ({ target }) => this.#explain(target.closest("td")));
  }

  /** How many whole lines are in view. */
  get pageLines() {
    return Math.max(1, Math.floor(this.scroller.view / this.#lineHeight));
  }

  /** The position of the line that an event came from, or null. */
  positionOf({ target }) {
    const position = target.closest("tbody tr")?.dataset.position;
    return position ? Number(position) : null;
  }

  /** The line at the top stays there. */
  setColumns(columns, lineHeight, choices = null) {
    const offset = (this.scroller.offset / this.#lineHeight) * lineHeight;
    const isSame = columns.length === this.#columns.length && columns.every((it, at) => it === this.#columns[at]);
    this.#columns = columns;
    this.#choices = choices;
    this.#lineHeight = lineHeight;
    this.#table.style.setProperty("--line-height", `${lineHeight}px`);
    this.#setWidths();
    if (isSame) return;
    fill(
      this.#header,
      columns.map((column) => headerCell(column, choices && column.group && this.#resizing(column))),
    );
    this.#drawn.clear();
    fill(this.#body);
    this.#resize(offset);
  }

  /** For a new selection. The old lines stay until the new ones come, but they cannot be clicked. */
  reset() {
    this.lines.reset();
    this.#body.inert = true;
    this.#resize(0);
  }

  /** For a selection that has grown. */
  recount() {
    this.lines.refresh();
    this.#resize(this.scroller.offset);
  }

  /** Scrolls as little as it takes to show a line. One that is far away goes to the middle. */
  reveal(position) {
    const { offset, view } = this.scroller;
    const top = position * this.#lineHeight;
    const least = Math.max(Math.min(offset, top), top + this.#lineHeight - view);
    if (!view || least === offset) return this.invalidate();
    const isFar = Math.abs(least - offset) > 1.5 * view;
    this.scroller.scrollTo(isFar ? top - Math.floor(this.pageLines / 2) * this.#lineHeight : least);
  }

  invalidate() {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    requestAnimationFrame(() => {
      this.#isScheduled = false;
      this.#draw();
      this.drew();
    });
  }

  /** Whether the lines on show are still those of the last selection. */
  get isOutdated() {
    return this.#body.inert;
  }

  #resize(offset) {
    this.scroller.setHeight((browse.selection?.count ?? 0) * this.#lineHeight);
    this.#body.style.height = `${this.scroller.squeezed}px`;
    this.scroller.scrollTo(offset);
  }

  #resizing(column) {
    return {
      preview: (width) => this.#setWidths(column, width),
      done: (width) => this.#choices.resize(column.name, width),
    };
  }

  #setWidths(dragged, draggedWidth) {
    const widthOf = (it) => (it === dragged ? draggedWidth : (this.#choices?.widths.get(it.name) ?? it.width));
    const widths = this.#columns.map(widthOf);
    const tracks = widths.map((width) => (width ? `${width}px` : "minmax(0, 1fr)"));
    this.#table.style.setProperty("--columns", tracks.join(" "));
    this.#table.style.setProperty("--first-width", tracks[0]);
    this.#table.style.minWidth = `${widths.reduce((sum, width) => sum + (width ?? 0), 0)}px`;
  }

  #draw() {
    const { offset, view } = this.scroller;
    if (!view) return;
    const total = browse.selection?.count ?? 0;
    const top = Math.floor(offset / this.#lineHeight);
    const first = Math.max(0, top - SPARE_LINES);
    const stop = Math.min(total, Math.ceil((offset + view) / this.#lineHeight) + SPARE_LINES);
    this.lines.want(first, stop);
    if (this.#body.inert && total && !this.lines.at(top) && !this.lines.problem) return;
    this.#body.inert = false;
    this.#table.ariaRowCount = total + 1;
    for (const [at, { sort }] of this.#columns.entries()) this.#header.children[at].ariaSort = sortOrder(sort);

    for (const [position, { element }] of this.#drawn) {
      if (position >= first && position < stop) continue;
      element.remove();
      this.#drawn.delete(position);
    }
    let next = null;
    for (const position of range(first, stop).reverse()) {
      const element = this.#drawLine(position);
      if (!element.isConnected) this.#body.insertBefore(element, next);
      next = element;
    }
    this.#body.style.paddingTop = `${Math.max(0, this.scroller.place(first * this.#lineHeight))}px`;
  }

  /** A line is drawn again only if it would look different, because that loses a click that is under way. */
  #drawLine(position) {
    if (!this.#drawn.has(position)) {
      const element = el("tr", { "data-position": position, "aria-rowindex": position + 2 });
      this.#drawn.set(position, { element, line: null, look: null });
    }
    const drawn = this.#drawn.get(position);
    const line = this.lines.at(position);
    const isCurrent = String(position === browse.position);
    if (drawn.element.ariaCurrent !== isCurrent) drawn.element.ariaCurrent = isCurrent;
    if (line === drawn.line) return drawn.element;
    const look = JSON.stringify({ ...line, round: null, unchecked: null });
    if (look !== drawn.look) fill(drawn.element, this.#cells(line));
    return Object.assign(drawn, { line, look }).element;
  }

  #cells(line) {
    if (!line) return [];
    const cell = (column) => el(column.numeric ? "td.numeric" : "td", {}, column.cell(line));
    if (!line.pending) return this.#columns.map(cell);
    return [cell(this.#columns[0]), el("td.pending.muted", {}, "Not indexed yet")];
  }

  /** A cell's whole text is its tooltip, which is set only when the pointer comes. */
  #explain(cell) {
    const line = cell && this.lines.at(Number(cell.parentNode.dataset.position));
    const tip = line && !line.pending && this.#columns[cell.cellIndex].tip?.(line);
    if (tip) cell.title = tip;
  }
}
