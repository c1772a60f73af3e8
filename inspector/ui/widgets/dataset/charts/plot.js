// What histograms and scatters share: a drawing that follows its size, with axes, and a brush to drag over it.

import { el, fill, on } from "../../shared/dom.js";
import { clamp } from "../../shared/format.js";

const BOTTOM = 18; // pixels under the plot, for the ticks
const TOP = 6;
const RIGHT = 6;
const LEAST_DRAG = 4; // pixels; a shorter move is a click

/** As `el`, for SVG, where everything is an attribute. */
export function svg(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  return fill(node, ...children);
}

export const rectangle = (left, top, width, height) => `M${left} ${top}h${width}v${height}h${-width}z`;

/** Turns places into pixels and back. `across` and `up` are the lengths of the two axes. */
export class Frame {
  constructor(box, across, up, upTicks) {
    Object.assign(this, { across, up, top: TOP, bottom: box.height - BOTTOM, right: box.width - RIGHT });
    this.upTicks = upTicks(this.bottom - this.top);
    this.left = 8 + 6.2 * Math.max(1, ...this.upTicks.map(([, text]) => text.length));
    this.width = this.right - this.left;
    this.height = this.bottom - this.top;
  }

  x(place) {
    return this.left + (place / this.across) * this.width;
  }

  y(place) {
    return this.bottom - (place / this.up) * this.height;
  }

  /** The bins [x, y] at a pixel, or the nearest ones. */
  binsAt([x, y]) {
    const bin = (share, length) => clamp(Math.floor(share * length), 0, length - 1);
    return [bin((x - this.left) / this.width, this.across), bin((this.bottom - y) / this.height, this.up)];
  }

  /** The path around the places [from, to] on each axis. */
  area([left, right] = [0, this.across], [low, high] = [0, this.up]) {
    return rectangle(this.x(left), this.y(high), this.x(right) - this.x(left), this.y(low) - this.y(high));
  }

  axes(acrossTicks) {
    const label = ([place, text]) => {
      const half = text.length * 3.1;
      const x = clamp(this.x(place), half, this.right + RIGHT - half);
      return svg("text", { x, y: this.bottom + 14, "text-anchor": "middle" }, text);
    };
    const grid = this.upTicks.map(([place]) => `M${this.left} ${this.y(place)}H${this.right}`);
    const marks = acrossTicks.map(([place]) => `M${this.x(place)} ${this.bottom}v3`);
    return [
      svg("path.area", { d: this.area() }),
      svg("path.grid", { d: grid.join("") }),
      svg("path.base", { d: `M${this.left} ${this.bottom}H${this.right}${marks.join("")}` }),
      acrossTicks.map(label),
      this.upTicks.map(([place, text]) =>
        svg("text", { x: this.left - 4, y: this.y(place) + 3.5, "text-anchor": "end" }, text),
      ),
    ];
  }
}

/**
 * `chart.draw(box)` gives `{frame, marks}`. A drag is handed to `chart.pick` as the bins [first, last] on each axis,
 * and `chart.brush` gives the path that shows them, so what is picked is what was under the brush. `chart.says` gives
 * a line about those bins. A scatter also has `near`, which gives the point at a pixel, for a click to open.
 */
export function plot(label, readout, chart) {
  const picture = svg("svg", { role: "img", "aria-label": label });
  const element = el("div.plot", { tabIndex: 0 }, picture);
  const brush = svg("path.brush");
  const cursor = svg("path.cursor");
  let frame = null;
  let pressed = null; // the pixel where a drag began
  let keyed = null; // the bins that the arrow keys have reached: {from, to}

  function draw() {
    const box = { width: element.clientWidth, height: element.clientHeight };
    if (!box.width) return;
    const drawn = chart.draw(box);
    if (drawn.frame.across !== frame?.across || (chart.near && drawn.frame.up !== frame.up)) keyed = null;
    frame = drawn.frame;
    fill(picture, drawn.marks, cursor, brush);
    if (!pressed) rest();
  }

  function rest() {
    pressed = null;
    brush.setAttribute("d", chart.picked(frame) ?? "");
    cursor.setAttribute("d", "");
    fill(readout);
  }

  function pixelOf({ clientX, clientY }) {
    const { left, top } = element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  const between = (from, to) => from.map((bin, axis) => [Math.min(bin, to[axis]), Math.max(bin, to[axis])]);
  const hasMoved = (pixel) => Math.hypot(pixel[0] - pressed[0], pixel[1] - pressed[1]) >= LEAST_DRAG;

  function show(outline, bins) {
    outline.setAttribute("d", chart.brush(frame, bins));
    fill(readout, chart.says(bins));
  }

  function pick(bins) {
    show(brush, bins);
    pressed = null;
    chart.pick(bins).then(() => pressed || rest());
  }

  on(element, "pointerdown", (event) => {
    if (event.button || !event.isPrimary) return;
    pressed = pixelOf(event);
    element.setPointerCapture(event.pointerId);
  });
  // A click would leave the focus here, and the next arrow key would move the brush and not the row.
  on(element, "mousedown", (event) => {
    event.preventDefault();
    element.getRootNode().activeElement?.blur();
  });
  on(element, "pointermove", (event) => {
    const pixel = pixelOf(event);
    const bins = between(frame.binsAt(pressed ?? pixel), frame.binsAt(pixel));
    const near = !(pressed && hasMoved(pixel)) && chart.near?.(frame, pixel);
    if (pressed) cursor.setAttribute("d", "");
    if (!near) return show(pressed ? brush : cursor, bins);
    cursor.setAttribute("d", near.outline);
    fill(readout, near.text);
  });
  on(element, "pointerup", (event) => {
    if (!pressed) return;
    const pixel = pixelOf(event);
    const bins = between(frame.binsAt(pressed), frame.binsAt(pixel));
    if (hasMoved(pixel) || !chart.near) return pick(bins);
    rest();
    chart.near(frame, pixel)?.open();
  });
  on(element, "pointercancel", rest);
  on(element, "pointerleave blur", () => {
    if (pressed) return;
    cursor.setAttribute("d", "");
    fill(readout);
  });
  on(element, "keydown", (event) => {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    if (event.key === "Escape") rest();
    if (!move && !(event.key === "Enter" && keyed)) return;
    event.preventDefault();
    event.stopPropagation();
    if (!move) return pick(between(keyed.from, keyed.to));
    const lengths = [frame.across, frame.up];
    const to = keyed?.to.map((bin, axis) => clamp(bin + move[axis], 0, lengths[axis] - 1)) ?? [0, 0];
    keyed = { from: event.shiftKey && keyed ? keyed.from : to, to };
    show(cursor, between(keyed.from, keyed.to));
  });
  new ResizeObserver(draw).observe(element);
  return { element, draw };
}
