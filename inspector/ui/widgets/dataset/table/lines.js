import { range } from "../../shared/format.js";
import { LruMap } from "../../shared/lru.js";
import { getJson } from "../../shared/server.js";
import { browse } from "../browse.js";

const PAGE_ROWS = 16;
const PAGES_KEPT = 200;
const MOST_REQUESTS = 2; // at once, because the browser has only six connections for the whole page
const POLL_MS = 2000; // between looks for other reviewers' verdicts, and between tries after a failure

let lastRequest = null; // for a page

/** Resolves once the page that was last asked for has come, or failed to. */
export const linesLoaded = () => Promise.allSettled([lastRequest]);

const rowQuery = (lines) => lines.map(({ index }) => `row=${index}`).join("&");

/**
 * The table's lines, fetched a page at a time for the positions in view. It draws nothing. A line is never changed,
 * only replaced. It gains `said` when its verdicts have come, and `missing` if its remote source is not found.
 */
export class Lines {
  problem = null; // why the last page did not come
  #pages = new LruMap(PAGES_KEPT); // {lines, isStale} by number
  #loading = new Set();
  #asking = new Set(); // which of "said" and "missing" are being asked for
  #wanted = [0, 0];
  #aborter = new AbortController();
  #revision = null; // of the verdicts
  #round = 0; // a line's verdicts are current if they were asked for in this round
  #hasFailed = false; // then nothing is asked until the next poll

  constructor(isVisible, onChange) {
    this.changed = onChange;
    setInterval(() => isVisible() && !document.hidden && this.poll(), POLL_MS);
  }

  at(position) {
    return this.#pages.get(Math.floor(position / PAGE_ROWS))?.lines[position % PAGE_ROWS];
  }

  /** Forgets all lines, as their positions are those of the last selection. */
  reset() {
    this.#aborter.abort();
    this.#aborter = new AbortController();
    this.#pages.clear();
    this.#loading = new Set();
    this.#hasFailed = false;
    this.problem = null;
  }

  /** Fetches again the pages that have such a line. They stay on show meanwhile. */
  refresh(isStale = () => true) {
    for (const page of this.#pages.values()) page.isStale ||= page.lines.some(isStale);
    this.#fetch();
  }

  want(first, stop) {
    this.#wanted = [first, stop];
    this.#fetch();
  }

  /** Asks again for the verdicts, and for what did not come. */
  poll() {
    this.#round++;
    this.#hasFailed = false;
    this.refresh(({ pending }) => pending);
  }

  /** The pages in view come first, then the one on each side. */
  #fetch() {
    const [first, stop] = this.#wanted;
    if (!browse.dataset || first >= stop || this.#hasFailed) return;
    const [from, to] = [Math.floor(first / PAGE_ROWS), Math.ceil(stop / PAGE_ROWS)];
    for (const number of [...range(from, to), to, from - 1]) {
      const isHeld = this.#pages.touch(number) && !this.#pages.get(number).isStale;
      const exists = number >= 0 && number * PAGE_ROWS < browse.selection.count;
      if (exists && !isHeld && !this.#loading.has(number) && this.#loading.size < MOST_REQUESTS) this.#load(number);
    }
    const shown = range(first, stop).flatMap((position) => this.at(position) ?? []);
    const round = this.#round;
    if (shown.some((line) => line.round !== round)) this.#ask("said", shown, (it) => this.#takeSaid(it, round));
    const remote = shown.filter(({ unchecked }) => unchecked).slice(0, PAGE_ROWS);
    if (remote.length)
      this.#ask("missing", remote, (it) => (line) => ({ unchecked: false, missing: it?.[line.index] }));
  }

  async #load(number) {
    const [loading, { signal }] = [this.#loading, this.#aborter];
    loading.add(number);
    try {
      const url = `${browse.dataset.url}/rows?first=${number * PAGE_ROWS}&count=${PAGE_ROWS}`;
      lastRequest = getJson(url, { signal });
      const lines = await lastRequest;
      if (signal.aborted) return;
      const earlier = this.#pages.get(number)?.lines;
      this.#pages.set(number, { lines: lines.map((line, at) => ({ ...line, said: earlier?.[at]?.said })) });
      this.problem = null;
    } catch ({ message }) {
      if (signal.aborted) return;
      this.problem = message;
      this.#hasFailed = true;
    }
    loading.delete(number);
    this.#fetch();
    this.changed();
  }

  /** Asks a route about some lines. `read` turns its answer into a function that gives what a line gains. */
  async #ask(route, lines, read) {
    if (this.#asking.has(route)) return;
    this.#asking.add(route);
    // The lines are of use without this. If verdicts cannot be read, the review bar says why.
    const { url } = browse.dataset;
    const answer = await getJson(`${url}/${route}?${rowQuery(lines.slice(0, 200))}`).catch(() => null);
    const gains = url === browse.dataset?.url && read(answer);
    const asked = new Set(gains ? lines.map(({ index }) => index) : []);
    for (const page of this.#pages.values()) {
      page.lines = page.lines.map((line) => (asked.has(line.index) ? { ...line, ...gains(line) } : line));
    }
    this.#asking.delete(route);
    this.#fetch();
    this.changed();
  }

  #takeSaid(answer, round) {
    if (!answer) return () => ({ round });
    if (this.#revision !== null && answer.revision !== this.#revision) browse.tell("verdicts");
    this.#revision = answer.revision;
    return (line) => ({ round, said: answer.rows[line.index] });
  }
}
