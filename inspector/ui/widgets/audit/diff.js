import { el, fill, ifEnter, saveAs } from "../shared/dom.js";
import { count } from "../shared/format.js";
import { readLink, writeLink } from "../shared/links.js";
import { postJson, request } from "../shared/server.js";
import { mountViewer } from "../viewer/viewer.js";
import { cardTask } from "./task-card.js";

const ROWS_SHOWN = 8;

/** Rounded down, so that only full agreement shows as 100%. */
const percent = (share) => (share === null ? "–" : `${Math.floor(share * 1000) / 10}%`);
const asText = (value) => (typeof value === "string" ? value : value === null ? "–" : JSON.stringify(value));
const cells = (tag, texts) => texts.map((text) => el(tag, {}, text));
const table = (headings, rows) =>
  el("table", {}, el("thead", {}, el("tr", {}, cells("th", headings))), el("tbody", {}, rows));

/** Compares the open dataset with another, and plays both versions of the rows that changed most. */
export function diffCard() {
  let open = {};
  let viewer = null; // a promise, once a row has been opened
  let again = null;
  const task = cardTask(compare);
  const outcome = el("div.body");
  const stage = el("div.versions", { hidden: true });
  const names = el("datalist", { id: "datasets" });
  const other = el("input.grows", {
    placeholder: "Another tokenization of the same clips: its name or path",
    "aria-label": "Compare with",
    spellcheck: false,
    onkeydown: ifEnter(compare),
  });
  other.setAttribute("list", names.id);
  const button = el("button", { onclick: compare }, "Compare");
  const element = el(
    "section.card.diff",
    { hidden: true, "aria-label": "Diff" },
    el("div.line", {}, el("h3", {}, "What changed?"), other, names, button),
    task.element,
    outcome,
    stage,
  );

  function clear() {
    task.stop();
    fill(outcome);
    stage.hidden = true;
  }

  /** Takes the dataset that the tab is open on, and compares it with the one in the link. */
  function show(url, { version, hasCodes, others = [] }) {
    const { diff = "" } = readLink();
    const isNew = version !== open.version || diff !== open.diff;
    open = { url, version, diff };
    if (isNew) {
      clear();
      other.value = diff;
      if (diff && hasCodes) compare();
    }
    element.hidden = !hasCodes;
    fill(
      names,
      others.map((value) => el("option", { value })),
    );
  }

  async function compare() {
    clear();
    open.diff = other.value.trim();
    writeLink({ diff: open.diff });
    const state = await task.run(`${open.url}/diff`, { other: other.value });
    if (state) draw(state.result, state.url);
  }

  async function play(taskUrl, { row_a, row_b }, line) {
    again = () => play(taskUrl, { row_a, row_b }, line).catch(task.complain);
    for (const each of line.parentNode.children) each.ariaCurrent = each === line;
    const { url } = await postJson(`${taskUrl}/versions`, { rows: [row_a, row_b] });
    stage.hidden = false;
    viewer ??= mountViewer(stage, () => again());
    await (await viewer).follow(url);
    stage.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  function changedRow(taskUrl, row) {
    const frames = [...new Set([row.frames_a, row.frames_b])].map(count).join(" → ");
    const line = el(
      "tr",
      { onclick: () => play(taskUrl, row, line).catch(task.complain) },
      cells("td", [row.id ?? `Row ${row.row_a}`, frames, percent(row.agreement), el("button", {}, "Open")]),
    );
    return line;
  }

  function draw(result, taskUrl) {
    const download = async () => saveAs(await request(`${taskUrl}/diff.html`), "diff.html");
    const report = el("button.push", { onclick: () => download().catch(task.complain) }, "Download the diff");
    const shares = result.agreement.map((share, at) =>
      el("div", {}, el("span.muted", {}, result.column_names[at]), el("b", {}, percent(share))),
    );
    const rows = result.most_changed.slice(0, ROWS_SHOWN).map((row) => changedRow(taskUrl, row));
    const made = Object.entries(result.made_by).map(([key, both]) =>
      el("tr", {}, cells("td", [key, ...both.map(asText)])),
    );
    fill(
      outcome,
      el("div.line", {}, el("b", {}, result.headline), report),
      el("p.muted", {}, `A is ${result.a}, and B is ${result.b}. Rows are joined by ${result.joined_by}.`),
      result.warnings.map((text) => el("p.warning", {}, text)),
      el("div.totals", { title: "The share of ids that agree" }, shares),
      made.length > 0 &&
        el(
          "details",
          { open: made.length <= ROWS_SHOWN },
          el("summary", {}, "How they were made"),
          table(["Setting", "A", "B"], made),
        ),
      rows.length > 0 && table(["The most changed rows", "Frames", "Ids that agree", ""], rows),
    );
  }

  return { element, show };
}
