import { patiently } from "../../shared/connection.js";
import { el, fill, saveAs } from "../../shared/dom.js";
import { post, read } from "../../shared/server.js";
import { drawnTracks } from "../timeline/lanes.js";

const KINDS = [
  ["tracks", "Tracks, from start to end", ["safetensors", "npz", "json"]],
  ["figure", "Figure of this view", ["png", "svg", "pdf"]],
  ["view", "This view, up to 2 min, to play offline", ["html"]],
];

/** The Download menu. A download that has been asked for goes on, whatever the viewer shows next. */
export class Downloads {
  #stages = new Map(); // what each download under way is doing
  #summary = el("summary", { onclick: () => this.#offerTracks() }, "Download");
  #groups = KINDS.map(([kind, text, suffixes]) => {
    const buttons = suffixes.map((suffix) => el("button", { onclick: () => this.#save(kind, suffix) }, suffix));
    return el("section", {}, el("h3", {}, text), el("div.line", {}, buttons));
  });
  element = el("details.menu.downloads", {}, this.#summary, el("div", {}, this.#groups));
  messages = el("div.messages");

  /** `whenComplete()` resolves to whether the same clip or row is still on show, once it has all its parts. */
  constructor(state, timeline, whenComplete) {
    Object.assign(this, { state, timeline, whenComplete });
  }

  layout() {
    this.element.hidden = !!this.state.scene.saved;
  }

  /** Tracks can be asked for while the first model is still running. */
  #offerTracks() {
    const { tracks, client } = this.state;
    this.#groups[0].hidden = !tracks.length && !!client.finalState;
  }

  async #save(kind, suffix) {
    const download = Symbol();
    const { scene, viewport } = this.state;
    const span = { start: viewport.start, end: viewport.span < viewport.duration ? viewport.end : null };
    this.element.open = false;
    fill(this.messages);
    try {
      this.#setStage(download, "Waiting for models…");
      if (!(await this.whenComplete())) throw new Error("It was closed before it was ready. Open it again.");
      if (kind === "tracks" && !this.state.tracks.length) throw new Error("No model has given it any tracks.");
      this.#setStage(download, "Preparing…");
      const [url, screen] = [`${this.state.client.url}/download/${kind}.${suffix}`, this.#onScreen(span)];
      const build = async () => {
        const response = await post(url, screen);
        return [await read(response, "blob"), response.headers];
      };
      const [file, headers] = await patiently(build, { mostTimeouts: 2 });
      const [, encoded, plain] = /filename(?:\*=utf-8''(.*)|="(.*)")/.exec(headers.get("Content-Disposition"));
      await saveAs(new Response(file), plain ?? decodeURIComponent(encoded));
      if (headers.has("Inspector-Warning"))
        this.#say("p.warning", decodeURIComponent(headers.get("Inspector-Warning")));
    } catch ({ message }) {
      this.#say("p.error", `The ${suffix} file of ${scene.title} was not saved. ${message}`);
    } finally {
      this.#setStage(download, null);
    }
  }

  /** `OnScreen` in download_routes.py. */
  #onScreen(span) {
    const { channel, difference, threshold, decoded, sounds, tracks, choices } = this.state;
    const codebooks = sounds.map(({ about }) => [about.name, this.state.codebooksOf(about.codec)]);
    const drawn = drawnTracks(this.state);
    const replaced = tracks.filter((track) => !drawn.includes(track)).map(({ key }) => [key, 0]);
    const view = {
      ...span,
      channel,
      difference,
      reconstruction: Number(decoded?.about.name ?? 0),
      codebooks: Object.fromEntries(codebooks.filter(([, count]) => count)),
      picked: choices.picked,
      heights: { ...this.timeline.heights, ...Object.fromEntries(replaced) },
    };
    return { view, threshold, choices };
  }

  #setStage(download, stage) {
    if (stage) this.#stages.set(download, stage);
    else this.#stages.delete(download);
    fill(this.#summary, [...this.#stages.values()].at(-1) ?? "Download");
  }

  #say(tag, text) {
    const message = el(tag, { role: "alert" }, el("span", {}, text));
    message.append(el("button", { onclick: () => message.remove() }, "Close"));
    this.messages.append(message);
  }
}
