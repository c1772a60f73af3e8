import { el, fill } from "../../shared/dom.js";
import { browse } from "../browse.js";
import { isBound, termsOf, textOf } from "../terms.js";
import { groupBy } from "./series.js";
import { view } from "./view.js";

const HINT = "Drag over a chart, or click a bar or a word, to filter.";
const SIGNS = {
  "=": "is",
  "!=": "is not",
  "<=": "≤",
  ">=": "≥",
  "~": "contains",
  "!~": "lacks",
  "~~": "contains exactly",
  "!~~": "lacks exactly",
  "~=": "has the word",
  "!~=": "lacks the word",
};

/** The filter as chips. One that is switched off leaves the filter's text, and waits in the page's link. */
export function filterChips(apply) {
  const element = el("div.chips", { role: "group", "aria-label": "Terms in use" });
  let order = []; // of the keys, so that a chip stays where it is when it is switched

  const active = () => chipsOf(browse.selection?.text ?? "");
  const without = (chips, key) => textOf(chips.flatMap((chip) => (chip.key === key ? [] : chip.terms)));
  const inactive = () => chipsOf(view.off).filter(({ key }) => !active().some((chip) => chip.key === key));

  function switchOn({ terms }) {
    apply((text) => `${text} ${textOf(terms)}`.trim());
  }

  function switchOff({ key, terms }) {
    view.take({ off: `${without(chipsOf(view.off), key)} ${textOf(terms)}`.trim() });
    apply((text) => without(chipsOf(text), key));
  }

  function remove({ key }, isOn) {
    if (!isOn) return view.change({ off: without(inactive(), key) }, { step: true });
    view.take({ off: without(inactive()) });
    apply((text) => without(chipsOf(text), key));
  }

  /** Called once a filter is in the link, so that both are one step for Back. A chip that is on again stops waiting. */
  function settle() {
    view.change({ off: without(inactive()) });
  }

  function chipElement(chip, isOn) {
    const words = inWords(chip.terms);
    const onclick = (event) => {
      event.preventDefault(); // the box follows the filter, once the server has applied it
      (isOn ? switchOff : switchOn)(chip);
    };
    const box = el("input", { type: "checkbox", checked: isOn, "data-key": chip.key, onclick });
    return el(
      isOn ? "span.chip" : "span.chip.off",
      {},
      el("label", { title: textOf(chip.terms) }, box, el("span.clipped", {}, words)),
      el("button", { "aria-label": `Remove ${words}`, title: "Remove", onclick: () => remove(chip, isOn) }, "×"),
    );
  }

  function draw() {
    const [on, off] = [active(), inactive()];
    const all = new Map([...on, ...off].map((chip) => [chip.key, chip]));
    order = [...new Set([...order, ...all.keys()])].filter((key) => all.has(key));
    const focused = element.querySelector("input:focus")?.dataset.key;
    const chips = order.map((key) => all.get(key));
    // The hint keeps the line open, so that the first chip does not move the charts.
    const hint = (view.charts || view.overview) && el("p.hint.muted.clipped", {}, HINT);
    fill(element, chips.length ? chips.map((chip) => chipElement(chip, on.includes(chip))) : hint);
    element.hidden = !element.hasChildNodes();
    [...element.querySelectorAll("input")].find((box) => box.dataset.key === focused)?.focus();
  }

  view.on("off charts overview", draw);
  browse.on("selection", draw);
  return { element, settle };
}

/** Terms that belong together share a chip: the bounds on one field, and the settings of a sample. */
function chipsOf(text) {
  const keyOf = (term) => {
    if (term.setting) return term.setting === "sort" ? "sort:" : "sample:";
    return isBound(term) ? `<${term.field.toLowerCase()}>` : term.text;
  };
  return [...groupBy(termsOf(text), keyOf)].map(([key, terms]) => ({ key, terms }));
}

function inWords(terms) {
  const [{ field, setting, values }] = terms;
  if (setting) {
    const { sort, sample, by } = Object.fromEntries(terms.map((term) => [term.setting, term.values[0]]));
    if (sort === undefined) return `sample of ${sample}${by ? `, evenly by ${by}` : ""}`;
    return sort.startsWith("-") ? `sorted by ${sort.slice(1)} ↓` : `sorted by ${sort} ↑`;
  }
  if (field === undefined) return `“${values[0]}”`;
  const test = (term) =>
    `${SIGNS[term.operator] ?? term.operator} ${term.values.map((it) => it || "empty").join(", ")}`;
  const [low, high] = [">", "<"].map((sign) => terms.find((term) => term.operator.startsWith(sign)));
  if (terms.length !== 2 || !low || !high) return `${field} ${terms.map(test).join(", ")}`;
  return `${low.values[0]} ${low.operator === ">" ? "<" : "≤"} ${field} ${test(high)}`;
}
