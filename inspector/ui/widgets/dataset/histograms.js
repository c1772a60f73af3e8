import { el, fill } from "../shared/dom.js";
import { count, counted, significant } from "../shared/format.js";
import { browse } from "./browse.js";
import { quoted } from "./terms.js";

const NOT_DRAWN = ["row", "frames"];

/** How each field is spread over the selection. A click on a bar calls `onPick` with the terms that select it. */
export function histograms(onPick) {
  const element = el("div.histograms", { hidden: true });
  let drawn = null;

  async function draw() {
    const { selection, status } = browse;
    const key = JSON.stringify([
      browse.dataset?.url,
      selection?.url,
      status?.columns,
      status?.measured,
      browse.scorings,
    ]);
    if (element.hidden || !selection || key === drawn) return;
    drawn = key;
    const waiting = el("p.muted", {}, status?.columns ? "Counting…" : "The fields are still being indexed.");
    fill(element, waiting);
    for (const name of status?.columns ?? []) {
      if (NOT_DRAWN.includes(name) || (name === "length" && !status.measured)) continue;
      const spread = await browse.task("histogram", { name }).catch(({ message }) => browse.report({ error: message }));
      if (key !== drawn || !spread) return;
      // Nothing is learnt from a field that differs in every row, such as an id.
      if (Math.max(0, ...spread.counts) > (spread.edges || name === "verdict" ? 0 : 1)) {
        waiting.before(chart(name, spread, onPick));
      }
    }
    if (!status?.columns) return;
    if (element.children.length > 1) waiting.remove();
    else fill(waiting, "No field has values to count in these rows.");
  }

  browse.on("selection status scores", draw);
  const setOpen = (open) => {
    element.hidden = !open;
    drawn = null;
    draw();
  };
  return { element, setOpen };
}

function chart(name, { counts, rest, edges, labels }, onPick) {
  const field = quoted(name);
  const most = Math.max(...counts);
  const share = (at) => `--share: ${counts[at] && Math.max(0.02, counts[at] / most)}`;
  const label = (at) =>
    el(
      "button",
      { style: share(at), title: labels[at], onclick: () => onPick(`${field}=${quoted(labels[at])}`) },
      el("span.clipped", {}, labels[at] || "(empty)"),
      el("span.muted", {}, count(counts[at])),
    );
  const bin = (at) => {
    const title = `${edges[at]} to ${edges[at + 1]}: ${counted(counts[at], "row")}`;
    const onclick = () => onPick(`${field}>=${edges[at]} ${field}<${edges[at + 1]}`);
    return el("button", { style: share(at), title, "aria-label": title, disabled: !counts[at], onclick });
  };
  const ends = edges && [edges[0], edges.at(-1)].map((edge) => el("span", {}, significant(edge, 8)));
  const others = rest > 0 && el("span.muted", {}, `${count(rest)} ${edges ? "without" : "other or none"}`);
  return el(
    "section",
    { "aria-label": name },
    el("div.ends", {}, el("h3.clipped", {}, name === "length" ? "length, seconds" : name), others),
    el(edges ? "div.bins" : "div.labels", {}, [...counts.keys()].map(edges ? bin : label)),
    ends && el("div.ends.muted", {}, ends),
  );
}
