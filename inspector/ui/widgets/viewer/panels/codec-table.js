import { el, fill } from "../../shared/dom.js";
import { signed, significant } from "../../shared/format.js";
import { tagged } from "../parts.js";

const kilobits = ({ bitrate }) => (bitrate ? `${significant(bitrate / 1000, 3)} kbit/s` : "continuous");

function codebooksUsed({ codebooks }, { columns }) {
  if (codebooks === null) return null;
  return codebooks < columns ? el("b.unsure", {}, `first ${codebooks} of ${columns}`) : `all ${columns}`;
}

// Each has a heading, a tooltip, and a function that writes its cell.
const COLUMNS = [
  ["Codebooks", "How many are decoded, and measured", codebooksUsed],
  ["Token rate", "Frames a second", ({ rate }) => `${significant(rate)} Hz`],
  ["Bitrate", "With no entropy coding", kilobits],
  ["Mel distance ↓", "Mean absolute difference", ({ mel_distance_db: db }) => db !== null && `${db.toFixed(2)} dB`],
  ["SI-SDR ↑", "With the delay taken out", ({ si_sdr_db: db }) => db !== null && `${signed(db, 1)} dB`],
  ["STOI ↑", "Intelligibility; for speech only", ({ stoi }) => stoi?.toFixed(3)],
  ["Measured on", "The start of the clip, in mono", ({ seconds }) => `${seconds.toFixed(1)} s`],
];

/** Several codecs side by side. A click on one plays it. */
export class CodecTable {
  #rows = new Map(); // by sound
  #body = el("tbody");
  #table = el("table.codecs", { "aria-label": "Codecs" });
  element = el("div.scrolls", { hidden: true }, this.#table);

  constructor(state) {
    this.state = state;
    const headings = COLUMNS.map(([name, title]) => el("th", { title }, name));
    fill(this.#table, el("thead", {}, el("tr", {}, el("th", {}, "Codec"), headings)), this.#body);
  }

  layout() {
    const { sounds, source, edited, client } = this.state;
    const decoded = source ? sounds.filter((sound) => sound !== source && sound !== edited) : [];
    this.element.hidden = decoded.length < 2;
    this.#rows = new Map(this.element.hidden ? [] : decoded.map((sound) => [sound, this.#row(sound)]));
    fill(this.#body, [...this.#rows.values()]);
    if (this.#rows.size) client.attempt(this.#measure(client, this.#rows));
  }

  refresh() {
    for (const [sound, row] of this.#rows) row.ariaCurrent = sound === this.state.heard;
  }

  #row(sound) {
    const cells = [sound.about.codec.name, "measuring…", ...COLUMNS.slice(1).map(() => "")];
    return el("tr", { onclick: () => this.state.hear(sound) }, tagged("td", cells));
  }

  /** Measures one codec at a time, as each has to be decoded first. */
  async #measure(client, rows) {
    await client.ready();
    for (const [{ name, about }, row] of rows) {
      if (rows !== this.#rows) return;
      const measured = await client.attempt(client.jsonOnce(`sounds/${name}/quality`));
      for (const [at, [, , format]] of COLUMNS.entries())
        fill(row.cells[at + 1], (measured && format(measured, about.codec)) || "–");
    }
  }
}
