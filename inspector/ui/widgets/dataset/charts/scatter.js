import { el, fill, select } from "../../shared/dom.js";
import { count, counted, range } from "../../shared/format.js";
import { browse } from "../browse.js";
import { Axis, withUnit } from "./axis.js";
import { Frame, plot, svg } from "./plot.js";
import { groupBy, sum } from "./series.js";
import { view } from "./view.js";

const SHADES = 8; // of a cell, by the logarithm of its rows
const REACH = 10; // pixels from a point, within which a click opens its row

/** Two columns of numbers: a point for each row, or for many rows a shaded cell for each bin. */
export function scatter(filter) {
  const [menus, readout, note, body] = [el("div.line"), el("span.readout"), el("span.muted.clipped"), el("div.body")];
  const foot = el("div.foot", {}, note, readout);
  const element = el("section.card.scatter", { "aria-label": "Scatter" }, menus, body, foot);
  let [names, axes, data, colours, menusKey] = [];

  const isSelected = ([, , series]) => series < colours.length - 1;
  const drawing = plot("Scatter plot", readout, {
    draw(box) {
      const frame = new Frame(box, axes[0].length, axes[1].length, (pixels) => axes[1].ticks(pixels, true));
      const outliers = axes.map((axis) => range(0, axis.length).filter((bin) => axis.isOutlier(bin)));
      const shaded = [
        ...outliers[0].map((bin) => frame.area([bin, bin + 1])),
        ...outliers[1].map((bin) => frame.area(undefined, [bin, bin + 1])),
      ];
      const marks = data.points ? points(frame, data.points, colours) : cells(frame, data.cells, colours);
      return {
        frame,
        marks: [svg("path.outliers", { d: shaded.join("") }), frame.axes(axes[0].ticks(frame.width)), marks],
      };
    },
    picked(frame) {
      const spans = axes.map((axis, at) => axis.span(filter.picks(names[at])) ?? undefined);
      return spans.some(Boolean) ? frame.area(...spans) : null;
    },
    brush: (frame, bins) => frame.area(...bins.map(([first, last]) => [first, last + 1])),
    says(bins) {
      const inside = (data.points ?? data.cells).filter((mark) =>
        bins.every(([first, last], at) => mark[at] >= first && mark[at] < last + 1),
      );
      const all = data.points ? inside.length : sum(inside.map((cell) => cell[4]));
      const selected = data.points ? inside.filter(isSelected).length : sum(inside.map((cell) => cell[3]));
      const rows = selected === all ? counted(all, "row") : `${count(selected)} of ${counted(all, "row")}`;
      return `${bins.map((span, at) => axes[at].inWords(...span)).join(" × ")}: ${rows}`;
    },
    pick(bins) {
      if (names[0] !== names[1]) return filter.pick(...bins.map((span, at) => [names[at], axes[at].tests(...span)]));
      return filter.pick([names[0], bins.flatMap((span) => axes[0].tests(...span))]);
    },
    near(frame, [x, y]) {
      const distance = (point) => Math.hypot(frame.x(point[0]) - x, frame.y(point[1]) - y);
      const [point] = (data.points ?? [])
        .filter((it) => distance(it) < REACH)
        .sort((a, b) => distance(a) - distance(b));
      if (!point) return null;
      const outline = `M${frame.x(point[0]) - 6} ${frame.y(point[1])}a6 6 0 1 0 12 0a6 6 0 1 0 -12 0`;
      const open = () => browse.inTurn(() => browse.goToRow(point[3]));
      return { outline, text: `Row ${point[3]}: click to open it`, open };
    },
  });

  function drawMenus(columns) {
    const choices = columns.filter((column) => column.numeric).map(({ name }) => [name, withUnit(name)]);
    const key = JSON.stringify([choices, names]);
    if (key === menusKey) return;
    menusKey = key;
    const focused = [...menus.querySelectorAll("select")].findIndex((menu) => menu.matches(":focus"));
    const choose = (changes) => view.change({ x: view.x || names[0], y: view.y || names[1], ...changes });
    fill(
      menus,
      select("Up", choices, names[1], (y) => choose({ y })),
      select("Across", choices, names[0], (x) => choose({ x })),
    );
    menus.querySelectorAll("select")[focused]?.focus();
  }

  function update([x, y, newData], newColours, columns) {
    [names, data, colours] = [[x, y], newData, newColours];
    axes = data.axes?.map((axis) => new Axis(axis));
    drawMenus(columns);
    const notes = [
      data.cells && "Stronger cells hold more",
      data.missing && `${count(data.missing)} not drawn: a number is missing`,
    ];
    fill(note, notes.filter(Boolean).join(" · "));
    if (!axes) return fill(body, el("p.plain.muted", {}, "No row has both numbers"));
    if (!drawing.element.isConnected) fill(body, drawing.element);
    drawing.draw();
  }
  return { element, update };
}

/** One path for each series, with the rows that are not selected at the back and the rarest series in front. */
function points(frame, all, colours) {
  const size = all.length > 600 ? 4 : 7;
  const path = (colour, series) => {
    const dots = all.filter((point) => point[2] === series).map(([x, y]) => `M${frame.x(x)} ${frame.y(y)}h0`);
    return svg("path.points", { d: dots.join(""), stroke: colour, "stroke-width": size });
  };
  const paths = colours.map(path);
  return [paths.pop(), paths];
}

/** One path for each series and shade. */
function cells(frame, all, colours) {
  const most = Math.max(2, ...all.map((cell) => cell[4]));
  const paths = groupBy(all, ([, , series, selected, rows]) => {
    const shade = Math.round((Math.log(selected || rows) / Math.log(most)) * SHADES);
    return `${selected ? series : colours.length - 1} ${shade}`;
  });
  return [...paths].map(([key, some]) => {
    const [series, shade] = key.split(" ").map(Number);
    const d = some.map(([x, y]) => frame.area([x, x + 1], [y, y + 1])).join("");
    return svg("path.cells", { d, fill: colours[series], "fill-opacity": 0.3 + 0.7 * (shade / SHADES) ** 2 });
  });
}
