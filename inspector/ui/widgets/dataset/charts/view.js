import { onLink, writeLink } from "../../shared/links.js";

// What the finder shows beside the filter itself, and the key that holds each part in the page's link.
const KEYS = {
  off: "filter.off", // the terms that are switched off
  charts: "charts", // "open"
  names: "charts.of", // of the columns, as a filter lists values; the server suggests some if there is none
  scatter: "charts.scatter", // "off"
  x: "charts.x",
  y: "charts.y",
  stack: "charts.stack",
  scale: "charts.scale", // "selection", to leave out the other rows
  overview: "overview", // "open"
  text: "overview.text", // the field whose characters and words are counted
};

/** Has a property for each of `KEYS`, which is "" unless it is set, and an event of that name. */
class View extends EventTarget {
  change(changes, options) {
    writeLink(Object.fromEntries(Object.entries(changes).map(([name, value]) => [KEYS[name], value])), options);
    this.take(changes);
  }

  /** As `change`, without writing the link. */
  take(values) {
    const changed = Object.keys(values).filter((name) => this[name] !== values[name]);
    Object.assign(this, values);
    for (const name of changed) this.dispatchEvent(new Event(name));
  }

  /** Calls `listener` now, and when one of these changes. */
  on(names, listener) {
    for (const name of names.split(" ")) this.addEventListener(name, listener);
    listener();
  }
}

export const view = new View();

onLink((link) => view.take(Object.fromEntries(Object.entries(KEYS).map(([name, key]) => [name, link[key] ?? ""]))));
