// What this browser remembers between pages.

const MOST_RECENT = 8; // as in following.py
const ofThisPage = new Map(); // for a browser that denies storage, as some do in a frame

function read(key) {
  try {
    return JSON.parse(localStorage.getItem(`inspector.${key}`)) ?? ofThisPage.get(key);
  } catch {
    return ofThisPage.get(key);
  }
}

function write(key, value) {
  try {
    localStorage.setItem(`inspector.${key}`, JSON.stringify(value));
  } catch {
    ofThisPage.set(key, value);
  }
  return value;
}

/** The server knows this browser's uploads by it. It never goes into a link. */
export const browserSecret = () =>
  read("browser.1") ?? write("browser.1", crypto.getRandomValues(new Uint32Array(4)).join("-"));

/** The latest first. */
export const recentDatasets = () => read("recent.1") ?? [];

export function rememberDataset(name) {
  write("recent.1", [...new Set([name, ...recentDatasets()])].slice(0, MOST_RECENT));
}
