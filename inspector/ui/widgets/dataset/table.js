import { el, fill, ifEnter, mount, on, onKeys, setValue } from "../shared/dom.js";
import { clamp, count } from "../shared/format.js";
import { getJson } from "../shared/server.js";
import { browse } from "./browse.js";
import { MARKS } from "./review.js";

const PAGE_ROWS = 10;

/** The selected rows, a page at a time. Its value is the dataset to browse. It submits to have that opened again. */
export default async function rowsWidget({ element, props, trigger, watch }) {
  const root = await mount(element, new URL("../shared/sidebar.css", import.meta.url));
  const about = el("div.muted");
  const indexing = el("div.muted.hint");
  const body = el("tbody");
  const pager = el("div.pager");
  const button = (text, label, onclick, disabled) =>
    el("button", { onclick, disabled, title: label, "aria-label": label }, text);
  const number = el("input", {
    type: "number",
    min: 0,
    title: "Go to row",
    "aria-label": "Go to row",
    onkeydown: ifEnter(() => number.blur()),
  });
  const step = (by) => browse.inTurn(() => browse.step(by));
  const previous = button("‹", "Previous row", () => step(-1));
  const next = button("›", "Next row", () => step(1));
  const random = button("Random", "Random row", () => {
    const others = browse.selection.count - 1;
    browse.inTurn(() => browse.goTo((browse.position + 1 + Math.floor(Math.random() * others)) % (others + 1)));
  });
  const heading = el(
    "tr",
    {},
    ["Row", "Id", "Length"].map((name) => el("th", {}, name)),
  );
  const caption = el("span.muted");
  const problem = el("p.error", { role: "alert", hidden: true });
  const complain = (message) => (fill(problem, message).hidden = false);
  let page = null;
  let lines = [];
  let marked = null;
  let counted = null; // the URL of the dataset whose count was asked for

  function mark() {
    const { row, position, selection } = browse;
    if (!selection) return;
    if (row !== marked) {
      setValue(number, row);
      problem.hidden = true;
      marked = row;
    }
    previous.disabled = !position;
    next.disabled = (position ?? -1) >= selection.count - 1;
    const wanted = position === null ? (page ?? 0) : Math.floor(position / PAGE_ROWS);
    if (wanted !== page && (row !== null || !selection.count)) turnTo(wanted);
    highlight();
  }

  function highlight() {
    for (const line of body.children) line.ariaCurrent = Number(line.dataset.position) === browse.position;
  }

  async function turnTo(wanted) {
    page = wanted;
    const { dataset, selection } = browse;
    const first = page * PAGE_ROWS;
    const stop = Math.min(first + PAGE_ROWS, selection.count);
    const what = selection.drawnFrom ? `sampled from ${count(selection.drawnFrom)}` : selection.text ? "found" : "rows";
    fill(
      pager,
      button("‹", "Previous page", () => turnTo(page - 1), !first),
      caption,
      button("›", "Next page", () => turnTo(page + 1), stop === selection.count),
    );
    const isWanted = () => page === wanted && selection === browse.selection;
    const answer = await getJson(`${dataset.url}/rows?first=${first}&count=${PAGE_ROWS}`).catch(({ message }) => {
      if (isWanted()) complain(message);
    });
    if (!answer || !isWanted()) return;
    const all = dataset.counting && !selection.text ? "the first" : count(selection.count);
    const range = `${count(first + 1)}–${count(stop)} of ${all} ${what}`;
    fill(caption, stop ? range : "No row fits the filter");
    lines = answer.map((each, at) => ({ ...each, position: first + at }));
    body.inert = false;
    draw();
  }

  function draw() {
    fill(body, lines.map(tableLine));
    highlight();
  }

  on(number, "change", () => {
    const row = number.valueAsNumber;
    const { rows, counting } = browse.dataset;
    if (Number.isInteger(row) && row >= 0 && (row < rows || counting)) browse.inTurn(() => browse.goToRow(row));
    else complain(`There is no such row. Choose from 0 to ${count(rows - 1)}.`);
  });
  onKeys(root, { "[": () => previous.click(), "]": () => next.click(), r: () => random.click() });
  const keys = Object.entries({ "[": "previous", "]": "next", R: "random", "/": "find" });
  const hints = el(
    "p.muted.hint",
    {},
    keys.map(([key, does]) => [el("kbd", {}, key), ` ${does} `]),
  );
  const table = el("table", {}, el("thead", {}, heading), body);
  fill(root, about, indexing, el("div.buttons", {}, previous, number, next, random), problem, table, pager, hints);

  browse.reopen = () => trigger("submit");
  function describe() {
    const preset = browse.dataset?.suggestion;
    root.hidden = !browse.dataset;
    fill(
      about,
      browse.dataset?.about.map((text) => el("div", {}, text)),
      preset && el("button.suggestion", { onclick: () => trigger("select", { preset }) }, `Use the preset ${preset}`),
    );
    heading.firstChild.style.width = `${clamp(String(browse.dataset?.rows).length, 3, 12) + 2}ch`;
    random.disabled = !!browse.dataset?.counting;
  }

  /** The rest of many shards are counted once the first row is chosen. */
  async function countRows() {
    const { dataset, row } = browse;
    if (!dataset?.counting || row === null || counted === dataset.url) return;
    counted = dataset.url;
    const found = await browse.task("count", {}).catch(({ message }) => void complain(message));
    if (!found) return;
    const { rows, amount } = found;
    const said = browse.dataset.about.map((text) => text.replace(browse.dataset.amount, amount));
    Object.assign(browse.dataset, { rows, amount, about: said, counting: false });
    if (!browse.selection.text) browse.selection.count = found.rows;
    describe();
    mark();
    turnTo(page ?? 0);
  }

  browse.on("dataset", describe);
  browse.on("row", countRows);
  browse.on("status", () => {
    indexing.hidden = !browse.status?.indexing.length;
    fill(indexing, browse.status?.indexing.map(progressLine));
  });
  browse.on("selection", () => {
    page = null;
    marked = null;
    body.inert = true; // until its lines are replaced, their positions are those of the last selection
    if (browse.selection?.count === 0) mark();
  });
  browse.on("row", mark);
  browse.on("verdict", () => {
    for (const line of lines) if (line.index === browse.lastVerdict.row) line.verdict = browse.lastVerdict.verdict;
    draw();
  });
  const open = () => props.value?.name !== undefined && browse.open(JSON.parse(JSON.stringify(props.value)));
  watch("value", open);
  open();
}

function progressLine({ doing, done }) {
  const bar = el("progress", { max: 1, "aria-label": doing, ...(done !== null && { value: done }) });
  return el("div.indexing", {}, el("span.clipped", {}, doing), bar);
}

function tableLine({ index, position, id, text, duration, warnings, verdict }) {
  const flag =
    warnings.length > 0 && el("span.flag", { title: warnings.join("\n"), "aria-label": "Has warnings" }, "⚠");
  const mark = verdict && el(`span.mark.${verdict}`, { title: verdict, "aria-label": verdict }, MARKS[verdict]);
  const choose = () => browse.inTurn(() => browse.goTo(position));
  return el(
    "tr",
    { "data-position": position, tabIndex: 0, onclick: choose, onkeydown: ifEnter(choose) },
    el("td.muted", {}, String(index)),
    el(
      "td",
      {},
      el("div.clipped", { title: id ?? "" }, mark, flag, id ?? "no id"),
      el("div.clipped.muted", { title: text }, text),
    ),
    el("td", {}, `${duration.toFixed(1)} s`),
  );
}
