import { el, fill, select } from "../../shared/dom.js";
import { varies } from "../timeline/lanes.js";

const nameOf = ({ model, name }) => (model ? `${model} ${name.replaceAll("_", " ")}` : name);

const isMain = ({ name }) => ["tokens", "embeddings", "acoustic"].includes(name);

/** A card about one of the tracks of some kind. Subclasses give `content(track, summary)`. */
export class TrackPanel {
  #chosen = null;
  #header = el("div.line");
  #body = el("div.body");
  track = null;

  constructor(state, kind) {
    Object.assign(this, { state, kind });
    this.element = el("section.card", { "aria-label": kind, hidden: true }, this.#header, this.#body);
  }

  layout(force = false) {
    const tracks = this.state.tracks.filter((track) => track.kind === this.kind && varies(track));
    const track =
      tracks.find((each) => nameOf(each) === this.#chosen) ?? tracks.findLast(isMain) ?? tracks.at(-1) ?? null;
    const choose = (name) => {
      this.#chosen = name;
      this.layout();
    };
    const choices = tracks.map((each) => [nameOf(each), nameOf(each)]);
    this.element.hidden = !track;
    const chooser = tracks.length > 1 ? select("Track", choices, nameOf(track), choose) : choices[0]?.[0];
    fill(this.#header, el("h3", {}, this.kind), el("span.muted.push", {}, chooser));
    if (track === this.track && !force) return;
    this.track = track;
    if (track) this.state.client.attempt(this.#load(track));
  }

  async #load(track) {
    const { client } = this.state;
    await client.ready();
    const summary = await client.summary(track);
    if (track !== this.track || !track.loaded) return;
    fill(this.#body, this.content(track, summary));
    this.state.notify("playhead");
  }
}
