import { range } from "../shared/format.js";
import { LruMap } from "../shared/lru.js";

const SECONDS_KEPT = 64;
const MOST_REQUESTS = 2; // at once, because the browser has only six connections for the whole page

/** One version of the audio, fetched a second at a time as float32. */
export class Sound {
  #seconds = new LruMap(SECONDS_KEPT);
  #loading = new Set();
  failed = false;

  constructor(client, name, about, rate, path = `sounds/${name}`) {
    Object.assign(this, { client, name, about, rate, path });
  }

  /** A Float32Array for each channel, if that second has arrived. */
  peek(second) {
    return this.#seconds.get(second);
  }

  /** Starts to fetch the first few missing `seconds`. `onLoad` is called for each that arrives. */
  want(seconds, onLoad) {
    for (const second of seconds) {
      if (this.#seconds.touch(second) || this.#loading.has(second)) continue;
      if (!this.failed && this.#loading.size < MOST_REQUESTS) this.client.attempt(this.#load(second).finally(onLoad));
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
      const channels = range(0, samples.length / rate).map((at) => samples.subarray(at * rate, (at + 1) * rate));
      this.#seconds.set(second, channels);
    } catch (error) {
      this.failed = true;
      throw error;
    } finally {
      this.#loading.delete(second);
    }
  }
}
