import { el, fill, setText } from "../shared/dom.js";
import { currentTab, onLink, openLink, readLink } from "../shared/links.js";
import { getJson } from "../shared/server.js";

const POLL_MS = 1000;

/** A button for each piece of work that is out of sight. It stays when the work ends, until that has been seen. */
export const workList = el("div.work", { role: "group", "aria-label": "Work in other views" });

const chips = new Map(); // by the task's URL
let tasks = []; // each is a `Work` of tasks.py
let turn = 0;

/** Asks what is running, and goes on asking until nothing is. Call it once the page has another view. */
export async function watchWork(url) {
  const mine = ++turn;
  const listed = await getJson(url).catch(() => null); // the tab on screen reports a server that is away
  if (mine !== turn) return;
  tasks = listed ?? tasks;
  show();
  if (tasks.some((task) => task.progress)) setTimeout(() => mine === turn && watchWork(url), POLL_MS);
}

function isInSight({ tab, dataset }) {
  return tab === currentTab() && (!dataset || dataset === readLink().dataset);
}

function show() {
  const hidden = tasks.filter(({ url, link, progress }) => !isInSight(link) && (progress || chips.has(url)));
  for (const [url, { element }] of chips) {
    if (hidden.some((task) => task.url === url)) continue;
    element.remove();
    chips.delete(url);
  }
  for (const task of hidden) {
    if (!chips.has(task.url)) {
      chips.set(task.url, chip(task));
      workList.append(chips.get(task.url).element);
    }
    chips.get(task.url).show(task);
  }
}

onLink(show);

function chip({ title, link }) {
  const bar = el("progress", { max: 1, "aria-label": title });
  const outcome = el("b");
  const element = el("button", { onclick: () => openLink(link) });
  fill(element, el("span.clipped", {}, title), bar, outcome);
  function show({ progress, failed }) {
    bar.hidden = !progress;
    if (typeof progress?.done === "number") bar.value = progress.done;
    else bar.removeAttribute("value");
    element.title = progress?.doing ?? "Show it";
    outcome.className = failed ? "bad" : "good";
    outcome.hidden = !!progress;
    if (!progress) setText(outcome, failed ? "failed" : "done");
  }
  return { element, show };
}
