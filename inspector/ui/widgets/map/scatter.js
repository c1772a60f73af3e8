import { context2d, el, IN_MEMORY, isDark, on } from "../shared/dom.js";
import { clamp } from "../shared/format.js";
import { theme } from "../shared/palettes.js";
import { background, drawDots, faded, inks, MISSING, OTHER } from "./dots.js";

const MARGIN = 28; // pixels
const REACH = 12; // pixels from the pointer to the point that it is on
const DRAG = 4; // pixels that make a press a drag
const MOST_ZOOM = 2000;
const MOST_RINGS = 50;

/** Points that pan and zoom. It reports `hover(point, x, y)`, `click(point)` and `lasso(points)`; a point may be null. */
export class Scatter {
  lassoing = false;
  #dots = el("canvas");
  #marks = el("canvas.marks", { tabIndex: 0, role: "img" });
  element = el("div.scatter", {}, this.#dots, this.#marks);
  #places = new Float32Array(0); // [N, 2], centred
  #extent = [1, 1];
  #colouring = { codes: new Uint8Array(0), legend: [] };
  #order = new Uint32Array(0); // grey points first, so that they hide no others
  #view = { x: 0, y: 0, zoom: 1 }; // the place in the middle
  #marked = {};
  #pointer = null;
  #hovered = null;
  #press = null;
  #fingers = new Map(); // where each pointer that is down lies, by its id
  #image = null;
  #stale = new Set();

  constructor(handlers) {
    this.handlers = handlers;
    const marks = this.#marks;
    marks.ariaLabel = "The map. Arrow keys pan, plus and minus zoom, and F fits it all.";
    on(marks, "pointerdown", (event) => this.#down(event));
    on(marks, "pointermove", (event) => this.#move(event));
    on(marks, "pointerup", (event) => this.#up(event));
    on(marks, "pointercancel pointerleave", ({ pointerId }) => {
      this.#fingers.delete(pointerId);
      this.#pointer = this.#press = null;
      this.#invalidate("hover");
    });
    on(marks, "wheel", (event) => {
      event.preventDefault();
      this.zoom(
        2 ** (-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -300, 300) / 300),
        event.offsetX,
        event.offsetY,
      );
    });
    new ResizeObserver(() => this.repaint()).observe(this.element);
  }

  setPlaces(places) {
    this.#extent = [0, 1].map((axis) => {
      let [low, high] = [Infinity, -Infinity];
      for (let at = axis; at < places.length; at += 2)
        [low, high] = [Math.min(low, places[at]), Math.max(high, places[at])];
      for (let at = axis; at < places.length; at += 2) places[at] = (places[at] - (low + high) / 2) * (axis ? -1 : 1);
      return Math.max(high - low, 1e-3);
    });
    this.#places = places;
    this.fit();
  }

  setColouring(colouring) {
    const { codes } = colouring;
    const points = Uint32Array.from(codes.keys());
    const layers = [(at) => codes[at] === MISSING, (at) => codes[at] === OTHER, (at) => codes[at] < OTHER];
    this.#order = new Uint32Array(codes.length);
    let filled = 0;
    for (const layer of layers.map((belongs) => points.filter(belongs))) {
      this.#order.set(layer, filled);
      filled += layer.length;
    }
    this.#colouring = colouring;
    this.repaint();
  }

  /** `lit` points keep their colour while the others fade; `ringed` ones, `picked` and `playing` are circled. */
  mark(changes) {
    Object.assign(this.#marked, changes);
    this.#invalidate("lit" in changes ? "dots" : "marks");
  }

  fit() {
    this.#view = { x: 0, y: 0, zoom: 1 };
    this.repaint();
  }

  pan(right, down) {
    const { scale } = this.#frame();
    this.#view.x -= right / scale;
    this.#view.y -= down / scale;
    this.repaint();
  }

  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const before = this.#frame();
    this.#view.zoom = clamp(this.#view.zoom * factor, 0.5, MOST_ZOOM);
    const after = this.#frame();
    const ratio = after.scale / before.scale;
    this.pan(x - (x - before.left) * ratio - after.left, y - (y - before.top) * ratio - after.top);
  }

  /** Pans to a point that is out of view. */
  reveal(point) {
    const { width, height, ...frame } = this.#frame();
    const [x, y] = this.#position(point, frame);
    if (x < 0 || x > width || y < 0 || y > height) this.pan(width / 2 - x, height / 2 - y);
  }

  repaint() {
    this.#invalidate("dots", "hover");
  }

  /** In CSS pixels, a point lies at its place times `scale`, plus `left` and `top`. */
  #frame() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const { x, y, zoom } = this.#view;
    const scale = zoom * Math.min((width - 2 * MARGIN) / this.#extent[0], (height - 2 * MARGIN) / this.#extent[1]);
    return { width, height, scale, left: width / 2 - x * scale, top: height / 2 - y * scale };
  }

  #position(point, { scale, left, top }) {
    return [this.#places[2 * point] * scale + left, this.#places[2 * point + 1] * scale + top];
  }

  #down(event) {
    if (event.button) return;
    this.#marks.setPointerCapture(event.pointerId);
    this.#pointer = [event.offsetX, event.offsetY];
    this.#fingers.set(event.pointerId, this.#pointer);
    this.#press = { path: [this.#pointer], lasso: this.lassoing !== event.shiftKey, dragging: false };
    if (this.#fingers.size > 1) this.#pointer = this.#press = null; // a pinch is neither a click nor a lasso
  }

  /** One finger has moved. What lay under both stays under them. */
  #pinch(id, [x, y]) {
    const [lastX, lastY] = this.#fingers.get(id);
    const [, [otherX, otherY]] = [...this.#fingers].find(([other]) => other !== id);
    const apart = (fromX, fromY) => Math.max(1, Math.hypot(fromX - otherX, fromY - otherY));
    this.zoom(apart(x, y) / apart(lastX, lastY), (lastX + otherX) / 2, (lastY + otherY) / 2);
    this.pan((x - lastX) / 2, (y - lastY) / 2);
  }

  #move({ offsetX: x, offsetY: y, pointerId }) {
    if (this.#fingers.has(pointerId)) {
      if (this.#fingers.size > 1) this.#pinch(pointerId, [x, y]);
      this.#fingers.set(pointerId, [x, y]);
    }
    if (this.#fingers.size > 1) return;
    const press = this.#press;
    this.#pointer = [x, y];
    this.#invalidate("hover");
    if (!press) return;
    const [lastX, lastY] = press.path.at(-1);
    if (Math.hypot(x - lastX, y - lastY) < (press.dragging && !press.lasso ? 0 : DRAG)) return;
    press.dragging = true;
    press.path.push([x, y]);
    if (!press.lasso) this.pan(x - lastX, y - lastY);
  }

  #up({ pointerId }) {
    this.#fingers.delete(pointerId);
    const press = this.#press;
    this.#press = null;
    if (press && !press.dragging) this.handlers.click(this.#nearest(...this.#pointer));
    else if (press?.lasso) this.handlers.lasso(this.#inside(press.path));
    this.#invalidate("hover");
  }

  #nearest(x, y) {
    const { scale, left, top } = this.#frame();
    const places = this.#places;
    const [placeX, placeY] = [(x - left) / scale, (y - top) / scale];
    let best = null;
    let least = (REACH / scale) ** 2;
    for (let at = 0; at < places.length; at += 2) {
      const across = places[at] - placeX;
      const down = places[at + 1] - placeY;
      if (across * across + down * down >= least) continue;
      best = at / 2;
      least = across * across + down * down;
    }
    return best;
  }

  /** The points inside a path. It is drawn once as a mask, so a path with many corners costs no more. */
  #inside(path) {
    const frame = this.#frame();
    const mask = el("canvas", { width: frame.width, height: frame.height }).getContext("2d", IN_MEMORY);
    mask.fill(outline(path));
    const { data } = mask.getImageData(0, 0, frame.width, frame.height);
    return Uint32Array.from(this.#order.keys()).filter((point) => {
      const [x, y] = this.#position(point, frame).map(Math.floor);
      return x >= 0 && x < frame.width && data[4 * (y * frame.width + x) + 3] > 127;
    });
  }

