import { on } from "../../shared/dom.js";

const DRAG_PIXELS = { mouse: 4, touch: 10 };
const HOLD_MS = 450;
const TAP_HOVER_MS = 2500;

/**
 * What the wheel, the mouse and fingers do on the lanes. A mouse selects by dragging. A finger pans, or selects after
 * a hold, and two fingers zoom. A finger that moves up or down is left to the browser, which scrolls the page.
 */
export class Gestures {
  #fingers = new Map(); // the last event of each that is down, by its pointer's id
  #press = null; // {down, time, mode}; the mode is null until it has become "pan" or "select"
  #timer = null;

  /** `timeline` has `locate(event)`, `hover(event)`, `click(event)` and `select(span, done)`. */
  constructor(surface, viewport, timeline) {
    Object.assign(this, { surface, viewport, timeline });
    on(surface, "wheel", (event) => this.#wheel(event), { passive: false });
    on(surface, "pointerdown", (event) => this.#down(event));
    on(surface, "pointermove", (event) => this.#move(event));
    on(surface, "pointerup pointercancel", (event) => this.#up(event));
    on(surface, "pointerleave", (event) => !isFinger(event) && timeline.hover(null));
    on(surface, "dblclick", () => viewport.fit());
    on(surface, "contextmenu", (event) => this.#fingers.size && event.preventDefault());
    // Once a gesture is ours, the page must not scroll under it.
    const isOurs = () => this.#fingers.size > 1 || this.#press?.mode;
    on(surface, "touchmove", (event) => isOurs() && event.cancelable && event.preventDefault(), { passive: false });
  }

  #wheel(event) {
    event.preventDefault();
    const { viewport } = this;
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 33 : 1));
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) {
      viewport.pan(((across || down) / this.surface.clientWidth) * viewport.span);
    } else {
      viewport.zoom(Math.exp(-down * (event.ctrlKey ? 0.01 : 0.003)), this.timeline.locate(event).time);
    }
  }

  #down(down) {
    if (down.button > 1) return;
    const { time, lane } = this.timeline.locate(down);
    this.surface.setPointerCapture(down.pointerId);
    clearTimeout(this.#timer);
    if (this.#press?.mode === "select") this.timeline.select(null, true);
    const pans = isFinger(down) || down.shiftKey || down.button === 1 || lane?.pans;
    this.#press = { down, time, pans, mode: null };
    if (!isFinger(down)) return;
    this.timeline.hover(null);
    this.#fingers.set(down.pointerId, down);
    if (this.#fingers.size > 1) this.#regrip();
    else this.#timer = setTimeout(() => this.#hold(), HOLD_MS);
  }

  #hold() {
    const { time } = this.#press;
    this.#press.mode = "select";
    this.timeline.select([time, time], false);
  }

  #move(event) {
    const press = this.#press;
    if (this.#fingers.has(event.pointerId)) this.#fingers.set(event.pointerId, event);
    if (!isFinger(event)) this.timeline.hover(event);
    if (!press) return;
    if (!press.mode && hasLeft(press.down, event)) {
      clearTimeout(this.#timer);
      press.mode = press.pans ? "pan" : "select";
    }
    if (press.mode === "select") this.timeline.select(this.#spanTo(event), false);
    else if (press.mode === "pan") this.#drag(isFinger(event) ? [...this.#fingers.values()] : [event]);
  }

  /** Pans so that the pointers stay over the time that they hold, and zooms as two of them part or close. */
  #drag(pointers) {
    const { viewport } = this;
    const { time, reach, span } = this.#press;
    const { left, width } = this.surface.getBoundingClientRect();
    if (pointers.length > 1) viewport.zoom((viewport.span / span) * (reachOf(pointers) / reach), time);
    viewport.pan(time - viewport.start - ((middleOf(pointers) - left) / width) * viewport.span);
  }

  /** Starts again from where the fingers are, as one has come or gone. */
  #regrip() {
    const fingers = [...this.#fingers.values()];
    const { time } = this.timeline.locate({ clientX: middleOf(fingers) });
    this.#press = { mode: "pan", time, reach: reachOf(fingers), span: this.viewport.span };
  }

  #up(event) {
    const press = this.#press;
    clearTimeout(this.#timer);
    this.#fingers.delete(event.pointerId);
    if (this.#fingers.size) return this.#regrip();
    if (!press) return;
    const isCancelled = event.type === "pointercancel"; // the browser has taken the finger, to scroll the page
    if (press.mode === "select") this.timeline.select(isCancelled ? null : this.#spanTo(event), true);
    this.#press = null;
    if (press.mode || isCancelled) return;
    this.timeline.click(press.down);
    if (!isFinger(event)) return;
    this.timeline.hover(press.down); // a finger cannot hover, so a tap shows the value for a while
    this.#timer = setTimeout(() => this.timeline.hover(null), TAP_HOVER_MS);
  }

  #spanTo(event) {
    return [this.#press.time, this.timeline.locate(event).time].sort((a, b) => a - b);
  }
}

const isFinger = ({ pointerType }) => pointerType === "touch";

const middleOf = ([first, second = first]) => (first.clientX + second.clientX) / 2;

const reachOf = ([first, second = first]) =>
  Math.max(1, Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY));

/** Whether a press has become a drag. A finger's must be more across than up or down. */
function hasLeft(down, event) {
  const [across, along] = [event.clientX - down.clientX, event.clientY - down.clientY].map(Math.abs);
  return isFinger(event) ? across >= DRAG_PIXELS.touch && across > along : across >= DRAG_PIXELS.mouse;
}
