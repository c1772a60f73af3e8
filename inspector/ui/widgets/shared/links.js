// A link is a view of the app: {tab, dataset, row, filter, codec, clip, t}. The page's URL holds the one on screen.

export const LINK_EVENT = "inspector:link";

export const readLink = () => Object.fromEntries(new URLSearchParams(location.search));

/** Calls `listener` with the link now, and whenever Back, Forward or `openLink` leads to another view. */
export function onLink(listener) {
  window.addEventListener("popstate", () => listener(readLink()));
  document.addEventListener(LINK_EVENT, ({ detail }) => listener(detail));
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

/** Goes to a view, in whichever tab. */
export function openLink(link) {
  cue = link;
  writeLink({ tab: link.tab });
  document.dispatchEvent(new CustomEvent(LINK_EVENT, { detail: link }));
}

/** Changes some keys in the URL. Those that are null or empty are dropped. */
export function writeLink(changes) {
  const url = new URL(location);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === "") url.searchParams.delete(key);
    else url.searchParams.set(key, value);
  }
  if (url.href !== location.href) history.replaceState(null, "", url);
}
