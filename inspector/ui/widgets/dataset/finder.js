import { el, fill, hasFocus, on, onKeys, select, setValue } from "../shared/dom.js";
import { address } from "../shared/server.js";
import { browse } from "./browse.js";
import { chartsPanel } from "./charts/charts.js";
import { filterChips } from "./charts/chips.js";
import { overviewPanel } from "./charts/overview.js";
import { scoreForm } from "./scores.js";
import { withSettings } from "./terms.js";

const HINT = "Search ids and text, or filter: dataset=music duration>30 verdict=none";
const EXPORTS = [
  ["Rows that the filter picks", { jsonl: "rows.jsonl", csv: "rows.csv" }],
  ["Their ids, but for the bad ones", { "keep-list": "keep.txt" }],
  ["The same, less the audit’s errors", { "clean list": "keep-clean.txt" }],
  ["All verdicts", { jsonl: "verdicts.jsonl", csv: "verdicts.csv" }],
  ["The layout, to put beside the store", { "layout file": "layout.json" }],
];

/** The filter, the menus and charts that write into it, and the exports. */
export function finder(root) {
  const box = el("input.filter", { type: "search", placeholder: HINT, "aria-label": "Filter", spellcheck: false });
  let asked = null; // the filter that the server is working on

  async function apply(text) {
    box.value = asked = text;
    await new Promise((done) => browse.inTurn(() => browse.find(text).then(done)));
    if (asked !== text) return;
    asked = null;
    chips.settle();
  }

  // `change` takes the filter's text and gives a new one. A second drag may come before the first is answered.
  const edit = (change) => apply(change(asked ?? browse.selection.text));
  const chips = filterChips(edit);
  const panels = [chartsPanel(edit), overviewPanel(edit)];
  on(box, "keydown", ({ key, isComposing }) => {
    if (isComposing) return;
    if (key === "Enter") apply(box.value);
    if (key === "Enter" || key === "Escape") box.blur();
  });
  on(box, "search", () => {
    if (!box.value) apply(""); // the cross that clears the box
  });
  onKeys(root, { "/": () => box.select() });
  const none = el("p.warning", {}, "No row fits this filter. Change or clear it. The last row is still shown below.");
  browse.on("selection", () => {
    setValue(box, browse.selection?.text ?? "");
    none.hidden = browse.selection?.count !== 0;
  });

  const change = (settings) => apply(withSettings(box.value, settings));
  const menus = [menu("Sort", () => sortForm(change)), menu("Sample", () => sampleForm(change))];
  const results = [menu("Score", scoreForm), menu("Export", exportForm)];
  const styles = el("link", { rel: "stylesheet", href: new URL("charts/finder.css", import.meta.url) });
  const toggles = panels.map((panel) => panel.toggle);
  const shown = panels.map((panel) => panel.element);
  const controls = el("div.line.finder", {}, box, menus, toggles, results);
  const [progress, problem] = work();
  // What comes and goes after a drag lies below the charts, so that they do not move under the pointer.
  return [styles, controls, chips.element, problem, el("div.panels", {}, shown), progress, none];
}

/** A menu that closes once a button in it is pressed. */
function menu(name, content) {
  const close = () => details.removeAttribute("open");
  const body = el("div", { onclick: ({ target }) => target.closest("button") && close() });
  const details = el("details.menu", {}, el("summary", { onclick: () => fill(body, content()) }, name), body);
  // The fields may become known while the menu is open. What has been typed in it stays, and so does the focus.
  function showForm() {
    const box = body.querySelector("input");
    const typing = box && hasFocus(box);
    const newBox = fill(body, content()).querySelector("input");
    if (typing) newBox.focus();
    if (box) newBox.value = box.value;
  }
  browse.on("columns", () => details.open && showForm());
  return details;
}

const columns = () => (browse.status?.columns ?? ["length", "row", "verdict"]).map((name) => [name, name]);

function sortForm(change) {
  let field = browse.selection.query.sort ?? "length";
  const button = (text, sort) => el("button", { onclick: () => change({ sort: sort() }) }, text);
  return [
    select("By", columns(), field, (name) => (field = name)),
    el(
      "div.line",
      {},
      button("Ascending", () => field),
      button("Descending", () => `-${field}`),
      button("Unsorted", () => null),
    ),
  ];
}

function sampleForm(change) {
  const { sample, by } = browse.selection.query;
  const size = el("input", { type: "number", min: 1, value: sample ?? 100, "aria-label": "Sample size" });
  const fields = columns().filter(([name]) => !["length", "frames", "row"].includes(name));
  let group = by ?? null;
  const draw = () => change({ sample: size.value, by: group, seed: Math.floor(Math.random() * 1e4), sort: null });
  return [
    el("label", {}, size, el("span.muted", {}, "random rows")),
    select("Evenly by", [[null, "nothing"], ...fields], group, (name) => (group = name)),
    el(
      "div.line",
      {},
      el("button", { onclick: draw }, "Draw"),
      sample && el("button", { onclick: () => change({ sample: null, by: null, seed: null }) }, "All rows"),
    ),
  ];
}

function exportForm() {
  async function save(kind) {
    const made = await browse.watched("export", { kind });
    if (made) el("a", { href: address(`${made.url}/file`), download: made.name }).click();
  }
  const button = ([text, kind]) => el("button", { onclick: () => save(kind), "aria-label": kind }, text);
  return EXPORTS.map(([title, kinds]) => [el("h3", {}, title), el("div.line", {}, Object.entries(kinds).map(button))]);
}

/** The progress of a search or an export, or why it failed. */
function work() {
  const doing = el("span.clipped");
  const bar = el("progress", { max: 1, "aria-label": "Progress" });
  const cancel = el("button", { onclick: () => browse.cancel() }, "Cancel");
  const progress = el("div.progress", { role: "status" }, doing, bar, cancel);
  const problem = el("p.error", { role: "alert" });
  browse.on("work", () => {
    const { kind, error, done } = browse.work ?? {};
    progress.hidden = !kind;
    problem.hidden = !error;
    fill(doing, browse.work?.doing);
    fill(problem, error);
    if (typeof done === "number") bar.value = done;
    else bar.removeAttribute("value");
  });
  return [progress, problem];
}
