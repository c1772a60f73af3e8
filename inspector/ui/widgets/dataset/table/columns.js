import { el } from "../../shared/dom.js";
import { clamp, significant } from "../../shared/format.js";
import { clipped } from "../paths.js";
import { MARKS } from "../review.js";

// A column is {name, title, group, sort, width, numeric, cell, tip}. `sort` is its name in a filter, if it has one.
// `cell(line)` gives what to draw, and `tip(line)` its text in full.

const CHARACTER = 7; // pixels, about
const PADDING = 30; // in a header, with its arrow

const widthOf = (title, characters = 0) => clamp(Math.max(title.length, characters) * CHARACTER + PADDING, 64, 280);

function textColumn(name, group, text, more) {
  const cell = (line) => text(line) && clipped(text(line));
  return { name, title: name, group, sort: name, width: widthOf(name), cell, tip: text, ...more };
}

const verdictMark = ({ said }) =>
  said?.verdict &&
  el(`span.mark.${said.verdict}`, { title: said.verdict, "aria-label": said.verdict }, MARKS[said.verdict]);

function flags({ warnings, missing }) {
  return [
    missing && el("span.pill.error-pill", { title: missing }, "no source"),
    warnings.length > 0 && el("span.flag", { title: warnings.join("\n"), "aria-label": "Has warnings" }, "⚠"),
  ];
}

const pill = (kind, severity) => severity && el(`span.pill.${severity}-pill`, {}, kind);

const rowColumn = (rows) => ({
  name: "row",
  title: "row",
  sort: "row",
  numeric: true,
  width: Math.max(44, String(rows).length * 7.7 + 14),
  cell: ({ index }) => el("span.muted", {}, String(index)),
});

const LENGTH = {
  name: "length",
  title: "length",
  group: "Inspector",
  sort: "length",
  numeric: true,
  width: 80,
  cell: ({ duration }) => `${duration.toFixed(1)} s`,
};

/** The sidebar's list has room for only these. Its id takes the width that is left. */
export function listColumns(rows, described) {
  const cell = (line) => [
    el("div.cut", { title: line.id ?? "" }, verdictMark(line), flags(line), clipped(line.id ?? "no id")),
    el("div.cut.muted.second", { title: line.text }, line.text && clipped(line.text)),
  ];
  return [rowColumn(rows), { name: "id", title: "id", sort: described.id, cell }, LENGTH];
}

/** Every column of the wide view. `described` has those that are particular to the dataset, from the server. */
export function wideColumns(rows, described, buttons) {
  const own = (kind) => described.columns.filter((each) => each.kind === kind);
  const fields = own("field").map(({ name, key, numeric, characters }) =>
    textColumn(name, "Fields", ({ fields }) => (Object.hasOwn(fields, key) ? fields[key] : ""), {
      numeric,
      width: widthOf(name, characters),
    }),
  );
  const scores = own("score").map(({ name, key }) =>
    textColumn(name, "Scores", ({ scores }) => score(scores[key]), { numeric: true }),
  );
  const findings = own("finding").map(({ name, key, about }) => ({
    ...textColumn(name, "Audit", (line) => line.findings[key] && about),
    cell: (line) => pill(line.findings[key], line.findings[key]),
  }));
  const anyFinding = {
    ...textColumn("finding", "Audit", (line) => Object.keys(line.findings).join(", "), { width: 160 }),
    cell: (line) => Object.entries(line.findings).map(([kind, severity]) => pill(kind, severity)),
  };
  const said = (name, more) => textColumn(name, "Review", (line) => line.said?.[name] ?? "", more);
  const verdict = said("verdict", {
    width: 84,
    cell: (line) => line.said?.verdict && [verdictMark(line), el(`span.${line.said.verdict}`, {}, line.said.verdict)],
  });
  const problems = {
    name: "warnings",
    title: "warnings",
    group: "Inspector",
    width: 96,
    cell: flags,
    tip: ({ missing, warnings }) => [missing, ...warnings].filter(Boolean).join("\n"),
  };
  // A field may have the name of one of ours, and then a filter means the field.
  const unlessTaken = (column) =>
    fields.some(({ name }) => name.toLowerCase() === column.name)
      ? { ...column, name: `inspector.${column.name}`, sort: null }
      : column;
  const isId = ({ name }) => name === described.id;
  return [
    rowColumn(rows),
    buttons,
    ...fields.filter(isId),
    verdict,
    unlessTaken(problems),
    ...(findings.length ? [unlessTaken(anyFinding)] : []),
    LENGTH,
    ...scores,
    ...fields.filter((field) => !isId(field)),
    said("tag", { width: 110 }),
    unlessTaken(said("note", { width: 200, sort: null })),
    said("reviewer"),
    ...findings,
  ];
}

function score(value) {
  return typeof value === "number" ? significant(value, Math.abs(value) < 1000 ? 3 : 6) : "";
}
