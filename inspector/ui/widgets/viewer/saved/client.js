import { fromBase64 } from "../../shared/bytes.js";
import { el } from "../../shared/dom.js";
import { SceneClient } from "../data/client.js";

/** Stands in for the server: it answers the same paths from what a saved view holds. */
export class SavedClient extends SceneClient {
  hasTiles = false;
  #answers;

  /** `answers` are in base 64. */
  constructor(scene, answers) {
    super("saved");
    this.#answers = answers;
    this.finalState = { scene };
  }

  address(path) {
    return this.keep(`${path} address`, () => URL.createObjectURL(this.#blob(path)));
  }

  async fetch(request) {
    const [path, query] = request.split("?");
    const parameters = new URLSearchParams(query);
    const [, sound, second] = /^(.*)\/seconds\/(\d+)$/.exec(path) ?? [];
    if (sound) return new Response(await this.#second(sound, Number(second), Number(parameters.get("rate"))));
    if (path === "video/pictures") return new Response(await this.#pictures(parameters.getAll("frame")));
    return new Response(this.#blob(path));
  }

  #blob(path) {
    return new Blob([fromBase64(this.#answers[path])]);
  }

  async #second(sound, second, rate) {
    const decode = async () =>
      new OfflineAudioContext(1, 1, rate).decodeAudioData(await this.#blob(`${sound}/flac`).arrayBuffer());
    const [audio, scale] = await Promise.all([this.keep(`${sound} decoded`, decode), this.json(`${sound}/scale`)]);
    const samples = new Float32Array(audio.numberOfChannels * rate);
    for (let channel = 0; channel < audio.numberOfChannels; channel++) {
      samples.set(audio.getChannelData(channel).subarray(second * rate, (second + 1) * rate), channel * rate);
    }
    return samples.map((sample) => sample * scale);
  }

  async #pictures(frames) {
    const sprite = await this.keep("sprite", () => createImageBitmap(this.#blob("video/pictures")));
    const width = sprite.width / (this.#blob("video/times").size / 16); // each picture has two float64 times
    const canvas = el("canvas", { width: width * frames.length, height: sprite.height });
    const context = canvas.getContext("2d");
    for (const [at, frame] of frames.entries()) {
      context.drawImage(sprite, frame * width, 0, width, sprite.height, at * width, 0, width, sprite.height);
    }
    return new Promise((done) => canvas.toBlob(done));
  }
}
