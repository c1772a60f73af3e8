import { range } from "../shared/format.js";

const SECONDS_KEPT = 64;
const AT_ONCE = 2; // requests; the browser has only six connections for the whole page

/** One version of the audio, fetched a second at a time as float32. */
export class Sound {
  #seconds = new Map();
  #loading = new Set();
  failed = false;

  constructor(client, name, about, rate, path = `sounds/${name}`) {
    Object.assign(this, { client, name, about, rate, path });
  }

  /** A Float32Array for each channel, if that second has arrived. */
  peek(second) {
    return this.#seconds.get(second);
  }

  /** Starts on the first of these seconds that are missing. `onLoad` is called for each that arrives. */
  want(seconds, onLoad) {
    for (const second of seconds) {
      const kept = this.#seconds.get(second);
      if (kept) {
        this.#seconds.delete(second);
        this.#seconds.set(second, kept);
      } else if (!this.failed && !this.#loading.has(second) && this.#loading.size < AT_ONCE) {
        this.client.attempt(this.#load(second).finally(onLoad));
      }
    }
  }

  load(seconds) {
    return Promise.all(seconds.map((second) => this.#load(second)));
  }

  async #load(second) {
    const { rate } = this;
    this.#loading.add(second);
    try {
      if (this.client.loading) await this.client.ready();
      const samples = await this.client.array(`${this.path}/seconds/${second}?rate=${rate}`, Float32Array);
      this.#seconds.set(
        second,
        range(0, samples.length / rate).map((c) => samples.subarray(c * rate, (c + 1) * rate)),
      );
      if (this.#seconds.size > SECONDS_KEPT) this.#seconds.delete(this.#seconds.keys().next().value);
    } catch (error) {
      this.failed = true;
      throw error;
    } finally {
      this.#loading.delete(second);
    }
  }
}
