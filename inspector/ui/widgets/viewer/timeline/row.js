import { el, fill, isDark, on } from "../../shared/dom.js";
import { clamp } from "../../shared/format.js";
import { theme } from "../../shared/palettes.js";
import { percent, tagged } from "../parts.js";

const LOWEST_PIXELS = 24;
const TALLEST_PIXELS = 640;
const KEY_PIXELS = 16;
const TICK_PIXELS = 12; // between two ticks, at least

/** A lane's place in the timeline: its name, which folds it, its ticks, canvas and scale, and a grip to resize it. */
export class Row {
  folded = false;
  height = 0;
  drawn = null; // what the canvas was last drawn from
  canvas = el("canvas");
  #ticks = el("div.ticks");
  #name;
  #grip;

  /** `redraw()` is called when `sizes` have changed. */
  constructor(lane, sizes, redraw) {
    Object.assign(this, { lane, sizes, redraw });
    this.lowest = lane.lowest ?? Math.min(LOWEST_PIXELS, lane.height);
    this.tallest = Math.max(TALLEST_PIXELS, 2 * lane.height);
    const name = [el("b.clipped", {}, lane.title), lane.subtitle && el("span.muted", {}, lane.subtitle)];
    this.#name = fill(lane.key ? this.#foldButton() : el("div.name"), name);
    this.#grip = lane.key && this.#resizeGrip();
    const parts = [this.#name, this.#ticks, this.canvas, colourScale(lane), this.#grip];
    this.element = el("div.lane", { "data-lane": lane.title }, parts);
    this.fit();
  }

  /** Takes on the size that the lane should have now. */
  fit() {
    const { folded, factor } = this.sizes.get(this.lane.key);
    const height = Math.round(clamp(this.lane.height * factor, this.lowest, this.tallest));
    if (folded === this.folded && height === this.height) return;
    Object.assign(this, { folded, height });
    this.element.classList.toggle("folded", folded);
    this.canvas.style.height = `${height}px`;
    fill(this.#ticks, ticksThatFit(this.lane.ticks?.(height) ?? [], height));
    if (!this.#grip) return;
    this.#name.ariaExpanded = !folded;
    this.#grip.ariaValueNow = height;
  }

  #change(changes) {
    this.sizes.set(this.lane.key, changes);
    this.redraw();
  }

  #resize(height) {
    this.#change({ factor: clamp(height, this.lowest, this.tallest) / this.lane.height });
    this.fit();
  }

  #foldButton() {
    const title = `${[this.lane.title, this.lane.subtitle].filter(Boolean).join(", ")}. Click to fold or unfold it`;
    const onclick = () => this.#change({ folded: !this.sizes.get(this.lane.key).folded });
    return el("button.name", { "aria-label": "Fold lane", title, onclick });
  }

  #resizeGrip() {
    const grip = el("div.grip", {
      role: "separator",
      tabIndex: 0,
      title: `Drag, or press ↑ and ↓, to resize ${this.lane.title}. Double-click, or press Enter, to reset it`,
      "aria-label": "Resize lane",
      "aria-valuemin": this.lowest,
      "aria-valuemax": this.tallest,
    });
    let offset = 0; // the lane's height, less the pointer's place on the page
    on(grip, "pointerdown", ({ pointerId, pageY, button }) => {
      offset = this.height - pageY;
      if (button === 0) grip.setPointerCapture(pointerId);
    });
    on(
      grip,
      "pointermove",
      ({ pointerId, pageY }) => grip.hasPointerCapture(pointerId) && this.#resize(offset + pageY),
    );
    on(grip, "mousedown", (event) => event.preventDefault()); // with the focus, it would take the page's arrow keys
    on(grip, "dblclick", () => this.#resize(this.lane.height));
    on(grip, "keydown", (event) => {
      const heights = {
        ArrowUp: this.height - KEY_PIXELS,
        ArrowDown: this.height + KEY_PIXELS,
        Enter: this.lane.height,
      };
      if (!(event.key in heights)) return;
      event.preventDefault();
      event.stopPropagation();
      this.#resize(heights[event.key]);
    });
    return grip;
  }
}

function ticksThatFit(ticks, height) {
  let last = Infinity;
  return ticks.map(({ y, text }) => {
    if (Math.abs(y - last) * height < TICK_PIXELS) return null;
    last = y;
    return el("span.tick", { style: `top: ${percent(y)}` }, text);
  });
}

function colourScale({ scale }) {
  if (!scale) return null;
  const { palette, low, high, unit } = scale;
  const bar = el("i", { style: `background: linear-gradient(to top, ${palette(theme(isDark())).stops})` });
  return el("div.scale", {}, bar, el("div", {}, tagged("span", [high, unit, low])));
}
