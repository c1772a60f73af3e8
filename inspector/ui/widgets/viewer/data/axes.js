// When a track's frames happen. `frameAt` gives -1 before the first, and `frames` after the last.

export class RegularAxis {
  constructor({ start, rate }, frames) {
    Object.assign(this, { start, rate, frames });
  }

  frameAt(seconds) {
    return Math.max(-1, Math.min(Math.floor((seconds - this.start) * this.rate + 1e-6), this.frames));
  }

  startOf(frame) {
    return this.start + frame / this.rate;
  }

  endOf(frame) {
    return this.startOf(frame + 1);
  }
}

export class SpanAxis {
  /** `bounds` holds each frame's start and end. */
  constructor(bounds) {
    this.bounds = bounds;
    this.frames = bounds.length / 2;
    this.rate = this.frames / (bounds.at(-1) - bounds[0]);
  }

  frameAt(seconds) {
    if (seconds >= this.bounds.at(-1)) return this.frames;
    let low = -1;
    let high = this.frames - 1;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.startOf(middle) <= seconds + 1e-6) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  startOf(frame) {
    return this.bounds[2 * frame];
  }

  endOf(frame) {
    return this.bounds[2 * frame + 1];
  }
}

/** The frames [first, stop) that overlap a span of time. */
export function framesIn(axis, start, end) {
  return [Math.max(0, axis.frameAt(start)), Math.min(axis.frames, axis.frameAt(end - 1e-5) + 1)];
}

/** The pixel column of a time. */
export const xOf = (time, { start, end, width }) => ((time - start) / (end - start)) * width;

/** The frame under the middle of each pixel column. */
export function framesAcross(axis, { start, end, width }) {
  const frames = new Int32Array(width);
  for (let x = 0; x < width; x++) frames[x] = axis.frameAt(start + ((x + 0.5) / width) * (end - start));
  return frames;
}
