// The page's URL holds the view on screen, as the keys that docs/links.md lists. Whatever changes the view changes the
// link, and the tabs follow the link. So a control, a reload, Back and a link from someone else all do the same.

const TABS = ["inspect", "dataset", "audit", "map"];
// The keys that lose their meaning when another changes. One that ends in a dot stands for all that begin with it.
const DEPENDENTS = {
  tab: ["t"],
  clip: ["t", "upload", "tokens."],
  dataset: [
    ...["t", "row", "filter", "filter.", "codec", "layout.", "hide", "widths", "charts.", "overview."],
    ...["audit", "audit.codec", "audit.rows", "clean.", "diff", "map", "map.colour"],
  ],
  map: ["map.colour"],
  "map.model": ["map.layer"],
};
// Safari refuses more than 100 changes of the URL in 30 seconds, which a held key would reach.
const QUICK_WRITES = 60;
const WRITES_MS = 30000;
const SLOW_WRITE_MS = 1000;

const listeners = [];
const refusalListeners = [];
let keys = new URLSearchParams(location.search); // the URL may lag behind them
let openingTab = null;
let cue = null;
let writes = 0;
let slowWrite = null;
let markReady;

export const readLink = () => Object.fromEntries(keys);

/** Slashes, commas and colons need no escape in a query, and a link reads better without. */
export const readQuery = () => String(keys).replace(/%2F|%2C|%3A/g, decodeURIComponent);

export function currentTab() {
  if (TABS.includes(readLink().tab)) return readLink().tab;
  if (keys.get("dataset")) return "dataset";
  return keys.get("clip") ? "inspect" : openingTab;
}

/** Resolves once `currentTab` is known. */
export const pageIsReady = new Promise((done) => (markReady = done));

/** `opening` is the tab of a link that names none, and `selected` the one on screen. */
export function startLinks(opening, selected = opening) {
  openingTab = opening;
  if (selected !== opening) writeLink({ tab: selected, t: null }, { step: true });
  const arrive = () => (cue = { tab: currentTab(), t: keys.get("t") });
  window.addEventListener("popstate", () => {
    clearTimeout(slowWrite);
    slowWrite = null;
    keys = new URLSearchParams(location.search);
    arrive();
    tell();
  });
  arrive();
  markReady();
}

/** Calls `listener` with the link now, and whenever Back, Forward, `openLink` or a control leads to another view. */
export function onLink(listener) {
  listeners.push(listener);
  listener(readLink());
}

/** The time that the last link asked this tab to seek to. Only the first call gets it. */
export function takeCue(tab) {
  if (!cue || cue.tab !== tab) return null;
  const time = Number(cue.t);
  cue = null;
  return time > 0 && time < Infinity ? time : null;
}

/** Goes to a view, in whichever tab, as one step for Back. `models` may be a list. */
export function openLink(changes) {
  changeLink(changes, { step: true });
}

/** Changes the view. Keys that are not named stay, unless they depend on one that changes. */
export function changeLink(changes, { step = false } = {}) {
  writeLink({ ...dependentsOf(changes), ...changes }, { step });
  cue = { tab: currentTab(), t: changes.t };
  tell();
}

/**
 * Records what a widget shows already. Keys that are null or empty are dropped. With `step`, Back returns to the view
 * before; use that once for one action of the user's.
 */
export function writeLink(changes, { step = false } = {}) {
  const before = readQuery();
  const tab = changes.tab ?? currentTab();
  if (step && slowWrite) replaceUrl();
  for (const [key, value] of Object.entries(changes)) {
    if (String(value ?? "") === "") keys.delete(key);
    else keys.set(key, value);
  }
  if (tab !== currentTab()) keys.set("tab", tab); // a link that gains a dataset would otherwise mean the Dataset tab
  if (readQuery() === before) return;
  if (step) history.pushState(null, "", url());
  else if (writes < QUICK_WRITES) replaceUrl();
  else slowWrite ??= setTimeout(replaceUrl, SLOW_WRITE_MS);
}

/** Drops a key that a widget cannot use, and has the tab say why. `Link.refuse` in links.py does so for the server. */
export function refuseKey(key, reason) {
  const problem = `The link's “${`${key}=${keys.get(key)}`.slice(0, 80)}” was left out. ${reason}`;
  writeLink({ [key]: null });
  for (const listener of refusalListeners) listener(problem);
}

export const onRefusal = (listener) => refusalListeners.push(listener);

function replaceUrl() {
  clearTimeout(slowWrite);
  slowWrite = null;
  writes++;
  setTimeout(() => writes--, WRITES_MS);
  history.replaceState(null, "", url());
}

const url = () => Object.assign(new URL(location), { search: readQuery() });

function tell() {
  for (const listener of listeners) listener(readLink());
}

/** Changes that drop the keys which these changes outdate. */
function dependentsOf(changes) {
  const link = { ...readLink(), tab: currentTab() };
  const changed = Object.keys(changes).filter((key) => String(changes[key] ?? "") !== (link[key] ?? ""));
  const outdated = changed.flatMap((key) => DEPENDENTS[key] ?? []);
  const isOutdated = (key) => outdated.some((each) => (each.endsWith(".") ? key.startsWith(each) : key === each));
  const dropped = Object.keys(link).filter(isOutdated);
  return Object.fromEntries(dropped.map((key) => [key, null]));
}
