import { el, fill, select } from "../../shared/dom.js";
import { trackName } from "../parts.js";
import { hasLane } from "../timeline/lanes.js";

const nameOf = (track) => (track.model ? `${track.model} ${trackName(track)}` : track.name);

/** A card about one of the tracks of some kind. Subclasses give `content(track, summary)`. */
export class TrackPanel {
  #header = el("div.line");
  #body = el("div.body");
  track = null;

  constructor(state, kind) {
    Object.assign(this, { state, kind });
    this.element = el("section.card", { "aria-label": kind, hidden: true }, this.#header, this.#body);
  }

  layout(force = false) {
    const tracks = this.state.tracks.filter((track) => track.kind === this.kind && hasLane(track));
    const usual = tracks.findLast((each) => each.isMain) ?? tracks.at(-1) ?? null;
    const track = tracks.find((each) => nameOf(each) === this.state.shown[this.kind]) ?? usual;
    const choose = (name) => {
      this.state.shown[this.kind] = name;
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
