import { Player } from "./player.js";

const RATE = 48000;
const GAP_MS = 150;

let sounding = null; // the one playlist on the page that may play

/** Plays excerpts one after another, until `element` is hidden. The server describes each at `sounds/NAME`. */
export class Playlist {
  current = null; // the name of what is playing
  about = null; // its description, once that has come
  #player = new Player(() => this.#follow());
  #ended = null; // resolves the wait for the excerpt that is playing
  #turn = 0; // rises at each stop, which tells a running `play` to end

  /** It stops when the `rival` player starts. */
  constructor(element, onChange, rival = null) {
    Object.assign(this, { changed: onChange, rival });
    new ResizeObserver(() => {
      if (!element.offsetWidth) this.stop();
    }).observe(element);
  }

  static describe(client, name) {
    return client.jsonOnce(`sounds/${name}`);
  }

  /** An excerpt that cannot be played is reported to the client, and skipped. */
  async play(client, names) {
    sounding?.stop();
    sounding = this;
    const turn = this.#turn;
    for (const [at, name] of names.entries()) {
      this.#show(name, null);
      const about = await client.attempt(Playlist.describe(client, name));
      if (at + 1 < names.length) Playlist.describe(client, names[at + 1]).catch(() => {}); // fails again in its turn
      if (turn === this.#turn && about) await this.#sound(client.sound(name, about, RATE));
      if (turn === this.#turn && at + 1 < names.length) await new Promise((go) => setTimeout(go, GAP_MS));
      if (turn !== this.#turn) return;
    }
    this.#show(null, null);
  }

  stop() {
    this.#turn++;
    this.#player.pause();
    if (this.current !== null) this.#show(null, null);
  }

  #sound(sound) {
    this.#show(sound.name, sound.about);
    this.#player.load([sound], sound, RATE, sound.about.duration);
    this.#player.seek(0);
    this.#player.play();
    return this.#player.playing && new Promise((ended) => (this.#ended = ended));
  }

  #follow() {
    if (!this.#player.playing) this.#ended?.();
    else if (this.rival?.playing) this.stop();
  }

  #show(name, about) {
    this.current = name;
    this.about = about;
    this.changed();
  }
}
