import { el, fill, on } from "../../shared/dom.js";
import { clock, significant } from "../../shared/format.js";
import { seriesColour } from "../../shared/palettes.js";
import { spansOf, thresholdOf } from "../timeline/scores.js";

const MOST_SPANS = 100; // listed for each prompt

/** Each track of scores: its prompts ranked or, for events, their spans under a threshold control. */
export class ScoresPanel {
  #tracks = [];
  #refreshers = []; // one for each track of events, since they share the threshold
  element = el("section.card", { "aria-label": "Prompts", hidden: true });

  constructor(state) {
    this.state = state;
  }

  layout() {
    const tracks = this.state.tracks.filter((track) => track.kind === "Scores");
    this.element.hidden = !tracks.length;
    if (tracks.length === this.#tracks.length && tracks.every((track, at) => track === this.#tracks[at])) return;
    this.#tracks = tracks;
    this.state.client.attempt(this.#load(tracks));
  }

  async #load(tracks) {
    const { client } = this.state;
    await client.ready();
    const summaries = await Promise.all(tracks.map((track) => client.summary(track)));
    if (tracks !== this.#tracks || !tracks.every((track) => track.loaded)) return;
    this.#refreshers = [];
    const parts = tracks.map((track, at) => [
      el(
        "p.muted",
        {},
        `${track.model} ${track.name.replaceAll("_", " ")}${track.frames > 1 && track.threshold === null ? ", mean over time" : ""}`,
      ),
      track.threshold === null ? ranking(track, summaries[at].ranking) : this.#events(track),
    ]);
    fill(this.element, el("h3", {}, "Prompts"), parts);
  }

  #events(track) {
    const { state } = this;
    const [list, value] = [el("div.ranking"), el("output")];
    const slider = el("input", { type: "range", min: 0, max: 1, step: 0.01, "aria-label": "Threshold" });
    const button = (span) =>
      el("button", { onclick: () => state.select(span, true) }, span.map((time) => clock(time)).join("–"));
    const show = () => {
      slider.value = thresholdOf(track, state);
      fill(value, slider.valueAsNumber.toFixed(2));
      const rows = track.prompts.map((text, prompt) => {
        const spans = spansOf(track, prompt, thresholdOf(track, state), state.scene.duration);
        const more = spans.length > MOST_SPANS && `and ${spans.length - MOST_SPANS} more`;
        return [
          promptName(track, text),
          el("div.times.muted", {}, spans.slice(0, MOST_SPANS).map(button), more, !spans.length && "not heard"),
        ];
      });
      fill(list, rows);
    };
    on(slider, "input", () => {
      state.setThreshold(slider.valueAsNumber);
      for (const refresh of this.#refreshers) refresh();
    });
    this.#refreshers.push(show);
    show();
    return [el("label", {}, "Threshold", slider, value), list];
  }
}

function promptName({ prompts }, text) {
  return el("span.clipped", { title: text, style: `--series: ${seriesColour(prompts.indexOf(text))}` }, text);
}

function ranking(track, ranked) {
  const [low, high] = [Math.min(0, ranked.at(-1)[1]), Math.max(0, ranked[0][1])];
  const rows = ranked.map(([text, score]) => {
    const [from, size] = [Math.min(score, 0) - low, Math.abs(score)].map((each) => (each / (high - low || 1)) * 100);
    const style = `margin-left: ${from}%; width: ${size}%; background: ${seriesColour(track.prompts.indexOf(text))}`;
    return [promptName(track, text), el("i", { style }), el("span", {}, significant(score, 3))];
  });
  return el("div.ranking", {}, rows);
}
