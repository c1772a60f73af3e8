// Read and edit the text of a filter, so that the box always holds the whole of what the controls chose.
// The language is defined in datasets/search/query.py.

const QUOTED = /"(?:[^"\\]|\\.)*"/gs.source;
const TEST = String.raw`(?<field>${QUOTED}|[^\s"=!<>~]+)\s*(?<operator>!?~[~=]?|[!<>=]=|[=<>])\s*(?![=!<>~])`;
const TERM = new RegExp(String.raw`(?:${TEST}|(?<setting>sort|sample|by|seed):)?(?<value>(?:${QUOTED}|[^\s"])+)`, "gs");
const LIST_ITEM = new RegExp(`(?:${QUOTED}|[^,"])+`, "gs");

export const quoted = (text) => (/^[\p{L}\p{N}_.+\-/]+$/u.test(text) ? text : `"${text.replace(/["\\]/g, "\\$&")}"`);

function unquoted(text) {
  const inside = (part) => part.slice(1, -1).replace(/\\(["\\])/g, "$1");
  return text.replace(/^'([^'"]*)'$/, "$1").replace(new RegExp(QUOTED, "gs"), inside);
}

/** Each term is {text, values}, with a `field` and an `operator`, or a `setting`, or neither if it is a search. */
export function termsOf(text) {
  return [...text.matchAll(TERM)].map(({ 0: whole, groups: { field, operator, setting, value } }) => {
    const values = /^[=!]?=$/.test(operator) ? listed(value) : [unquoted(value)];
    return { text: whole, field: field && unquoted(field), operator: operator?.replace("==", "="), setting, values };
  });
}

/** The values in a list such as `a,"b c"`. */
export const listed = (text) => (text.match(LIST_ITEM) ?? [text]).map(unquoted);

export const textOf = (terms) => terms.map((term) => term.text).join(" ");

export const isBound = ({ operator }) => /^[<>]/.test(operator);

/** Whether the term picks values of this field, or a range of them. Those are the terms that a chart owns. */
const picks = (term, field) =>
  term.field?.toLowerCase() === field.toLowerCase() && (term.operator === "=" || isBound(term));

export const picksOf = (text, field) => termsOf(text).filter((term) => picks(term, field));

/** Puts `added` in the place of the terms that `isReplaced` accepts, or else at the end. */
function replacing(text, isReplaced, added) {
  const terms = termsOf(text);
  const first = terms.findIndex(isReplaced);
  const kept = terms.filter((term) => !isReplaced(term)).map((term) => term.text);
  return kept.toSpliced(first < 0 ? kept.length : first, 0, ...added).join(" ");
}

/** Replaces what is picked of a field. `tests` are such as ">=2" and "<4". */
export function withPicks(text, field, tests) {
  const added = tests.map((test) => quoted(field) + test);
  return replacing(text, (term) => picks(term, field), added);
}

/** Replaces the terms that test this field with this operator. A null `value` removes them. */
export function withTest(text, field, operator, value) {
  const added = value === null ? [] : [quoted(field) + operator + quoted(value)];
  return replacing(text, (term) => term.field === field && term.operator === operator, added);
}

/** Sets `sort:`, `sample:`, `by:` or `seed:`. Null removes it. */
export function withSettings(text, settings) {
  const added = Object.entries(settings).flatMap(([name, value]) =>
    value === null ? [] : `${name}:${quoted(`${value}`)}`,
  );
  return replacing(text, ({ setting }) => setting in settings, added);
}
