import { framesIn } from "../viewer/data/axes.js";

const AHEAD_SECONDS = 30;

/**
 * Has the server decode what is on screen, one tile at a time from the playhead on, so that a seek never waits
 * behind a queue. Levels and delay are measured again as more is decoded.
 */
export class Decoding {
  #running = false;
  #measuredTiles = -1;

  /** `pictures` belong to the decoded sound on show. `focus()` gives the view and the playhead, or null if hidden. */
  constructor(client, sounds, pictures, axis, focus, onMeasured) {
    Object.assign(this, { client, sounds, pictures, axis, focus, onMeasured });
  }

  stop() {
    this.focus = () => null;
  }

  resume() {
    if (this.#running) return;
    this.#running = true; // it stays true after a failure, since another try would fail too
    this.client.attempt(this.#run().then(() => (this.#running = false)));
  }

  async #run() {
    if (this.#measuredTiles < 0 || !this.client.hasTiles) await this.client.ready();
    for (let focus = this.focus(); focus; focus = this.focus()) {
      const tile = this.#nextTile(focus);
      if (tile !== null) await Promise.all(this.pictures.map((picture) => picture.loadTile(tile)));
      const known = this.pictures[0].known.reduce((sum, each) => sum + each, 0);
      // Measure each time the decoded part has tripled, and once more at the end.
      const due = tile === null ? known > this.#measuredTiles : known > 3 * this.#measuredTiles;
      if (due) await this.#measure(known, focus.playhead);
      else if (tile === null) return;
    }
  }

  #nextTile({ start, end, playhead }) {
    const { tileFrames } = this.pictures[0];
    const ahead = [playhead, playhead + AHEAD_SECONDS];
    const restOfView = [Math.max(start, playhead), end];
    const view = [start, end];
    const spans = playhead >= start && playhead <= end ? [ahead, restOfView, view] : [restOfView, view, ahead];
    for (const [from, to] of spans) {
      const [first, stop] = framesIn(this.axis, from, to);
      for (let tile = Math.floor(first / tileFrames); tile * tileFrames < stop && from < to; tile++) {
        if (this.pictures.some((picture) => picture.known[tile] === 0)) return tile;
      }
    }
    return null;
  }

  async #measure(tiles, playhead) {
    this.#measuredTiles = tiles;
    const names = this.sounds.map((sound) => sound.name).join();
    this.client.comparison = await this.client.json(`comparison?sounds=${names}&playhead=${playhead}`);
    this.onMeasured();
  }
}
