import { clamp } from "../../shared/format.js";

const SHORTEST_SECONDS = 0.004;

/** The span of time on screen. */
export class Viewport {
  start = 0;
  end = 1;
  duration = 1;

  constructor(onChange) {
    this.changed = onChange;
  }

  get span() {
    return this.end - this.start;
  }

  /** If the whole clip was in view, it stays in view. */
  setDuration(duration) {
    const whole = this.span >= this.duration;
    this.duration = duration || 1;
    this.show(this.start, whole ? Infinity : this.end);
  }

  show(start, end) {
    const span = clamp(end - start, SHORTEST_SECONDS, this.duration);
    this.start = clamp(start, 0, this.duration - span);
    this.end = this.start + span;
    this.changed();
  }

  fit() {
    this.show(0, Infinity);
  }

  pan(seconds) {
    this.show(this.start + seconds, this.end + seconds);
  }

  /** The time `anchor` stays where it is on screen. */
  zoom(factor, anchor) {
    const span = clamp(this.span / factor, SHORTEST_SECONDS, this.duration);
    const start = anchor - ((anchor - this.start) / this.span) * span;
    this.show(start, start + span);
  }

  contains(time) {
    return time >= this.start && time <= this.end;
  }

  reveal(time) {
    if (!this.contains(time)) this.pan(time - this.start - 0.05 * this.span);
  }

  /** Where a time is on screen, from 0 at the left edge to 1 at the right. */
  place(time) {
    return (time - this.start) / this.span;
  }
}
