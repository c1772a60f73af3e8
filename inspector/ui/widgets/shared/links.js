// The page's URL holds the view on screen, as the keys that docs/links.md lists. Whatever changes the view changes the
// link, and the tabs follow the link. So a control, a reload, Back and a link from someone else all do the same.

export const LINK_EVENT = "inspector:link";

// The keys that lose their meaning when another changes. One that ends in a dot stands for all that begin with it.
const DEPENDENTS = {
  tab: ["t"],
  clip: ["t", "upload", "tokens."],
  dataset: ["t", "row", "filter", "codec", "layout.", "audit", "audit.codec", "audit.rows", "map", "map.colour"],
  map: ["map.colour"],
  "map.model": ["map.layer"],
};

export const readLink = () => Object.fromEntries(new URLSearchParams(location.search));

/** Calls `listener` with the link now, and whenever Back, Forward, `openLink` or a control leads to another view. */
export function onLink(listener) {
  window.addEventListener("popstate", () => listener(readLink()));
  document.addEventListener(LINK_EVENT, () => listener(readLink()));
  listener(readLink());
}

const arrival = readLink();
let cue = { tab: arrival.tab ?? (arrival.dataset ? "dataset" : "inspect"), t: arrival.t };

/** The time that the last link asked this tab to seek to. Only the first call gets it. */
export function takeCue(tab) {
  if (cue?.tab !== tab) return null;
  const time = Number(cue.t);
  cue = null;
  return time > 0 ? time : null;
}

/**
 * Goes to a view, in whichever tab, as one step for Back. Keys that are not named stay, unless they depend on one that
 * changes. `models` may be a list. `{tab: "audit", dataset: "demo-faults", audit: "run"}` audits a demo if need be.
 */
export function openLink(changes) {
  cue = changes;
  writeLink({ ...dependentsOf(changes), ...changes }, { step: true });
  document.dispatchEvent(new CustomEvent(LINK_EVENT, { detail: changes }));
}

/**
 * Records what a widget shows already. Keys that are null or empty are dropped. With `step`, Back returns to the view
 * before; use that once for one action of the user's.
 */
export function writeLink(changes, { step = false } = {}) {
  const keys = new URLSearchParams(location.search);
  const before = queryOf(keys);
  for (const [key, value] of Object.entries(changes)) {
    if (String(value ?? "") === "") keys.delete(key);
    else keys.set(key, value);
  }
  const query = queryOf(keys);
  if (query === before) return;
  const url = Object.assign(new URL(location), { search: query });
  if (step) history.pushState(null, "", url);
  else history.replaceState(null, "", url);
}

/** Slashes, commas and colons need no escape in a query, and a link reads better without. */
const queryOf = (keys) => String(keys).replace(/%2F|%2C|%3A/g, decodeURIComponent);

/** Changes that drop the keys which these changes outdate. */
function dependentsOf(changes) {
  const link = readLink();
  const changed = Object.keys(changes).filter((key) => String(changes[key] ?? "") !== (link[key] ?? ""));
  const outdated = changed.flatMap((key) => DEPENDENTS[key] ?? []);
  const isOutdated = (key) => outdated.some((each) => (each.endsWith(".") ? key.startsWith(each) : key === each));
  return Object.fromEntries(
    Object.keys(link)
      .filter(isOutdated)
      .map((key) => [key, null]),
  );
}
