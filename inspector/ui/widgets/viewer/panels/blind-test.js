import { el, fill, on, select } from "../../shared/dom.js";
import { clock, significant } from "../../shared/format.js";
import { singlePress } from "../../shared/single-press.js";
import { Player } from "../../sound/player.js";
import { Sound } from "../../sound/sound.js";

const TRIALS = [8, 12, 16, 24];
const SECONDS = 10; // from the playhead, if nothing is selected

const pressable = (tag, text, action) => el(tag, singlePress(action), text);

/** An ABX test of the source against the decoded version. Only the server knows which of them X is. */
export class BlindTest {
  element = el("dialog.blind", { "aria-label": "Blind test", tabIndex: -1 });
  #trials = 12;
  #player = null;
  #keys = {};

  constructor(state) {
    this.state = state;
    on(this.element, "close", () => this.#stop());
    on(this.element, "keydown", (event) => {
      event.stopPropagation(); // the page's shortcuts must not fire during the test
      const action = !event.repeat && !event.ctrlKey && !event.metaKey && this.#keys[event.key.toLowerCase()];
      if (!action) return;
      event.preventDefault();
      action();
    });
  }

  open() {
    const { player, selection, scene, decoded, codebooks } = this.state;
    player.pause();
    const start = player.time < scene.duration - 1 ? player.time : 0;
    this.span = selection ?? [start, Math.min(start + SECONDS, scene.duration)];
    const { codec } = decoded.about;
    this.names = ["Source", codebooks < codec.codebooks ? `${codec.name}, first ${codebooks}` : codec.name];
    this.element.showModal();
    const trials = TRIALS.map((count) => [count, String(count)]);
    const menu = select("Trials", trials, this.#trials, (count) => (this.#trials = count));
    this.#show(
      el("p", {}, `A is the source and B is ${this.names[1]}. In each trial X is one of them, by chance. Say which.`),
      el("p.muted", {}, "Levels and timing are matched. Select part of the timeline first to test that part."),
      el("div.line", {}, menu, this.#startButton("button.push", "Start")),
    );
  }

  #startButton(tag, text) {
    return pressable(tag, text, () => this.#attempt(this.#start()));
  }

  #show(...parts) {
    const close = pressable("button.push", "Close", () => this.element.close());
    fill(this.element, el("div.line", {}, el("h3", {}, "Blind test"), close), parts).focus();
  }

  #attempt(promise) {
    promise.catch(({ message }) => {
      this.#stop();
      this.#show(el("p.error", { role: "alert" }, message));
    });
  }

  #stop() {
    this.#player?.close();
    this.#player = null;
    this.#keys = {};
  }

  async #start() {
    const { client, decoded, scene } = this.state;
    const { rate } = scene.audio;
    const [start, end] = this.span;
    this.#show(el("p.muted", {}, "Preparing both versions…"));
    const query = new URLSearchParams({ sound: decoded.name, start, end, trials: this.#trials, rate });
    const excerpt = await (await client.fetch(`blind?${query}`, { method: "POST" })).json();
    if (!this.element.open) return;
    const sound = (trial, name) => new Sound(client, name, {}, rate, `blind/${trial}/${name}`);
    const player = new Player(() => {});
    this.#player = player;
    for (let trial = 0; player === this.#player; trial++) {
      // All three are fetched anew, so that none is quicker to start than another.
      const sounds = ["a", "b", "x"].map((name) => sound(trial, name));
      player.pause();
      player.load(sounds, sounds[2], rate, excerpt.duration);
      player.setLoop([0, excerpt.duration]);
      player.seek(0);
      player.play();
      const answer = await this.#ask(trial, sounds, excerpt);
      const score = await (await client.fetch(`blind/${trial}/${answer}`, { method: "POST" })).json();
      if (score) return this.#report(score);
    }
  }

  #ask(trial, sounds, { start, duration }) {
    const player = this.#player;
    const hear = (sound) => {
      player.select(sound);
      player.play();
      for (const [at, button] of versions.entries()) button.ariaPressed = sounds[at] === sound;
    };
    const button = (key, text, handlers) => el("button", handlers, el("kbd", {}, key), text);
    const versions = sounds.map((sound, at) =>
      button(sound.name.toUpperCase(), this.names[at] ?? "Unknown", { onclick: () => hear(sound) }),
    );
    versions[2].ariaPressed = true;
    const toggle = () => (player.playing ? player.pause() : player.play());
    return new Promise((resolve) => {
      const answer = (name) => () => {
        this.#keys = {};
        resolve(name);
      };
      const listen = Object.fromEntries(sounds.map((sound) => [sound.name, () => hear(sound)]));
      this.#keys = { ...listen, " ": toggle, arrowleft: answer("a"), arrowright: answer("b") };
      const status = `Trial ${trial + 1} of ${this.#trials} · ${clock(start)}–${clock(start + duration)}, looped`;
      this.#show(
        el("p.muted", { role: "status" }, status),
        el("div.choices", {}, versions),
        el(
          "div.choices",
          {},
          button("←", "X is A", singlePress(answer("a"))),
          button("Space", "Pause", { onclick: toggle }),
          button("→", "X is B", singlePress(answer("b"))),
        ),
      );
    });
  }

  #report({ right, trials, p }) {
    this.#stop();
    const meaning = p <= 0.05 ? "You can hear a difference." : "That does not show that you can hear a difference.";
    this.#show(
      el("p.score", { role: "status" }, `${right} of ${trials} right, p = ${significant(p, 2)}`),
      el("p", {}, `${meaning} Guessing does as well or better ${significant(p * 100, 2)}% of the time.`),
      el("div.line", {}, this.#startButton("button", "Again")),
    );
  }
}
