import { el, fill, ifEnter } from "../shared/dom.js";
import { count, counted } from "../shared/format.js";
import { readLink, writeLink } from "../shared/links.js";
import { cardTask } from "./task-card.js";

const NOT_FINDINGS = ["bad", "where"]; // reasons that --keep does not take
const PARTIAL = "This audit read only some of the rows, so the preview scans them all first.";

export function cleanChoices() {
  const link = readLink();
  return { where: link["clean.where"] ?? "", keep: link["clean.keep"]?.split(",") ?? [] };
}

/** What `inspector clean` would drop, and the command that does it. */
export function cleanCard(url, isWhole) {
  const chosen = cleanChoices();
  const keep = new Set(chosen.keep);
  const task = cardTask(preview);
  const outcome = el("div.body", {}, !isWhole && el("p.muted", {}, PARTIAL));
  const filter = el("input.grows", {
    value: chosen.where,
    placeholder: "Keep only rows that fit a filter, such as duration>2",
    "aria-label": "Rows to keep",
    spellcheck: false,
    onkeydown: ifEnter(preview),
  });

  async function preview() {
    writeLink({ "clean.where": filter.value, "clean.keep": [...keep].join() });
    const state = await task.run(`${url}/clean`, { where: filter.value, keep: [...keep] });
    outcome.classList.toggle("outdated", !state);
    if (state) draw(state.result);
  }

  function reason([kind, title, rows]) {
    function toggle({ target }) {
      if (target.checked) keep.delete(kind);
      else keep.add(kind);
      preview();
    }
    const isFixed = NOT_FINDINGS.includes(kind);
    const box = el("input", { type: "checkbox", checked: !keep.has(kind), disabled: isFixed, onchange: toggle });
    return el("label", {}, box, title, el("b", {}, keep.has(kind) ? "kept" : count(rows)));
  }

  function draw({ rows, kept, pairedAnew, dropped, warnings, command }) {
    const moved = pairedAnew ? `, and pair ${count(pairedAnew)} of them with their true records` : "";
    fill(
      outcome,
      el(
        "p",
        {},
        `It would keep ${count(kept)} of ${counted(rows, "row")}${moved}.`,
        dropped.length > 0 && " It drops:",
      ),
      dropped.length > 0 && el("div.line.reasons", {}, dropped.map(reason)),
      warnings.map((text) => el("p.muted", {}, text)),
      el("code.command", {}, command),
    );
  }

  if (isWhole) preview();
  return el(
    "section.card",
    { "aria-label": "Clean" },
    el("div.line", {}, el("h3", {}, "Write a clean store"), filter, el("button", { onclick: preview }, "Preview")),
    task.element,
    outcome,
  );
}
