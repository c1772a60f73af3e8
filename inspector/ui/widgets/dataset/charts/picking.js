import { browse } from "../browse.js";
import { picksOf, quoted, withPicks } from "../terms.js";

const same = (one, other) => one.toLowerCase() === other.toLowerCase();

/** How a chart reads and changes its part of the filter. `apply` takes a function from the filter's text to a new one. */
export function picking(apply) {
  const picks = (name) => picksOf(browse.selection?.text ?? "", name);
  const valuesOf = (text, name) => picksOf(text, name).flatMap((term) => (term.operator === "=" ? term.values : []));
  return {
    picks,
    has: (name, value) => valuesOf(browse.selection?.text ?? "", name).some((each) => same(each, value)),

    /** Each change is a column's name, and the tests that replace its earlier ones. */
    pick: (...changes) => apply((text) => changes.reduce((last, change) => withPicks(last, ...change), text)),

    /** A click picks one value, or lets it go. With Shift, Ctrl or Cmd, the other values stay picked. */
    toggle(name, value, { shiftKey, ctrlKey, metaKey }) {
      return apply((text) => {
        const before = valuesOf(text, name);
        const others = before.filter((each) => !same(each, value));
        const wasPicked = others.length < before.length;
        let values = wasPicked && !others.length ? [] : [value];
        if (shiftKey || ctrlKey || metaKey) values = wasPicked ? others : [...others, value];
        return withPicks(text, name, values.length ? [`=${values.map(quoted)}`] : []);
      });
    },
  };
}
