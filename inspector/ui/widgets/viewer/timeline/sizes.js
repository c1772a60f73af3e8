const STORED_AS = "inspector.lanes";
const VERSION = 1;

/** Which lanes are folded, and how tall each is as a factor of its usual height. Both go by a lane's `key`. */
export class LaneSizes {
  #lanes;

  constructor(lanes = {}, onChange = () => {}) {
    this.#lanes = new Map(Object.entries(lanes));
    this.changed = onChange;
  }

  get(key) {
    const { folded, factor } = this.#lanes.get(key) ?? {};
    return { folded: folded === true, factor: factor > 0 ? factor : 1 };
  }

  set(key, changes) {
    this.#lanes.set(key, { ...this.get(key), ...changes });
    this.changed();
  }

  toJSON() {
    return Object.fromEntries(this.#lanes);
  }
}

/** The sizes that all of a page's viewers share, and that the browser keeps over a reload. */
export const keptSizes = new LaneSizes(readKept(), () => {
  try {
    localStorage.setItem(STORED_AS, JSON.stringify({ version: VERSION, lanes: keptSizes }));
  } catch {} // a browser may refuse storage; the sizes then last until the page is closed
});

function readKept() {
  try {
    const { version, lanes } = JSON.parse(localStorage.getItem(STORED_AS));
    return version === VERSION ? { ...lanes } : {};
  } catch {
    return {};
  }
}
