import { context2d, el, fill, isDark, setText } from "../../shared/dom.js";
import { clamp, clock } from "../../shared/format.js";
import { theme } from "../../shared/palettes.js";
import { dotted, percent } from "../parts.js";
import { Gestures } from "./gestures.js";
import { Row } from "./row.js";

const SETTLE_MS = 60;

/**
 * Lanes under one playhead. A lane has `title`, its usual `height`, `draw(context, frame)`, and `dependsOn(frame)`: it
 * is drawn again when one of those values changes. With a `key`, it can be folded and resized, down to `lowest`.
 * It may have `subtitle`, `ticks(height)`, `scale`, `describe(time, y)`, `pick(time, y, frame)`, and
 * `settle(frame, hoverTime)` to fetch detail.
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
  width = 0;

  /** `state` is the viewer's. */
  constructor(state) {
    const { viewport } = state;
    Object.assign(this, { state, viewport });
    const button = (text, name, key, onclick) =>
      el("button", { "aria-label": name, title: `${name} (${key})`, onclick }, text);
    const zoom = el(
      "div.zoom",
      {},
      button("−", "Zoom out", "−", () => state.zoom(0.5)),
      button("+", "Zoom in", "+", () => state.zoom(2)),
      button("Fit", "Zoom to fit", "F", () => viewport.fit()),
    );
    const parts = [zoom, this.#lanes, this.#surface, this.#tooltip];
    this.element = el("div.timeline", { role: "group", "aria-label": "Timeline" }, parts);
    new Gestures(this.#surface, viewport, this);
    new ResizeObserver(() => {
      this.width = this.#surface.clientWidth;
      state.notify("lanes");
    }).observe(this.#surface);
  }

  setLanes(lanes) {
    const { state } = this;
    this.#rows = lanes.map((lane) => new Row(lane, state.sizes, () => state.notify("lanes")));
    fill(
      this.#lanes,
      this.#rows.map(({ element }) => element),
    );
  }

  /** Each lane's height as a factor of its usual one, by its key. A folded lane has 0. */
  get heights() {
    const keyed = this.#rows.filter(({ lane }) => lane.key);
    for (const row of keyed) row.fit();
    return Object.fromEntries(keyed.map(({ lane, folded, height }) => [lane.key, folded ? 0 : height / lane.height]));
  }

  draw() {
    if (!this.width) return;
    for (const row of this.#rows) {
      row.fit();
      if (row.folded) continue;
      const frame = this.#frame(row);
      const inputs = [...Object.values(frame), devicePixelRatio, ...row.lane.dependsOn(frame)];
      if (row.drawn?.every((value, index) => value === inputs[index])) continue;
      row.drawn = inputs;
      row.lane.draw(context2d(row.canvas, frame.width, frame.height), frame);
    }
    this.hover(this.#pointer);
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

  /** The time under a pointer, with the lane and the place in it if there is one. */
  locate({ clientX, clientY }) {
    const { left, width } = this.#surface.getBoundingClientRect();
    const time = this.viewport.start + clamp((clientX - left) / width, 0, 1) * this.viewport.span;
    for (const row of this.#rows) {
      const { top, height } = row.canvas.getBoundingClientRect();
      if (clientY >= top && clientY < top + height) return { time, row, lane: row.lane, y: (clientY - top) / height };
    }
    return { time };
  }

  click(pointer) {
    const { time, row, lane, y } = this.locate(pointer);
    const picked = lane?.pick?.(time, y, this.#frame(row));
    this.state.seek(time);
    if (picked) this.state.pick(picked);
  }

  select(span, done) {
    this.state.select(span, done);
  }

  hover(pointer) {
    this.#pointer = pointer;
    const { time, lane, y } = pointer ? this.locate(pointer) : {};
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
      for (const row of this.#rows)
        if (!row.folded) row.lane.settle?.(this.#frame(row), row.lane === lane ? time : null);
    }, SETTLE_MS);
  }

  #frame({ height }) {
    const { start, end } = this.viewport;
    return { start, end, width: this.width, height, colours: theme(isDark()) };
  }
}
