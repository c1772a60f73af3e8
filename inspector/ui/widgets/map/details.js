import { el, fill, on, setText } from "../shared/dom.js";
import { count, counted } from "../shared/format.js";
import { openLink } from "../shared/links.js";
import { rowFilter } from "../shared/row-filter.js";
import { fieldsOf, spanOf, TEXT_FIELDS } from "./tooltip.js";

const PAGE = 50;
const MOST_REVIEWED = 2000; // rows; their numbers must fit in a filter
const HELP = [
  ["Click", "a point to hear it, and to list those most like it."],
  ["Shift-drag", "around a cluster to list, review or export it."],
  ["Scroll", "or pinch to zoom, and drag to pan."],
];

/** Beside the map: the picked point, and under it a list of points. */
export class Details {
  #card = el("div.point", { hidden: true });
  #heard = el("p.muted.heard");
  #hear = el("button");
  #playAll = el("button");
  #list = el("div.listing");
  #lines = new Map(); // by point
  #point = null; // the one on the card
  #listing = null;
  element = el("aside", { "aria-label": "Details" }, this.#card, this.#list);

  constructor(board) {
    this.board = board;
    on(this.#hear, "click", () => board.toggle([this.#point]));
    on(this.#playAll, "click", () => board.toggle([...this.#listing.points]));
  }

  /** `about` describes the picked point, or is null. */
  showPoint(about) {
    const { board } = this;
    this.#card.hidden = !about;
    if (!about) return;
    const { dataset } = board.map;
    const link = dataset
      ? { tab: "dataset", dataset, filter: "", row: about.row, t: about.start }
      : about.clip && { tab: "inspect", ...about.clip };
    this.#point = about.point;
    fill(this.#heard);
    fill(
      this.#card,
      el("div.line", {}, el("h3.clipped", { title: about.name }, about.name), el("span.muted.push", {}, spanOf(about))),
      el(
        "div.line",
        {},
        this.#hear,
        link && el("button", { onclick: () => openLink(link) }, `Open in ${dataset ? "Dataset" : "Inspect"}`),
        el(
          "button",
          { onclick: () => board.listNeighbours(about), title: "List the points most like this one" },
          "Similar",
        ),
      ),
      this.#heard,
      fieldsOf(about),
    );
    this.refresh();
  }

  /** `listing` is {title, about, points}, with `scores` and `groups` if it has them; or null. */
  showList(listing) {
    const { board } = this;
    this.#listing = listing;
    this.#lines = new Map();
    if (!listing) {
      const tips = HELP.map(([action, rest]) => el("p", {}, el("b", {}, action), ` ${rest}`));
      return fill(this.#list, el("div.help.muted", {}, tips));
    }
    const { title, about, points } = listing;
    const lines = el("ol");
    const close = el(
      "button.close.push",
      { onclick: () => board.clear(), "aria-label": "Clear", title: "Clear (Esc)" },
      "✕",
    );
    const exports = ["csv", "jsonl", "parquet"].map((suffix) =>
      el("button", { onclick: () => board.download(points, suffix) }, suffix),
    );
    fill(
      this.#list,
      el("div.line", {}, el("h3.clipped", { title }, title), close),
      el("p.muted", {}, about),
      points.length > 0 && [
        el("div.line", {}, this.#playAll, board.map.dataset && this.#reviewButton(points)),
        lines,
        el("div.line", {}, el("span.muted", {}, "Export"), exports),
      ],
    );
    if (points.length) board.client.attempt(this.#addPage(listing, lines, 0));
    this.refresh();
  }

  /** The picked point, or what is playing, has changed. */
  refresh() {
    const { playlist, picked } = this.board;
    setText(this.#hear, playlist.current === null ? "Play" : "Stop");
    setText(this.#playAll, playlist.current === null ? "Play all" : "Stop");
    if (playlist.about && playlist.current === picked)
      setText(this.#heard, playlist.about.codec ? `Decoded with ${playlist.about.codec}` : "");
    for (const [point, line] of this.#lines) line.ariaCurrent = point === (playlist.current ?? picked);
  }

  #reviewButton(points) {
    const { board } = this;
    const rows = [...new Set(Array.from(points, (point) => board.rows[point]))];
    const filter = rowFilter(rows.slice(0, MOST_REVIEWED));
    const onclick = () => openLink({ tab: "dataset", dataset: board.map.dataset, filter, row: rows[0] });
    const which = rows.length > MOST_REVIEWED ? `the first ${count(MOST_REVIEWED)}` : counted(rows.length, "row");
    return el("button", { onclick, title: "Open just these rows in the Dataset tab" }, `Review ${which}`);
  }

  async #addPage(listing, lines, first) {
    const described = await this.board.describe([...listing.points.slice(first, first + PAGE)]);
    if (listing !== this.#listing) return;
    lines.append(...described.map((about, at) => this.#line(listing, about, first + at)));
    const left = listing.points.length - first - PAGE;
    const more = el("li", {}, el("button.more", {}, `Show more (${count(left)} left)`));
    on(more, "click", () => {
      more.remove();
      this.board.client.attempt(this.#addPage(listing, lines, first + PAGE));
    });
    if (left > 0) lines.append(more);
    this.refresh();
  }

  #line({ scores, groups }, about, at) {
    const { board } = this;
    const fields = new Map(about.fields);
    const text = [about.start > 0 && spanOf(about), fields.get(TEXT_FIELDS.find((key) => fields.get(key)))];
    const line = el(
      "button.entry",
      { onclick: () => board.pick(about.point) },
      el("i", { style: `background: ${board.colourOf(about.point)}` }),
      el(
        "span.clipped",
        {},
        about.name,
        el(
          "span.muted",
          {},
          text.filter(Boolean).map((each) => ` · ${each}`),
        ),
      ),
      scores && el("span.muted.push", {}, scores[at].toFixed(2).replace("-", "−")),
    );
    this.#lines.set(about.point, line);
    return el(at && groups?.[at] !== groups?.[at - 1] ? "li.group" : "li", {}, line);
  }

  /** After the colouring has changed. */
  recolour() {
    for (const [point, line] of this.#lines) line.firstChild.style.background = this.board.colourOf(point);
  }
}
