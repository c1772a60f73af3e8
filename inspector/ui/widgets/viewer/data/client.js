import { patiently } from "../../shared/connection.js";
import { address, read, request } from "../../shared/server.js";
import { followTask } from "../../shared/tasks.js";
import { Sound } from "../../sound/sound.js";
import { RegularAxis, SpanAxis } from "./axes.js";
import { Picture } from "./picture.js";

const PAINT_MS = 30; // for the browser to put a frame on screen

export const SOURCE = "source";

/** The data under one task's URL. Each piece is fetched once, when it is first needed. */
export class SceneClient {
  #kept = new Map();
  #aborter = new AbortController();
  #pending = new Set();

  #onShown;
  shown = new Promise((resolve) => (this.#onShown = resolve));
  hasTiles = true; // of exact values; without them, every picture comes as an overview
  failed = false;
  finalState = null;
  comparison = null; // of its sounds' levels and timing, as last measured
  changed = () => {};

  constructor(url, onError = () => (this.failed = true)) {
    this.url = url;
    this.onError = onError;
  }

  /** Puts the scene on screen. Until then, its data is only being fetched ahead. */
  show({ onChange, onError }) {
    Object.assign(this, { changed: onChange, onError });
    this.#onShown();
  }

  /** Follows a scene task. Yields each state, with the `scene` if that is new. A state with `next` is the last. */
  async *states() {
    if (this.finalState) {
      yield this.finalState;
      return;
    }
    let scene = null;
    for await (const state of followTask(this.url, { signal: this.signal })) {
      scene = state.result ?? scene;
      if (!state.progress && !state.next) this.finalState = { ...state, scene };
      yield { ...state, scene: state.result };
      if (state.next) return;
    }
  }

  get signal() {
    return this.#aborter.signal;
  }

  get closed() {
    return this.signal.aborted;
  }

  close() {
    this.#aborter.abort();
  }

  address(path) {
    return address(`${this.url}/${path}`).href;
  }

  fetch(path, options) {
    return request(`${this.url}/${path}`, { signal: this.signal, ...options });
  }

  /** A path's body in one of the forms that `read` takes. It waits out a cut in the network. */
  get(path, form) {
    return patiently(async () => read(await this.fetch(path), form));
  }

  json(path) {
    return this.get(path, "json");
  }

  /** As `json`, but the answer is kept. A failure is not, so that asking again can succeed. */
  jsonOnce(path) {
    const forget = (error) => {
      this.#kept.delete(path);
      throw error;
    };
    return this.keep(path, () => this.json(path).catch(forget));
  }

  async array(path, Type) {
    return new Type(await this.get(path, "arrayBuffer"));
  }

  /** Lets work go on in the background, and shows its failure. */
  attempt(promise) {
    return promise.catch((error) => {
      if (!this.closed) this.onError(error.message);
    });
  }

  get loading() {
    return this.#pending.size > 0;
  }

  /** Resolves when the lanes have drawn their first picture. All that is less urgent waits for this. */
  async ready() {
    do await Promise.all(this.#pending);
    while (this.loading);
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn, PAINT_MS)));
  }

  keep(key, make) {
    if (!this.#kept.has(key)) this.#kept.set(key, make());
    return this.#kept.get(key);
  }

  /** `name` is "source", "0" for the first reconstruction, or "0-4" for its first four codebooks. */
  sound(name, about, rate) {
    return this.keep(`${name}@${rate}`, () => new Sound(this, name, about, rate));
  }

  soundPicture({ name, about }, view) {
    const path = `sounds/${name}/${view}`;
    return this.keep(path, () => {
      const picture = new Picture(this, path, view === "waveform" ? about.waveform : about.mel);
      if (name === SOURCE || !this.hasTiles) this.#await(picture.loadOverview());
      return picture;
    });
  }

  /** A track's description. It gains `axis`, and `values` or `picture`; `loaded` says when. */
  track(about) {
    const path = `tracks/${about.index}`;
    return this.keep(path, () => {
      const track = { ...about, path, loaded: false };
      track.picture &&= new Picture(this, path, about.picture);
      this.#await(this.#loadTrack(track));
      return track;
    });
  }

  summary(track) {
    return this.jsonOnce(`${track.path}/summary`);
  }

  async #loadTrack(track) {
    const Values = track.kind === "Tokens" ? Int32Array : Float32Array;
    const [times, values] = await Promise.all([
      track.time ? null : this.array(`${track.path}/times`, Float64Array),
      track.picture ? track.picture.loadOverview() : this.array(`${track.path}/values`, Values),
    ]);
    const axis = times ? new SpanAxis(times) : new RegularAxis(track.time, track.frames);
    Object.assign(track, { axis, values, loaded: true });
  }

  #await(promise) {
    const attempt = this.attempt(promise).finally(() => {
      this.#pending.delete(attempt);
      this.changed();
    });
    this.#pending.add(attempt);
    return attempt;
  }
}
