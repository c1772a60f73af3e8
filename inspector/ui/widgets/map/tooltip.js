import { el, fill } from "../shared/dom.js";
import { clock } from "../shared/format.js";

const DELAY_MS = 40; // so that a pointer that only passes over a point causes no request
const FIELDS = 8;
export const TEXT_FIELDS = ["text", "transcript", "caption", "label", "speaker", "dataset"];

export const spanOf = ({ start, end }) => (start ? `${clock(start, 0)}–${clock(end, 0)}` : `${end.toFixed(1)} s`);

export function fieldsOf({ name, fields }, most) {
  const rank = ([key]) => (TEXT_FIELDS.includes(key) ? 0 : 1);
  const telling = fields
    .filter(([, text]) => text !== name)
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, most);
  return el(
    "dl",
    {},
    telling.map(([key, text]) => [el("dt.clipped", { title: key }, key), el("dd", { title: text }, text)]),
  );
}

/** The metadata of the point under the pointer. `describe(point)` resolves to it. */
export class Tooltip {
  element = el("div.tooltip", { role: "tooltip", hidden: true });
  #point = null;
  #timer = null;
  #at = [0, 0];

  constructor(describe) {
    this.describe = describe;
  }

  show(point, x, y) {
    this.#at = [x, y];
    if (point === this.#point) return this.#place();
    this.#point = point;
    this.element.hidden = true;
    clearTimeout(this.#timer);
    if (point !== null) this.#timer = setTimeout(() => this.#load(point), DELAY_MS);
  }

  async #load(point) {
    const about = await this.describe(point);
    if (!about || point !== this.#point) return;
    const title = el("div.line", {}, el("b.clipped", {}, about.name), el("span.push", {}, spanOf(about)));
    fill(this.element, title, fieldsOf(about, FIELDS)).hidden = false;
    this.#place();
  }

  #place() {
    if (this.element.hidden) return;
    const { offsetWidth, offsetHeight, parentElement } = this.element;
    const [x, y] = this.#at;
    const beside = (at, size, room) => Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size);
    const left = beside(x, offsetWidth, parentElement.clientWidth);
    const top = beside(y, offsetHeight, parentElement.clientHeight);
    this.element.style.translate = `${left}px ${top}px`;
  }
}
