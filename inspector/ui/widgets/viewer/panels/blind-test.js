import { el, fill, on, select } from "../../shared/dom.js";
import { clock, significant } from "../../shared/format.js";
import { singlePress } from "../../shared/single-press.js";
import { Player } from "../../sound/player.js";
import { Sound } from "../../sound/sound.js";

const TRIALS = [8, 12, 16, 24];
const SECONDS = 10; // from the playhead, if nothing is selected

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
      event.stopPropagation(); // the page's own keys rest
      const action = !event.repeat && !event.ctrlKey && !event.metaKey && this.#keys[event.key.toLowerCase()];
      if (action) event.preventDefault();
      if (action) action();
    });
  }

  open() {
    const { player, selection, scene, decoded, codebooks } = this.state;
    player.pause();
    const start = player.time < scene.duration - 1 ? player.time : 0;
    this.span = selection ?? [start, Math.min(start + SECONDS, scene.duration)];
    this.names = [
      "Source",
      decoded.about.codec.name + (codebooks < decoded.about.codec.codebooks ? `, first ${codebooks}` : ""),
    ];
    this.element.showModal();
    const trials = TRIALS.map((count) => [count, String(count)]);
    this.#show(
      el("p", {}, `A is the source and B is ${this.names[1]}. In each trial X is one of them, by chance. Say which.`),
      el("p.muted", {}, "Levels and timing are matched. Select part of the timeline first to test that part."),
      el(
        "div.line",
        {},
        select("Trials", trials, this.#trials, (count) => (this.#trials = count)),
        this.#startButton("button.push", "Start"),
      ),
    );
  }

  #startButton(tag, text) {
    return el(
      tag,
      singlePress(() => this.#attempt(this.#start())),
      text,
    );
  }

  #show(...parts) {
    const close = el(
      "button.push",
      singlePress(() => this.element.close()),
      "Close",
    );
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
    [this.#player, this.#keys] = [null, {}];
  }

  async #start() {
    const { client, decoded, scene } = this.state;
    const [{ rate }, [start, end]] = [scene.audio, this.span];
    this.#show(el("p.muted", {}, "Preparing both versions…"));
    const query = new URLSearchParams({ sound: decoded.name, start, end, trials: this.#trials, rate });
    const excerpt = await (await client.fetch(`blind?${query}`, { method: "POST" })).json();
    if (!this.element.open) return;
    const sound = (trial, name) => new Sound(client, name, {}, rate, `blind/${trial}/${name}`);
    const player = new Player(() => {});
    this.#player = player;
    for (let trial = 0, score = null; player === this.#player; trial++) {
      // All three are fetched anew, so that none is quicker to start than another.
      const sounds = ["a", "b", "x"].map((name) => sound(trial, name));
      player.pause();
      player.load(sounds, sounds[2], rate, excerpt.duration);
      player.setLoop([0, excerpt.duration]);
      player.seek(0);
      player.play();
      const answer = await this.#ask(trial, sounds, excerpt);
      score = await (await client.fetch(`blind/${trial}/${answer}`, { method: "POST" })).json();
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
      this.#show(
        el(
          "p.muted",
          { role: "status" },
          `Trial ${trial + 1} of ${this.#trials} · ${clock(start)}–${clock(start + duration)}, looped`,
        ),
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
