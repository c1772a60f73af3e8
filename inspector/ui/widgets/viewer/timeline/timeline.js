import { context2d, el, fill, isDark, on, setText } from "../../shared/dom.js";
import { clamp, clock } from "../../shared/format.js";
import { theme } from "../../shared/palettes.js";
import { dotted, percent, tagged } from "../parts.js";

const DRAG_PIXELS = 4;
const SETTLE_MS = 60;

/**
 * Lanes under one playhead. A lane has `title`, `height`, `draw(context, frame)`, and `dependsOn(frame)`: it is drawn
 * again when one of those values changes. It may have `subtitle`, `ticks`, `scale`, `describe(time, y)`,
 * `pick(time, y, frame)`, and `settle(frame, hoverTime)` to fetch detail.
 * A frame is {start, end, width, height, colours}; y runs from 0 at a lane's top to 1.
 */
export class Timeline {
  #rows = [];
  #pointer = null;
  #settling = null;
  #lanes = el("div.lanes");
  #playhead = el("div.playhead");
  #selection = el("div.selection");
  #hairline = el("div.hairline");
  #tooltip = el("div.tooltip", { role: "tooltip", hidden: true });
  #surface = el("div.surface", {}, this.#selection, this.#hairline, this.#playhead);
  element = el("div.timeline", { role: "group", "aria-label": "Timeline" }, this.#lanes, this.#surface, this.#tooltip);

  /** `actions` has `seek(time)`, `select(span, done)`, `pick(picked)` and `redraw()`. */
  constructor(viewport, actions) {
    Object.assign(this, { viewport, actions });
    on(this.#surface, "wheel", (event) => this.#wheel(event), { passive: false });
    on(this.#surface, "pointerdown", (event) => this.#press(event));
    on(this.#surface, "pointermove", (event) => this.#hover(event));
    on(this.#surface, "pointerleave", () => this.#hover(null));
    on(this.#surface, "dblclick", () => viewport.fit());
    this.width = 0;
    new ResizeObserver(() => {
      this.width = this.#surface.clientWidth;
      actions.redraw();
    }).observe(this.#surface);
  }

  setLanes(lanes) {
    this.#rows = lanes.map((lane) => ({ lane, canvas: el("canvas", { style: `height: ${lane.height}px` }) }));
    fill(this.#lanes, this.#rows.map(laneElement));
  }

  draw() {
    if (!this.width) return;
    for (const row of this.#rows) {
      const frame = this.#frame(row.lane);
      const inputs = [...Object.values(frame), devicePixelRatio, ...row.lane.dependsOn(frame)];
      if (row.drawn?.every((value, index) => value === inputs[index])) continue;
      row.drawn = inputs;
      row.lane.draw(context2d(row.canvas, frame.width, frame.height), frame);
    }
    this.#hover(this.#pointer);
  }

  /** Moves the playhead and the selection. It is cheap enough to run for every frame of playback. */
  mark(playhead, selection) {
    const { viewport } = this;
    this.#playhead.style.left = percent(viewport.place(playhead));
    this.#selection.hidden = !selection;
    if (!selection) return;
    const [left, right] = selection.map((time) => clamp(viewport.place(time), -0.01, 1.01));
    Object.assign(this.#selection.style, { left: percent(left), width: percent(right - left) });
  }

  #frame({ height }) {
    const { start, end } = this.viewport;
    return { start, end, width: this.width, height, colours: theme(isDark()) };
  }

  #locate({ clientX, clientY }) {
    const { left, width } = this.#surface.getBoundingClientRect();
    const time = this.viewport.start + clamp((clientX - left) / width, 0, 1) * this.viewport.span;
    for (const { lane, canvas } of this.#rows) {
      const { top, height } = canvas.getBoundingClientRect();
      if (clientY >= top && clientY < top + height) return { time, lane, y: (clientY - top) / height };
    }
    return { time };
  }

  #wheel(event) {
    event.preventDefault();
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 33 : 1));
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) {
      this.viewport.pan(((across || down) / this.width) * this.viewport.span);
    } else {
      this.viewport.zoom(Math.exp(-down * (event.ctrlKey ? 0.01 : 0.003)), this.#locate(event).time);
    }
  }

  #press(down) {
    if (down.button > 1) return;
    const surface = this.#surface;
    const { time, lane, y } = this.#locate(down);
    const panning = down.shiftKey || down.button === 1 || lane?.pans;
    const gesture = new AbortController();
    let dragged = false;
    const span = (event) => [time, this.#locate(event).time].sort((a, b) => a - b);
    const move = (event) => {
      dragged ||= Math.abs(event.clientX - down.clientX) >= DRAG_PIXELS;
      if (dragged && panning) this.viewport.pan(time - this.#locate(event).time);
      else if (dragged) this.actions.select(span(event), false);
    };
    const release = (event) => {
      gesture.abort();
      if (dragged && !panning) this.actions.select(span(event), true);
      if (dragged) return;
      this.actions.seek(time);
      const picked = lane?.pick?.(time, y, this.#frame(lane));
      if (picked) this.actions.pick(picked);
    };
    surface.setPointerCapture(down.pointerId);
    on(surface, "pointermove", move, { signal: gesture.signal });
    on(surface, "pointerup pointercancel", release, { signal: gesture.signal });
  }

  #hover(pointer) {
    this.#pointer = pointer;
    const { time, lane, y } = pointer ? this.#locate(pointer) : {};
    this.#tooltip.hidden = this.#hairline.hidden = !pointer;
    if (pointer) {
      setText(this.#tooltip, dotted(clock(time, 3), lane?.describe?.(time, y)));
      this.#hairline.style.left = percent(this.viewport.place(time));
      const { left, top, width } = this.element.getBoundingClientRect();
      const x = Math.min(pointer.clientX - left + 12, width - this.#tooltip.offsetWidth);
      this.#tooltip.style.translate = `${x}px ${pointer.clientY - top + 16}px`;
    }
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      for (const row of this.#rows) row.lane.settle?.(this.#frame(row.lane), row.lane === lane ? time : null);
    }, SETTLE_MS);
  }
}

function laneElement({ lane, canvas }) {
  const ticks = (lane.ticks ?? []).map(({ y, text }) => el("span.tick", { style: `top: ${percent(y)}` }, text));
  const name = [el("b.clipped", {}, lane.title), lane.subtitle && el("span.muted", {}, lane.subtitle)];
  const { palette, low, high, unit } = lane.scale ?? {};
  const bar = palette && el("i", { style: `background: linear-gradient(to top, ${palette(theme(isDark())).stops})` });
  const scale = bar && [bar, el("div", {}, tagged("span", [high, unit, low]))];
  return el(
    "div.lane",
    { "data-lane": lane.title },
    el("div.name", { title: [lane.title, lane.subtitle].filter(Boolean).join(", ") }, name, ticks),
    canvas,
    el("div.scale", {}, scale),
  );
}
