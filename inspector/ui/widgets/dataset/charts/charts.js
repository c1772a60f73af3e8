import { el, fill, select } from "../../shared/dom.js";
import { count, counted } from "../../shared/format.js";
import { browse } from "../browse.js";
import { listed, quoted } from "../terms.js";
import { Axis, unitOf } from "./axis.js";
import { bars } from "./bars.js";
import { histogram } from "./histogram.js";
import { panel } from "./panel.js";
import { picking } from "./picking.js";
import { scatter } from "./scatter.js";
import { coloursOf, selectedIn, sum } from "./series.js";
import { view } from "./view.js";

/** How each column is spread over the selection. Picking a part of a chart changes the filter, through `apply`. */
export function chartsPanel(apply) {
  const filter = picking(apply);
  const [chooser, stacking, legend, grid] = [el("div.chooser"), el("span"), el("div.legend"), el("div.cards")];
  const menu = el("details.menu", {}, el("summary", {}, "Show"), chooser);
  const whole = tick("Other rows in grey", (isOn) => view.change({ scale: isOn ? "" : "selection" }));
  const scatterCard = scatter(filter);
  let cards = new Map(); // they outlive an answer, so that a drag or the focus does too
  let drawn = null;
  let controlsKey = null;

  const request = () => ({
    names: view.names ? listed(view.names) : null,
    scatter: view.scatter !== "off",
    x: view.x,
    y: view.y,
    stack: view.stack,
    against_all: !view.scale,
  });

  function draw(result) {
    drawn = result;
    const colours = coloursOf(result);
    const keyOf = (name, data) => `${"bins" in data} ${name}`;
    const cardOf = ([name, data]) => [keyOf(name, data), cards.get(keyOf(name, data)) ?? card(name, data, filter)];
    cards = new Map(result.charts.map(cardOf));
    const shown = [result.scatter && scatterCard, ...cards.values()].filter(Boolean).map((each) => each.element);
    if (shown.length !== grid.children.length || shown.some((each, at) => each !== grid.children[at]))
      fill(grid, shown);
    if (!shown.length) fill(grid, el("p.muted", {}, "Choose charts in the Show menu."));
    for (const [name, data] of result.charts) cards.get(keyOf(name, data)).update(data, colours);
    if (result.scatter) scatterCard.update(result.scatter, colours, result.columns);
    drawControls(result);
    drawLegend(result, colours);
  }

  function drawControls({ columns, stack }) {
    const key = JSON.stringify(columns.map(({ name, stacks }) => [name, stacks]));
    if (key !== controlsKey) {
      const stacks = columns.filter((column) => column.stacks).map(({ name }) => [name, name]);
      fill(
        stacking,
        select("Stack by", [["", "nothing"], ...stacks], stack ?? "", (name) => view.change({ stack: name })),
      );
      fill(
        chooser,
        tick("Scatter", showScatter),
        columns.map(({ name }) => tick(name, (isOn) => showChart(name, isOn))),
      );
    }
    controlsKey = key;
    const names = request().names ?? drawn.charts.map(([name]) => name);
    const states = [Boolean(drawn.scatter), ...columns.map(({ name }) => names.includes(name))];
    for (const [at, box] of chooser.querySelectorAll("input").entries()) box.checked = states[at];
    const stackMenu = stacking.querySelector("select");
    stackMenu.selectedIndex = 1 + columns.filter((column) => column.stacks).findIndex(({ name }) => name === stack);
    whole.firstChild.checked = !view.scale;
  }

  function showScatter(isOn) {
    // With no column to suggest, the server draws a scatter only of two that are named.
    const hasNone = isOn && !drawn.columns.some((column) => column.numeric && column.suggested && column.varies);
    view.change({ scatter: isOn ? "" : "off", ...(hasNone && { x: view.x || "row", y: view.y || "length" }) });
  }

  function showChart(name, isOn) {
    const others = (request().names ?? drawn.charts.map(([each]) => each)).filter((each) => each !== name);
    view.change({ names: (isOn ? [name, ...others] : others).map(quoted).join() || quoted("") });
  }

  function drawLegend({ stack, labels, totals }, colours) {
    const parts = (text, at) => [
      el("i", { style: `background: ${colours[at]}` }),
      el("span.clipped", {}, text),
      el("span.muted", {}, count(totals[at])),
    ];
    const entry = (label, at) => {
      const onclick = (event) => filter.toggle(stack, label, event);
      return el("button", { title: label, "aria-pressed": filter.has(stack, label), onclick }, parts(label, at));
    };
    const [rest, unselected] = [labels.length, labels.length + 1];
    fill(
      legend,
      labels.map(entry),
      (!stack || totals[rest] > 0) && el("span", {}, parts(stack ? "other or none" : "selected", rest)),
      totals[unselected] > 0 && el("span", {}, parts("not selected", unselected)),
    );
  }

  const tools = el("div.line.tools", {}, menu, stacking, whole, legend);
  const { element, toggle, refresh, outdate } = panel({ kind: "charts", title: "Charts", request, draw }, tools, grid);
  view.on("names scatter x y stack scale", refresh);
  browse.on("verdict verdicts scores", outdate);
  return { element, toggle };
}

function tick(text, onChange) {
  const box = el("input", { type: "checkbox", onchange: () => onChange(box.checked) });
  return el("label", {}, box, el("span.clipped", {}, text));
}

/** A column's chart, under its name and the count of the rows that it leaves out. */
function card(name, first, filter) {
  const isNumeric = "bins" in first;
  const [readout, notes] = [el("span.readout"), el("span.notes")];
  const chart = (isNumeric ? histogram : bars)(name, readout, filter);
  const unit = isNumeric && unitOf(name);
  const title = el("h3.clipped", { title: name }, name, unit && el("span.muted", {}, ` (${unit})`));
  const element = el("section.card", { "aria-label": name }, el("div.head", {}, title, notes, readout), chart.element);

  function update(data, colours) {
    const { missing, other, nothing = "" } = data;
    const isPicked = filter.has(name, nothing);
    const onclick = (event) => filter.toggle(name, nothing, event);
    const axis = data.axis && new Axis(data.axis);
    const outliers = axis ? sum(data.bins.filter((_, bin) => axis.isOutlier(bin)).map(selectedIn)) : 0;
    fill(
      notes,
      outliers > 0 && el("span.muted", { title: "They lie in the dashed bins" }, counted(outliers, "outlier")),
      other > 0 && el("span.muted", {}, `${count(other)} ${isNumeric ? "not numbers" : "other"}`),
      (missing > 0 || isPicked) && el("button", { "aria-pressed": isPicked, onclick }, `${count(missing)} missing`),
    );
    chart.update(data, colours);
  }
  return { element, update };
}
