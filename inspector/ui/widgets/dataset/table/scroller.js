import { el, on } from "../../shared/dom.js";
import { clamp } from "../../shared/format.js";

const TALLEST = 4e6; // pixels. Browsers cap an element's height, and place things less exactly well before the cap
const EDGE = 1e5; // pixels at each end that are never squeezed, so that the wheel has room to get there
const REST_MS = 200;

/**
 * The browser's own scrolling, over a list of any height. A list that is too tall is squeezed into a shorter one.
 * The wheel and a finger then still move it pixel for pixel, while the scrollbar jumps to a share of the whole.
 */
export class Scroller {
  element = el("div.scroller");
  offset = 0; // pixels of the list that lie above the view
  #height = 0; // of the whole list
  #top = 0; // the element's scrollTop, as last seen
  #isGesture = false;
  #resting = null;

  /**
   * `covered()` gives the pixels at the top of the view that a header hides. `onShift()` says that the element has
   * scrolled while the list has not. The lines must then be placed again at once, or a click would hit another one.
   */
  constructor(covered, onChange, onShift) {
    Object.assign(this, { covered, changed: onChange, shifted: onShift });
    on(this.element, "wheel touchmove", () => this.#begin(), { passive: true });
    on(this.element, "mousedown", () => (this.#isGesture = false));
    on(this.element, "scroll", () => this.#follow());
  }

  /** Pixels of the list that can be seen. */
  get view() {
    return Math.max(0, this.element.clientHeight - this.covered());
  }

  /** The height to give the list's element. */
  get squeezed() {
    return Math.min(this.#height, TALLEST);
  }

  /** Where a pixel of the list is in its element, as it is scrolled now. */
  place(pixel) {
    return pixel - this.offset + this.#top;
  }

  setHeight(height) {
    this.#height = height;
  }

  scrollTo(offset) {
    this.offset = clamp(offset, 0, this.#range(this.#height));
    this.element.scrollTop = rescaled(this.offset, this.#range(this.#height), this.#range(this.squeezed));
    this.#top = this.element.scrollTop;
    this.changed();
  }

  #range(height) {
    return Math.max(0, height - this.view);
  }

  #begin() {
    this.#isGesture = true;
    this.#restSoon();
  }

  #follow() {
    const moved = this.element.scrollTop - this.#top;
    if (!moved || !this.view) return;
    this.#top = this.element.scrollTop;
    const whole = this.#range(this.#height);
    const isStep = this.#height > TALLEST && (this.#isGesture || Math.abs(moved) <= this.element.clientHeight);
    this.offset = clamp(
      isStep ? this.offset + moved : rescaled(this.#top, this.#range(this.squeezed), whole),
      0,
      whole,
    );
    if (isStep) this.#restSoon();
    this.changed();
  }

  /** Steps move the scrollbar farther than their share. Putting it back at once would end a flick's glide. */
  #restSoon() {
    clearTimeout(this.#resting);
    this.#resting = setTimeout(() => {
      this.#follow();
      this.#isGesture = false;
      if (this.#height <= TALLEST || !this.view) return;
      this.scrollTo(this.offset);
      this.shifted();
    }, REST_MS);
  }
}

/** A position in a range of one length, in a range of another. */
function rescaled(position, from, to) {
  if (from === to || position <= EDGE) return position;
  if (position >= from - EDGE) return to - (from - position);
  return EDGE + ((position - EDGE) * (to - 2 * EDGE)) / (from - 2 * EDGE);
}
