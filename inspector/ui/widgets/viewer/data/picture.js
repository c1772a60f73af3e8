import { clamp, range } from "../../shared/format.js";
import { LruMap } from "../../shared/lru.js";

const FIRST_COLUMNS = 2048;
const TILES_KEPT = 192;

/**
 * Values over time, such as a spectrogram. The page keeps an overview of bytes, so that zooming never waits.
 * Exact tiles are fetched where the user looks closely. Decoded audio has no overview: its tiles build one.
 */
export class Picture {
  #levels = []; // the overview [columns, rows], then with half as many columns, and so on
  #finest = 0; // the first level that is filled in
  #tiles = new LruMap(TILES_KEPT);
  #loading = new Map();
  version = 0;

  constructor(client, path, { frames, rows, stride, limits, pooling, tileFrames }) {
    Object.assign(this, { client, path, frames, rows, stride, limits, pooling, tileFrames });
    this.known = new Uint8Array(Math.ceil(frames / tileFrames)); // which tiles the overview covers
    for (let columns = Math.ceil(frames / stride); ; columns = Math.ceil(columns / 2)) {
      this.#levels.push(new Uint8Array(columns * rows));
      if (columns < 200) break;
    }
  }

  /** A coarse level comes first, for a quick first picture. The rest follows once that is drawn. */
  async loadOverview() {
    const isSmall = (level) => level.length <= FIRST_COLUMNS * this.rows;
    const depth = this.client.hasTiles ? this.#levels.findIndex(isSmall) : 0;
    await this.#loadLevel(depth);
    if (depth) this.client.attempt(this.client.shown.then(() => this.client.ready()).then(() => this.#loadLevel(0)));
  }

  async #loadLevel(depth) {
    this.#levels[depth].set(await this.client.array(`${this.path}/overview?depth=${depth}`, Uint8Array));
    this.#finest = depth;
    this.known.fill(1);
    this.#shrink(0, this.frames);
    this.#changed();
  }

  loadTile(index) {
    if (this.#tiles.touch(index) || !this.client.hasTiles) return Promise.resolve();
    if (!this.#loading.has(index)) this.#loading.set(index, this.#fetchTile(index));
    return this.#loading.get(index);
  }

  /** Fetches the exact values of frames [first, stop), if they are few and need no decoding. */
  sharpen(first, stop) {
    const tiles = range(Math.floor(first / this.tileFrames), Math.ceil(stop / this.tileFrames));
    if (tiles.length > 16) return;
    for (const index of tiles) if (this.known[index]) this.client.attempt(this.loadTile(index));
  }

  has(frame) {
    return frame < this.frames && this.known[Math.floor(frame / this.tileFrames)] === 1;
  }

  valueOf(byte) {
    return this.limits[0] + (byte / 255) * (this.limits[1] - this.limits[0]);
  }

  /** {value, exact}, or null where nothing is known. */
  at(frame, row) {
    if (!this.has(frame)) return null;
    const tile = this.#tiles.get(Math.floor(frame / this.tileFrames));
    if (tile) return { value: tile[(frame % this.tileFrames) * this.rows + row], exact: true };
    const column = Math.floor(frame / (this.stride * 2 ** this.#finest));
    return { value: this.valueOf(this.#levels[this.#finest][column * this.rows + row]), exact: false };
  }

  /** Bytes [pixels, rows] for the frame at each pixel, pooled over the frames that a pixel covers. */
  sample(frames, framesPerPixel) {
    const { rows, stride, tileFrames } = this;
    const depth = clamp(Math.floor(Math.log2(framesPerPixel / stride)), this.#finest, this.#levels.length - 1);
    const level = this.#levels[depth];
    const step = stride * 2 ** depth;
    const bytes = new Uint8Array(frames.length * rows);
    for (let x = 0; x < frames.length; x++) {
      const frame = frames[x];
      if (!this.has(frame)) continue;
      const tile = stride > Math.max(1, framesPerPixel) && this.#tiles.get(Math.floor(frame / tileFrames));
      const from = (tile ? frame % tileFrames : Math.floor(frame / step)) * rows;
      const to = x * rows;
      if (tile) for (let row = 0; row < rows; row++) bytes[to + row] = this.#byteOf(tile[from + row]);
      else for (let row = 0; row < rows; row++) bytes[to + row] = level[from + row];
      if (tile || this.pooling !== "max") continue;
      const next = Math.floor(Math.min(frames[x + 1] ?? 0, this.frames) / step) * rows;
      for (let at = from + rows; at < next; at++) {
        bytes[to + (at % rows)] = Math.max(bytes[to + (at % rows)], level[at]); // no peak falls between pixels
      }
    }
    return bytes;
  }

  #changed() {
    this.version++;
    this.client.changed();
  }

  #byteOf(value) {
    return clamp(Math.round(((value - this.limits[0]) / (this.limits[1] - this.limits[0] || 1)) * 255), 0, 255);
  }

  async #fetchTile(index) {
    const tile = await this.client.array(`${this.path}/tiles/${index}`, Float32Array);
    this.#loading.delete(index);
    this.#tiles.set(index, tile);
    if (!this.known[index]) this.#absorb(index, tile);
    this.#changed();
  }

  /** Pools a tile's exact values into the overview. */
  #absorb(index, tile) {
    const { rows, stride } = this;
    const first = index * this.tileFrames;
    const length = tile.length / rows;
    for (let frame = 0; frame < length; frame += stride) {
      const size = Math.min(stride, length - frame);
      for (let row = 0; row < rows; row++) {
        let sum = 0;
        let most = -Infinity;
        for (let at = frame * rows + row; at < (frame + size) * rows; at += rows) {
          sum += tile[at];
          most = Math.max(most, tile[at]);
        }
        const pooled = this.pooling === "max" ? most : sum / size;
        this.#levels[0][((first + frame) / stride) * rows + row] = this.#byteOf(pooled);
      }
    }
    this.known[index] = 1;
    this.#shrink(first, first + length);
  }

  /** Brings frames [first, stop) of each level up to date with the one before it. */
  #shrink(first, stop) {
    const { rows } = this;
    const byMax = this.pooling === "max";
    for (let depth = this.#finest + 1; depth < this.#levels.length; depth++) {
      const [fine, coarse] = this.#levels.slice(depth - 1);
      const step = this.stride * 2 ** depth;
      for (let column = Math.floor(first / step); column < Math.ceil(stop / step); column++) {
        const left = 2 * column * rows;
        const right = left + rows < fine.length ? left + rows : left;
        for (let row = 0; row < rows; row++) {
          const a = fine[left + row];
          const b = fine[right + row];
          // A mean rounds up in every other column, so that the levels do not darken.
          coarse[column * rows + row] = byMax ? Math.max(a, b) : (a + b + (column & 1)) >> 1;
        }
      }
    }
  }
}
