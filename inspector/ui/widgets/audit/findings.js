import { el } from "../shared/dom.js";
import { count } from "../shared/format.js";
import { openLink } from "../shared/links.js";
import { rangeFilter } from "../shared/row-filter.js";

const SPANS_SHOWN = 4;

/** One card for each finding. A click opens its rows in the Dataset tab. */
export function findings(result, link) {
  const cards = result.findings.map((finding) => card(finding, result.rows, link));
  return cards.length > 0 && el("div.findings", {}, cards);
}

function card(finding, rows, link) {
  const spans = finding.rows.filter(([first]) => first < rows); // a partial last row cannot be opened
  const example = finding.examples.find(({ row }) => spans.some(([first, last]) => first <= row && row <= last));
  const filter = rangeFilter(spans);
  const open = () =>
    openLink({ tab: "dataset", ...link, filter, row: example?.row ?? spans[0][0], t: example?.at ?? 0 });
  const which = finding.count > 1 ? `${count(finding.count)} rows` : "the row";
  const label = `Open ${finding.more ? "the first rows" : which} ›`;
  const heading = el(
    "div.line",
    {},
    el("span.severity", {}, finding.severity),
    el("h3", {}, finding.title),
    el("code.muted", {}, finding.kind),
  );
  const where = finding.rows.length > 0 && [
    el(
      "div.line",
      {},
      el("span.muted.clipped", {}, spansText(finding)),
      spans.length > 0 && el("button.push", {}, label),
    ),
    strip(finding.places),
  ];
  const onclick = () => spans.length && getSelection().type !== "Range" && open();
  return el(
    `article.finding.is-${finding.severity}${spans.length ? ".opens" : ""}`,
    { onclick, "data-kind": finding.kind },
    el("div", {}, heading, el("p", {}, finding.message)),
    el("div.where", {}, where),
  );
}

function spansText({ rows, count: total }) {
  const shown = rows.slice(0, SPANS_SHOWN).map((span) => [...new Set(span)].map(count).join("–"));
  return `Row${total > 1 ? "s" : ""} ${shown.join(", ")}${rows.length > SPANS_SHOWN ? ", …" : ""}`;
}

/** The whole store from left to right, with the finding's rows marked. */
function strip(places) {
  const marks = places.map(([start, end]) =>
    el("i", { style: `left: ${start * 100}%; width: ${(end - start) * 100}%` }),
  );
  return el("div.strip", { title: "Where these rows lie in the store" }, marks);
}

/** What could not be checked stands apart from what passed. */
export function checks({ gaps, checks_passed: passed, warnings, scope }) {
  const entry = (heading, ...texts) => el("div", {}, el("dt", {}, heading), el("dd", {}, texts));
  const chips = passed.map((check) => el("span.passed", {}, `✓ ${check}`));
  const noted = warnings.map((text) => el("p", {}, text));
  return el(
    "section.card",
    {},
    el("h3", {}, "Checks"),
    el(
      "dl",
      {},
      gaps.map(([heading, reason]) => entry(heading, reason)),
      chips.length > 0 && entry(`Passed, on ${scope}`, el("div.line", {}, chips)),
      noted.length > 0 && entry("Noted on opening", noted),
    ),
  );
}
