// An axis is a row of bins, as `Axis` in datasets/search/axes.py describes it. A place on it is counted in bins.

import { clamp, range } from "../../shared/format.js";

const UNITS = [
  [/^(length|duration|offset|start|end)$|(_s|_sec|_seconds)$/, "s"],
  [/_ms$/, "ms"],
  [/(_hz|sampl(e|ing)_rate)$/, "Hz"],
  [/_lufs$/, "LUFS"],
  [/(si_sdr|snr|_db)$/, "dB"],
  [/\.bitrate$/, "bit/s"],
  [/^(clipping|silence|cer)$/, "share"],
];
const CHARACTER_WIDTH = 6.2; // pixels, in a tick's label

export const unitOf = (name) => UNITS.find(([pattern]) => pattern.test(name.toLowerCase()))?.[1];

export const withUnit = (name) => (unitOf(name) ? `${name} (${unitOf(name)})` : name);

/** In full, and as short as that allows: 2.5, 16000, 44,100,000 as 44.1M, 0.00002 as 2e−5. */
export function numberText(number) {
  const size = Math.abs(number);
  const forms = [String(number)];
  if (size >= 1e5 && size < 1e12) forms.push(compact.format(number));
  if (size >= 1e12 || (size && size < 1e-3)) forms.push(number.toExponential().replace("+", ""));
  return forms.reduce((best, form) => (form.length < best.length ? form : best)).replaceAll("-", "−");
}
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 15 });

export class Axis {
  constructor({ edges, is_discrete, has_below, has_above }) {
    Object.assign(this, { edges, isDiscrete: is_discrete });
    this.start = Number(has_below); // the first bin that is not for outliers
    this.end = this.start + edges.length - (is_discrete ? 0 : 1);
    this.length = this.end + Number(has_above);
  }

  isOutlier(bin) {
    return bin < this.start || bin >= this.end;
  }

  /** The filter's tests for exactly the values in the bins from `first` to `last`, such as [">=2", "<4"]. */
  tests(first, last) {
    const { edges, start, end, isDiscrete } = this;
    const [from, to] = [edges[first - start], edges[last - start]];
    if (isDiscrete && first === last && Math.abs(from) <= Number.MAX_SAFE_INTEGER) return [`=${from}`];
    const tests = [];
    if (first >= start) tests.push(isDiscrete && first === end ? `>${edges.at(-1)}` : `>=${from}`);
    if (last < end) tests.push(isDiscrete && last >= start ? `<=${to}` : `<${edges[last - start + 1]}`);
    return tests;
  }

  inWords(first, last) {
    const tests = this.tests(first, last).map((test) => /^([<>=]+)(.*)$/.exec(test));
    const [low, high] = tests.map((test) => numberText(Number(test[2])));
    if (tests.length === 2) return `${low} to ${high}`;
    if (!tests.length) return "any";
    return { "=": low, "<": `under ${low}`, "<=": `up to ${low}`, ">": `over ${low}`, ">=": `${low} or more` }[
      tests[0][1]
    ];
  }

  /** The places [from, to] that a filter's terms on this column pick, or null if they pick no range. */
  span(terms) {
    let [from, to] = [0, this.length];
    const tests = terms.filter(({ values }) => values.length === 1 && values[0] && Number.isFinite(Number(values[0])));
    for (const { operator, values } of tests) {
      const value = Number(values[0]);
      if (operator[0] !== "<") from = Math.max(from, this.#place(value, operator === ">"));
      if (operator[0] !== ">") to = Math.min(to, this.#place(value, operator !== "<"));
    }
    return tests.length && from <= to ? [from, to] : null;
  }

  /** [place, text] for round values, as many as fit in so many pixels. */
  ticks(pixels, isUpright = false) {
    const { edges, start, isDiscrete } = this;
    const room = (value) => (isUpright ? 26 : numberText(value).length * CHARACTER_WIDTH + 12);
    const fits = (ats, every) => ats.every((at) => room(edges[at]) <= (every * pixels) / this.length);
    const step = Number((edges[1] - edges[0]).toPrecision(1));
    const isRound = (every) => isDiscrete || /^[125]e/.test(Number((step * every).toPrecision(3)).toExponential());
    const tried = [1, 2, 3, 4, 5, 10, 20, 25, 40, 50].filter(isRound).map((every) => {
      const ats = range(0, edges.length).filter((at) => (isDiscrete ? at : Math.round(edges[at] / step)) % every === 0);
      return { ats, fits: fits(ats, every) && (ats.length > 1 || isDiscrete) };
    });
    const ats = tried.find((each) => each.fits)?.ats ?? new Set([0, edges.length - 1]);
    return [...ats].map((at) => [start + at + (isDiscrete ? 0.5 : 0), numberText(edges[at])]);
  }

  /** Just before this value, or just after it. */
  #place(value, isAfter) {
    const { edges, start, end, length } = this;
    if (value < edges[0]) return start / 2;
    if (value > edges.at(-1)) return (end + length) / 2;
    if (this.isDiscrete) return start + edges.filter((edge) => edge < value || (isAfter && edge === value)).length;
    return clamp(start + ((value - edges[0]) / (edges.at(-1) - edges[0])) * (end - start), start, end);
  }
}
