import { Player } from "../../sound/player.js";
import { SceneClient } from "../../viewer/data/client.js";
import { browse } from "../browse.js";

/**
 * Plays the current row without the viewer, from the scene that the server has made for it. Both versions run at once,
 * so a switch between them keeps the place.
 */
export class LinePlayer {
  version = "source"; // or "decoded"
  problem = null;
  #player = new Player(() => this.changed());
  #client = null; // of the row that is playing or loading
  #sounds = null; // {source, decoded}, once its scene is complete
  #duration = 0;
  #rate = 48000;

  constructor(onChange) {
    this.changed = onChange;
  }

  /** "loading", "playing" or null. */
  get state() {
    if (this.#client && !this.#sounds) return "loading";
    if (!this.#player.playing) return null;
    return this.#player.waiting ? "loading" : "playing";
  }

  /** The share of the row that has been played. */
  get done() {
    return this.#sounds && this.#duration ? this.#player.time / this.#duration : 0;
  }

  /** Plays this version, or pauses it if it is playing. With none, it takes whichever the row has. */
  toggle(version = null) {
    if (this.state && (version ?? this.version) === this.version) return this.#pause();
    return this.play(version);
  }

  swap() {
    if (this.#sounds?.source && this.#sounds.decoded) this.play(this.version === "source" ? "decoded" : "source");
  }

  async play(version = null) {
    this.version = version ?? this.version;
    if (this.#client?.url !== browse.url || this.problem) {
      const client = this.#open();
      await client.attempt(this.#load(client));
      if (client !== this.#client) return;
    }
    if (!this.#sounds) return this.changed();
    if (!version && !this.#sounds[this.version]) this.version = this.#sounds.source ? "source" : "decoded";
    const sound = this.#sounds[this.version];
    if (!sound) return this.#fail(this.#sounds.whyNot);
    this.#player.select(sound);
    this.#player.play();
  }

  /** Stops, unless the row is still the one that it plays. */
  followRow() {
    if (this.#client?.url !== browse.url) this.stop();
  }

  stop() {
    this.#client?.close();
    this.#client = this.#sounds = this.problem = null;
    this.#player.load([], null, this.#rate, 0);
    this.#player.pause();
  }

  #pause() {
    if (this.#sounds) this.#player.pause();
    else this.stop();
  }

  #open() {
    this.stop();
    const client = new SceneClient(browse.url, (message) => client === this.#client && this.#fail(message));
    this.#client = client;
    this.changed();
    return client;
  }

  async #load(client) {
    for await (const _ of client.states());
    if (client !== this.#client) return;
    const { scene, error } = client.finalState ?? {};
    const all = scene?.audio?.sounds.map((about) => client.sound(about.name, about, scene.audio.rate)) ?? [];
    const whyNot = error ?? scene?.errors[0] ?? scene?.warnings.at(-1) ?? "The row has no such sound.";
    this.#sounds = { source: all.find((it) => !it.about.codec), decoded: all.find((it) => it.about.codec), whyNot };
    this.#duration = scene?.duration ?? 0;
    this.#rate = scene?.audio?.rate ?? this.#rate;
    this.#player.load(all, this.#sounds[this.version] ?? null, this.#rate, this.#duration);
    this.#player.seek(0);
  }

  #fail(message) {
    this.stop();
    this.problem = message;
    this.changed();
  }
}