  #invalidate(...parts) {
    if (!this.#stale.size) requestAnimationFrame(() => this.#render());
    for (const part of parts) this.#stale.add(part);
  }

  #render() {
    const stale = this.#stale;
    const frame = this.#frame();
    this.#stale = new Set();
    if (!frame.width) return;
    if (stale.has("dots")) this.#drawDots(frame);
    if (stale.has("hover")) {
      this.#hovered = this.#pointer && !this.#press?.dragging ? this.#nearest(...this.#pointer) : null;
      this.handlers.hover(this.#hovered, ...(this.#pointer ?? []));
      this.#marks.style.cursor = this.#cursor();
    }
    this.#drawMarks(frame);
  }

  #cursor() {
    if (this.#hovered !== null) return "pointer";
    if (this.#press?.lasso ?? this.lassoing) return "crosshair";
    return this.#press?.dragging ? "grabbing" : "grab";
  }

  /** Dots shrink as they crowd, and grow again with the zoom. */
  #radius(count) {
    return clamp((150 * this.#view.zoom ** 0.4) / Math.sqrt(count), 0.65, 5);
  }

  #drawDots(frame) {
    const canvas = this.#dots;
    const dark = isDark();
    const ratio = devicePixelRatio;
    const { lit } = this.#marked;
    const [width, height] = [frame.width, frame.height].map((side) => Math.round(side * ratio));
    if (this.#image?.width !== width || this.#image.height !== height) {
      this.#image = new ImageData(width, height);
      Object.assign(canvas, { width, height });
    }
    const pixels = new Uint32Array(this.#image.data.buffer).fill(background(dark));
    const [scale, left, top] = [frame.scale, frame.left, frame.top].map((length) => length * ratio);
    const draw = (order, words) => {
      const radius = ratio * this.#radius(Math.min(this.#order.length, 4 * order.length));
      drawDots(pixels, width, {
        places: this.#places,
        codes: this.#colouring.codes,
        order,
        words,
        radius,
        scale,
        left,
        top,
      });
    };
    if (lit) draw(this.#order, faded(dark));
    draw(lit ?? this.#order, inks(this.#colouring, dark));
    canvas.getContext("2d").putImageData(this.#image, 0, 0);
  }

  #drawMarks(frame) {
    const context = context2d(this.#marks, frame.width, frame.height);
    const colours = theme(isDark());
    const { ringed = [], picked = null, playing = null } = this.#marked;
    const ring = (point, radius, strokeStyle, lineWidth) => {
      if (point === null) return;
      Object.assign(context, { strokeStyle, lineWidth }).beginPath();
      context.arc(...this.#position(point, frame), radius, 0, 2 * Math.PI);
      context.stroke();
    };
    for (const point of ringed.slice(0, MOST_RINGS)) ring(point, 7, colours.muted, 1);
    ring(this.#hovered, 8, colours.text, 1.5);
    ring(picked, 9, colours.text, 2.5);
    ring(playing, 13, colours.wave, 2.5);
    if (!this.#press?.lasso) return;
    Object.assign(context, { strokeStyle: colours.wave, fillStyle: `${colours.wave}22`, lineWidth: 1.5 });
    context.fill(outline(this.#press.path));
    context.stroke(outline(this.#press.path));
  }
}

const outline = (path) => new Path2D(`M${path.join("L")}Z`);
