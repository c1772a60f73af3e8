import { el, fill } from "../../shared/dom.js";
import { count, counted, range } from "../../shared/format.js";
import { Axis, numberText, unitOf } from "./axis.js";
import { Frame, plot, rectangle, svg } from "./plot.js";
import { selectedIn, sum } from "./series.js";

const LEAST_HEIGHT = 2; // pixels, so that one row in a million still shows
const WIDEST_BAR = 44;
const short = new Intl.NumberFormat("en", { notation: "compact" });

/** A column of numbers. `filter` reads and changes what is picked of a column. */
export function histogram(name, readout, filter) {
  const element = el("div.body");
  let [axis, bins, colours] = [];

  const rowsIn = (first, last) => {
    const tallies = bins.slice(first, last + 1);
    const [selected, all] = [sum(tallies.map(selectedIn)), sum(tallies.flat())];
    return selected === all ? counted(all, "row") : `${count(selected)} of ${counted(all, "row")}`;
  };
  const drawing = plot(`Histogram of ${name}`, readout, {
    draw(box) {
      const most = Math.max(1, ...bins.map(sum));
      const frame = new Frame(box, axis.length, most, () => countTicks(most));
      const outliers = range(0, axis.length).filter((bin) => axis.isOutlier(bin));
      const shading = svg("path.outliers", { d: outliers.map((bin) => frame.area([bin, bin + 1])).join("") });
      return { frame, marks: [shading, frame.axes(axis.ticks(frame.width)), bars(frame, axis, bins, colours)] };
    },
    picked(frame) {
      const span = axis.span(filter.picks(name));
      return span && frame.area(span);
    },
    brush: (frame, [[first, last]]) => frame.area([first, last + 1]),
    says: ([[first, last]]) => `${axis.inWords(first, last)}: ${rowsIn(first, last)}`,
    pick: ([[first, last]]) => filter.pick([name, axis.tests(first, last)]),
  });

  function update(data, newColours) {
    [axis, bins, colours] = [data.axis && new Axis(data.axis), data.bins, newColours];
    if (!axis) return fill(element, el("p.plain.muted", {}, "No numbers"));
    if (axis.length === 1 && axis.isDiscrete) {
      const value = el("b", {}, `${numberText(axis.edges[0])} ${unitOf(name) ?? ""}`);
      return fill(
        element,
        el("p.plain", {}, value, el("span.muted", {}, `the only value, in ${counted(selectedIn(bins[0]), "row")}`)),
      );
    }
    if (!drawing.element.isConnected) fill(element, drawing.element);
    drawing.draw();
  }
  return { element, update };
}

function countTicks(most) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, most / 3)));
  const step = [1, 2, 5, 10].map((factor) => factor * unit).find((each) => each * 3 >= most);
  return range(0, Math.floor(most / step) + 1).map((at) => [at * step, short.format(at * step)]);
}

/** One path for each series. */
function bars(frame, axis, bins, colours) {
  const slot = frame.width / axis.length;
  const width = axis.isDiscrete ? Math.min(slot * 0.7, WIDEST_BAR) : Math.max(1, slot - 1);
  const paths = colours.map(() => []);
  for (const [bin, tally] of bins.entries()) {
    const [selected, all] = [selectedIn(tally), sum(tally)];
    const heightOf = (rows) => rows && Math.max(LEAST_HEIGHT, (rows / frame.up) * frame.height);
    let bottom = frame.bottom;
    for (const [series, rows] of tally.entries()) {
      if (!rows) continue;
      const isRest = series === tally.length - 1;
      const height = isRest ? heightOf(all) - heightOf(selected) : (heightOf(selected) * rows) / selected;
      bottom -= height;
      paths[series].push(rectangle(frame.x(bin + 0.5) - width / 2, bottom, width, height));
    }
  }
  return paths.map((parts, series) => svg("path", { d: parts.join(""), fill: colours[series] }));
}
