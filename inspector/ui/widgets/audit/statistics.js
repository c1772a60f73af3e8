import { el, fill, ifEnter } from "../shared/dom.js";
import { count, counted, significant } from "../shared/format.js";

const seconds = (value) => `${significant(value, 3)} s`;
const percent = (share) => (share === null ? "–" : `${(share * 100).toFixed(1)}%`);
function hours(value) {
  if (value < 1 / 60) return `${significant(value * 3600, 3)} s`;
  return value < 1 ? `${significant(value * 60, 3)} min` : `${count(Number(value.toFixed(1)))} h`;
}

const FIGURES = [
  ["Rows", (each) => count(each.rows)],
  ["Audio", (each) => hours(each.hours)],
  ["Padding", (each) => percent(each.padding)],
  ["Shortest", (each) => seconds(each.shortest_s)],
  ["Median", (each) => seconds(each.median_s)],
  ["Longest", (each) => seconds(each.longest_s)],
];

export function totals(all) {
  const tiles = FIGURES.map(([name, format]) => el("div", {}, el("b", {}, format(all)), el("span.muted", {}, name)));
  return el("div.totals", {}, tiles);
}

/** Lengths and codebooks, of all the rows or of the dataset that is picked in the table. */
export function statistics({ statistics: all, by_dataset: parts }) {
  const groups = [["All rows", all], ...Object.entries(parts)];
  const plots = el("div.halves");
  const lines = groups.map(([name, each], index) =>
    el(
      "tr",
      { tabIndex: 0, onclick: () => pick(index), onkeydown: ifEnter(() => pick(index)) },
      [name, ...FIGURES.map(([, format]) => format(each))].map((text) => el("td", {}, text)),
    ),
  );

  function pick(index) {
    const [name, each] = groups[index];
    for (const line of lines) line.ariaCurrent = line === lines[index];
    fill(plots, lengths(name, each, all.longest_s), each.codebooks.length > 0 && codebooks(name, each));
  }

  pick(0);
  const headings = ["Dataset", ...FIGURES.map(([name]) => name)].map((name) => el("th", {}, name));
  const table = el("table", {}, el("thead", {}, el("tr", {}, headings)), el("tbody", {}, lines));
  return el("section.card", {}, el("h3", {}, "Statistics"), groups.length > 1 && table, plots);
}

const bar = (share, kind = "") => el(`i${kind}`, { style: `height: ${share ? Math.max(2, share * 100) : 0}%` });
const caption = (title, ...more) => el("figcaption", {}, el("b", {}, title), more);

function lengths(name, { lengths: counts }, longest) {
  const most = Math.max(...counts);
  const step = longest / counts.length;
  const bars = counts.map((rows, at) =>
    el(
      "span",
      { title: `${seconds(at * step)} to ${seconds((at + 1) * step)}: ${counted(rows, "row")}` },
      bar(rows / most),
    ),
  );
  const ticks = [0, longest / 2, longest].map((value) => el("span", {}, seconds(value)));
  const heading = caption(`Lengths: ${name}`, `The tallest bar is ${counted(most, "row")}`);
  return el("figure", {}, heading, el("div.bars", {}, bars), el("div.ticks", {}, ticks));
}

function codebooks(name, { codebooks: columns }) {
  const first = columns.filter(({ semantic }) => semantic).length; // codebooks count from zero, as on the timeline
  const bars = columns.map(({ column, semantic, vocabulary, used, perplexity }) => {
    const whole = vocabulary ?? (used || 1);
    const title =
      `${semantic ? "Semantic" : `Codebook ${column - first}`}: ${count(used)} of ` +
      `${vocabulary ? count(vocabulary) : "unknown"} ids used, perplexity ${significant(perplexity)}`;
    return el("span", { title }, bar(used / whole, ".used"), bar(perplexity / whole));
  });
  const every = Math.ceil(columns.length / 16);
  const tick = ({ column, semantic }) => (semantic ? "sem." : String(column - first));
  const ticks = columns.map((each) => el("span", {}, each.column % every ? "" : tick(each)));
  const heading = caption(`Codebooks: ${name}`, "Ids used (pale) and perplexity (solid), as shares of the vocabulary");
  return el("figure.columns", {}, heading, el("div.bars", {}, bars), el("div.ticks", {}, ticks));
}
