import { el, fill, on } from "../../shared/dom.js";
import { clamp } from "../../shared/format.js";

const SEEK_BEYOND_SECONDS = 0.3; // a smaller drift is closed by playing a little faster or slower

/** The video. It is muted, and follows the player's clock. */
export class Screen {
  #video = el("video", { muted: true, playsInline: true, preload: "auto", "aria-label": "Video" });
  #note = el("span.muted"); // it shows until a picture covers it
  #subject = null;
  #retried = false;
  element = el("div.screen", { hidden: true }, this.#note, this.#video);

  constructor(state) {
    this.state = state;
    on(this.#video, "loadeddata seeked", () => this.tick());
    on(this.#video, "loadstart", () => fill(this.#note, "Preparing the video…"));
    on(this.#video, "loadeddata", () => (this.#retried = false));
    on(this.#video, "error", () => this.#recover());
  }

  /** A video element does not say why it failed, and never tries again. A request of our own does both. */
  async #recover() {
    const { client } = this.state;
    if (!this.#subject) return;
    try {
      if (this.#retried) throw new Error("This browser cannot play it.");
      await client.get("video/preview", "blob");
      this.#retried = true;
      this.#video.src = client.address("video/preview");
    } catch ({ message }) {
      if (!client.closed) fill(this.#note, `There is no video. ${message}`);
    }
  }

  layout() {
    const { client, scene } = this.state;
    const subject = scene.video ? scene.subject : null;
    this.element.hidden = !scene.video;
    const url = subject && client.address("video/preview");
    const complete = this.#video.buffered.length && this.#video.buffered.end(0) >= this.#video.duration;
    if (!subject) this.#video.removeAttribute("src");
    else if (url !== this.#video.src && !(subject === this.#subject && complete)) this.#video.src = url;
    if (subject) this.element.style.aspectRatio = clamp(scene.video.width / scene.video.height, 0.5, 2.4);
    this.#subject = subject;
  }

  tick() {
    const video = this.#video;
    if (!this.#subject) return video.pause();
    if (video.readyState < video.HAVE_CURRENT_DATA || video.seeking) return;
    const { player } = this.state;
    const time = Math.min(player.time, video.duration);
    const running = player.playing && !player.waiting && time < video.duration - 0.05;
    const drift = video.currentTime - time;
    if (Math.abs(drift) > (running ? SEEK_BEYOND_SECONDS : 0.002)) video.currentTime = time;
    video.playbackRate = Math.abs(drift) < 0.015 ? 1 : clamp(1 - 3 * drift, 0.7, 1.5);
    if (!running) video.pause();
    else if (video.paused) video.play().catch(() => {}); // refused only when a pause overtakes it
  }
}
