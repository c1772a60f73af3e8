import { el, fill, ifEnter, select } from "../../shared/dom.js";
import { count, counted, range, significant } from "../../shared/format.js";
import { framesIn } from "../data/axes.js";
import { dotted, percent, tagged } from "../parts.js";
import { cellsIn, labelOf, strideOf } from "../timeline/tokens.js";
import { TrackPanel } from "./track-panel.js";

const SHOWN_CHARACTERS = 6000;
const MOST_BINS = 64;

/** Statistics for each codebook, the histogram of one, and the sequence as text. */
export class TokenPanel extends TrackPanel {
  #refreshText = () => {};

  constructor(state) {
    super(state, "Tokens");
  }

  /** The text follows the selection. */
  refresh() {
    this.#refreshText();
  }

  content(track, { bitrate, columns }) {
    const forms = [];
    if (track.labels) forms.push(["words", "labels, repeats merged"], ["labels", "labels"]);
    if (track.columns > 1) forms.push(["one", "ids of this codebook"], ["all", "ids, a line for each codebook"]);
    else forms.push(["one", "ids"]);
    this.state.shown[track.key] ??= {};
    const shown = this.state.shown[track.key];
    if (!forms.some(([form]) => form === shown.form)) shown.form = forms[0][0];
    const text = () => sequence(track, shown.column, shown.form, this.state.selection);
    const box = el("textarea", { readOnly: true, rows: 4, "aria-label": "Token sequence" });
    const copy = el("button.push", { onclick: () => copyText(text(), box, copy) });
    const histogram = el("figure.histogram");
    const rows = columns.map((stats, index) => statsRow(stats, index, () => choose(index)));

    this.#refreshText = () => {
      const whole = text();
      box.value = whole.length > SHOWN_CHARACTERS ? `${whole.slice(0, SHOWN_CHARACTERS)} … (Copy takes it all)` : whole;
      fill(copy, this.state.selection ? "Copy selection" : "Copy");
    };
    const choose = (index) => {
      shown.column = index;
      for (const [at, row] of rows.entries()) row.ariaCurrent = at === index && rows.length > 1;
      fill(histogram, histogramOf(track, index));
      this.#refreshText();
    };
    choose(shown.column < track.columns ? shown.column : 0);

    const bits =
      bitrate === null ? "bitrate unknown, as the vocabulary is" : `${significant(bitrate / 1000, 3)} kbit/s`;
    const size = dotted(counted(track.frames, "frame"), counted(track.columns, "codebook"));
    const rates = new Set(columns.map((_, index) => significant(track.rate / strideOf(track, index))));
    const headings = tagged("th", ["Codebook", "Ids used", "Entropy", "Mean run", "Longest run"]);
    const formMenu = select("As text", forms, shown.form, (chosen) => {
      shown.form = chosen;
      this.#refreshText();
    });
    const table = el("table", {}, el("thead", {}, el("tr", {}, headings)), el("tbody", {}, rows));
    const sequencePart = el("div.body", {}, el("div.line", {}, formMenu, copy), box, histogram);
    return [
      el("p", {}, dotted(`${[...rates].join(" + ")} Hz`, size, bits)),
      el("div.halves", {}, sequencePart, el("div.scrolls", {}, table)),
    ];
  }
}

function statsRow(stats, index, choose) {
  const used = count(stats.ids_used) + (stats.vocabulary ? ` of ${count(stats.vocabulary)}` : "");
  const entropy = `${stats.entropy_bits.toFixed(2)} bits`;
  const cells = [String(index), used, entropy, stats.mean_run.toFixed(2), count(stats.longest_run)];
  return el("tr", { tabIndex: 0, onclick: choose, onkeydown: ifEnter(choose) }, tagged("td", cells));
}

function idsOf(track, column, selection = null) {
  const frames = selection ? framesIn(track.axis, ...selection) : [0, track.frames];
  return cellsIn(track, column, ...frames).map(({ from }) => track.values[from * track.columns + column]);
}

function sequence(track, column, form, selection) {
  const line = (each) => idsOf(track, each, selection).join(" ");
  if (form === "all") return range(0, track.columns).map(line).join("\n");
  if (form === "one") return line(column);
  const ids = idsOf(track, column, selection);
  if (form === "labels") return ids.map((id) => labelOf(track, id)).join(" ");
  const withoutRepeats = ids.filter((id, at) => id !== ids[at - 1]);
  const labels = withoutRepeats.map((id) => track.labels[id] ?? `<${id}>`);
  return labels.join("").trim();
}

async function copyText(text, box, button) {
  try {
    await navigator.clipboard.writeText(text);
    fill(button, "Copied");
  } catch {
    // A page on plain HTTP has no clipboard API, and a notebook's frame may be refused it.
    Object.assign(box, { value: text }).select();
    fill(button, document.execCommand("copy") ? "Copied" : "Press Ctrl+C");
  }
}

function histogramOf(track, column) {
  const ids = idsOf(track, column);
  const size = track.vocabulary[column] ?? ids.reduce((most, id) => Math.max(most, id), 0) + 1;
  const idsPerBin = Math.ceil(size / MOST_BINS);
  const bins = new Uint32Array(Math.ceil(size / idsPerBin));
  for (const id of ids) bins[Math.floor(id / idsPerBin)]++;
  const tallest = Math.max(...bins);
  const bars = [...bins].map((frames, bin) => {
    const first = bin * idsPerBin;
    const which = idsPerBin > 1 ? `ids ${first}–${Math.min(first + idsPerBin, size) - 1}` : labelOf(track, first);
    const height = frames ? `max(1px, ${percent(frames / tallest)})` : 0;
    return el("span", { title: `${which}: ${counted(frames, "frame")}` }, el("i", { style: `height: ${height}` }));
  });
  let about = "Use of ids";
  if (track.columns > 1) about += ` in codebook ${column}`;
  if (idsPerBin > 1) about += `, ${idsPerBin} to a bar`;
  const caption = tagged("span", ["0", about, count(size - 1)]);
  return [el("div.bars", { role: "img", "aria-label": "Histogram of ids" }, bars), el("figcaption", {}, caption)];
}
