import { seriesColour } from "../../shared/palettes.js";

// A tally has a count for each series of the selected rows, and last the count of the rows that are not selected.
export const sum = (counts) => counts.reduce((total, count) => total + count, 0);
export const selectedIn = (tally) => sum(tally) - tally.at(-1);

const VERDICT_COLOURS = { good: "#009e73", bad: "#d55e00", unsure: "#e69f00" };

/** The colour for each place in a tally. */
export function coloursOf({ stack, labels }) {
  const named = labels.map((label, at) => (stack === "verdict" ? VERDICT_COLOURS[label] : seriesColour(at)));
  return [...named, stack ? "var(--other)" : "var(--bar)", "var(--unselected)"];
}

/** As `Map.groupBy`, which Safari 16 lacks. */
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
