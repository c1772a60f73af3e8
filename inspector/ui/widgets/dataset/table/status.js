import { el, fill, setText } from "../../shared/dom.js";
import { count, counted } from "../../shared/format.js";
import { browse } from "../browse.js";

const LIST_KEYS = { "[ ]": "row", W: "table", "/": "find" };
const WIDE_KEYS = {
  "↑ ↓": "row",
  Space: "play",
  X: "switch A/B",
  Enter: "open",
  W: "row view",
  R: "random",
  "/": "find",
};

/** What the dataset is, and a preset that would fit it. */
export function about(onPreset) {
  const element = el("div.about.muted.list-only");
  browse.on("dataset count", () => {
    const preset = browse.dataset?.suggestion;
    fill(
      element,
      browse.dataset?.about.map((text) => el("div.clipped", { title: text }, text)),
      preset && el("button.suggestion", { onclick: () => onPreset(preset) }, `Use the preset ${preset}`),
    );
  });
  return element;
}

/** The line under the table: how many rows it has, what is being indexed, and the keys. */
export function footer() {
  const caption = el("span.caption.muted");
  const warning = el("span.clipped.unsure.wide-only"); // in the row view, the viewer shows these
  const indexing = el("span", { style: "display: contents" });
  browse.on("status", () => {
    const warnings = browse.status?.warnings ?? [];
    fill(warning, warnings.length > 0 && `⚠ ${warnings.join(" ")}`).title = warnings.join("\n");
    fill(indexing, browse.status?.indexing.slice(0, 1).map(progress));
  });
  const keys = [hints("list-only", LIST_KEYS), hints("wide-only", WIDE_KEYS)];
  const showCount = () => browse.selection && setText(caption, amount(browse.dataset, browse.selection));
  return { element: el("div.footer", {}, caption, warning, indexing, keys), showCount };
}

function amount(dataset, { count: rows, drawnFrom, query, text }) {
  if (drawnFrom) return `${count(rows)} sampled from ${count(drawnFrom)}`;
  if (query.conditions?.length) return `${count(rows)} found`;
  return dataset.counting && !text ? `The first ${counted(rows, "row")}` : counted(rows, "row");
}

function progress({ doing, done }) {
  const bar = el("progress", { max: 1, "aria-label": doing, ...(done !== null && { value: done }) });
  return el("span.indexing.muted", { title: doing }, el("span.clipped", {}, doing), bar);
}

function hints(kind, keys) {
  const each = Object.entries(keys).map(([key, does]) => [el("kbd", {}, key), ` ${does} `]);
  return el(`span.hints.clipped.muted.${kind}`, {}, each);
}
