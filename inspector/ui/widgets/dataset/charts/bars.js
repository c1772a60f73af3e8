import { el, fill } from "../../shared/dom.js";
import { count } from "../../shared/format.js";
import { selectedIn, sum } from "./series.js";

/** A column of labels: a bar for each of the commonest. */
export function bars(name, _readout, filter) {
  const element = el("div.body.labels");

  function update({ labels, bars: tallies }, colours) {
    const most = Math.max(...tallies.map(sum));
    const focused = [...element.children].indexOf(element.querySelector(":focus"));
    const bar = (label, at) => {
      const [selected, all] = [selectedIn(tallies[at]), sum(tallies[at])];
      const part = (rows, series) =>
        rows > 0 && el("i", { style: `width: ${(100 * rows) / most}%; background: ${colours[series]}` });
      const title = selected === all ? label : `${label}: ${count(selected)} of ${count(all)}`;
      return el(
        "button",
        { title, "aria-pressed": filter.has(name, label), onclick: (event) => filter.toggle(name, label, event) },
        el("span.clipped", {}, label),
        el("span.track", {}, tallies[at].map(part)),
        el("span.muted", {}, count(selected)),
      );
    };
    fill(element, labels.length ? labels.map(bar) : el("p.plain.muted", {}, "No values"));
    element.children[focused]?.focus();
  }
  return { element, update };
}
