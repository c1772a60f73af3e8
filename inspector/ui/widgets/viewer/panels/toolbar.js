import { el, fill, on, select, setText } from "../../shared/dom.js";
import { clock, counted, range, signed } from "../../shared/format.js";
import { labelOf } from "../timeline/tokens.js";

const LEVELS = [
  ["loudness", "matched"],
  ["none", "true"],
  ["peak", "peak"],
];

const nameOf = (sound) => sound.about.codec?.name ?? "Source";

/** The transport, the A/B switch and the view's options, with the measurements of the codec under them. */
export class Toolbar {
  #play = el("button.play");
  #clock = el("span.clock", { role: "timer" });
  #loop = el("button", { title: "Loop the selection, or everything (L)" }, "Loop");
  #blind = el("button", { title: "Can you tell the two apart? An ABX test" }, "Blind test");
  #switch = el("div.switch", { role: "group", "aria-label": "Version to hear" });
  #options = el("div.line");
  #view = el("div.line");
  #readout = el("div.line.readout");
  #transport = el("div.line", {}, this.#play, this.#clock, this.#loop, this.#switch, this.#options);
  element = el("div.toolbar", {}, this.#transport, el("div.below", {}, this.#readout, this.#view));

  constructor(state, onBlindTest) {
    this.state = state;
    on(this.#blind, "click", onBlindTest);
    on(this.#play, "click", () => state.togglePlay());
    on(this.#loop, "click", () => state.setLooping(!state.looping));
  }

  layout() {
    const { state } = this;
    const { sounds, source, decoded, scene } = state;
    const version = (sound, index) =>
      el("button", { onclick: () => state.hear(sound) }, el("kbd", {}, `${index + 1}`), nameOf(sound));
    fill(this.#switch, decoded && sounds.map(version));
    this.#play.disabled = this.#loop.disabled = !sounds.length && !scene.video;
    this.#switch.hidden = !decoded;

    const most = decoded?.about.codec.codebooks;
    const counts = range(1, most + 1).map((count) => [count, count < most ? `first ${count}` : `all ${count}`]);
    const channels = scene.audio?.channels.map((name) => [name, name]) ?? [];
    const focused = this.element.getRootNode().activeElement?.ariaLabel;
    fill(
      this.#options,
      most > 1 && select("Codebooks", counts, state.codebooks, (count) => state.setCodebooks(count)),
      decoded && select("Levels", LEVELS, state.level, (level) => state.set({ level })),
    );
    const onclick = () => state.set({ difference: !state.difference });
    const pressed = { "aria-label": "Difference", "aria-pressed": state.difference };
    fill(
      this.#view,
      channels.length > 1 && select("Mel", channels, state.channel, (channel) => state.set({ channel })),
      state.editable && editButton(state),
      source && decoded && [el("button", { ...pressed, onclick }, "Difference"), !scene.saved && this.#blind],
    );
    // The controls are new, so the one that had the focus must be given it again.
    [...this.element.querySelectorAll("[aria-label]")].find((each) => each.ariaLabel === focused)?.focus();
  }

  refresh() {
    const { state } = this;
    this.#loop.ariaPressed = state.looping;
    for (const [index, button] of [...this.#switch.children].entries()) {
      button.ariaPressed = state.sounds[index] === state.heard;
    }
    fill(this.#readout, state.decoded && codecLine(state), state.picked && pickedChip(state));
  }

  tick() {
    const { player, scene } = this.state;
    this.#play.ariaLabel = player.playing ? "Pause" : "Play";
    this.#play.ariaBusy = player.waiting;
    setText(this.#clock, `${clock(player.time)} / ${clock(scene.duration)}`);
  }
}

function editButton(state) {
  const onclick = () => state.set({ editing: !state.editing });
  const about = { title: "Change the tokens, and hear the result (E)", "aria-label": "Edit tokens" };
  return el("button", { ...about, "aria-pressed": state.editing, onclick }, "Edit");
}

function codecLine({ source, decoded, comparison, scene }) {
  const { label, notes } = decoded.about.codec;
  const [ours, theirs] = [decoded, source].map((sound) => comparison?.sounds[sound?.name]);
  let figures = [["", "decoding…"]];
  if (ours) figures = theirs ? differences(ours, theirs) : [["Level", loudness(ours)]];
  const measured = `measured on ${comparison?.seconds.toFixed(0)} s${scene.saved ? "" : " so far"}`;
  const remarks = notes.map((note) => `, ${note}`);
  return [
    el("span.codec", {}, el("b", {}, label), el("span.muted", {}, remarks)),
    figures.map(([name, value]) => el("span", {}, el("span.muted", {}, name), ` ${value}`)),
    ours && !comparison.whole && el("span.muted", {}, measured),
  ];
}

const loudness = ({ lufs }) => (lufs === null ? "silent" : `${signed(lufs, 1)} LUFS`);

function differences(decoded, source) {
  const { delay, extra } = decoded;
  const exact = delay?.method === "waveform";
  const silent = decoded.lufs === null || source.lufs === null;
  const eachLevel = `source ${loudness(source)}, decoded ${loudness(decoded)}`;
  return [
    ["Delay", delay ? `${exact ? "" : "≈ "}${signed(delay.seconds * 1000, exact ? 2 : 0)} ms` : "no match found"],
    ["Length", Math.abs(extra) < 1 ? `${signed(extra * 1000, 0)} ms` : `${signed(extra, 2)} s`],
    ["Level", silent ? eachLevel : `${signed(decoded.lufs - source.lufs, 1)} dB`],
  ];
}

function pickedChip(state) {
  const { track, column, id, frames } = state.picked;
  const what = [track.labels ? `“${labelOf(track, id)}”` : `id ${id}`, track.columns > 1 && `in codebook ${column}`];
  return el(
    "span.picked.push",
    {},
    `${what.filter(Boolean).join(" ")}: ${counted(frames.length, "frame")}`,
    el("button", { onclick: () => state.jump(1) }, "Next"),
    el("button", { onclick: () => state.pick(null) }, "Clear"),
  );
}
