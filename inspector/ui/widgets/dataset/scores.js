import { el, fill, select } from "../shared/dom.js";
import { counted, significant } from "../shared/format.js";
import { getJson, postJson } from "../shared/server.js";
import { cancelTask, followTask } from "../shared/tasks.js";
import { browse } from "./browse.js";

let recognisers = [];
let asr = null;
let followed = null; // the URL of the run whose progress is on the page

/** The form in the Score menu. */
export function scoreForm() {
  const choices = [[null, "nothing"], ...recognisers.map(([name, cost]) => [name, `${name} (${cost})`])];
  const rows = browse.selection.count;
  return [
    el("p.muted.about", {}, "Measures each row's source, and the chosen codec. The results become columns."),
    select("Transcribe with", choices, asr, (name) => (asr = name)),
    el("div.line", {}, el("button", { onclick: start, disabled: !rows }, `Score ${counted(rows, "row")}`)),
  ];
}

async function start() {
  const { url } = browse.dataset;
  browse.report(null);
  try {
    await follow(url, (await postJson(`${url}/scoring`, { asr })).task);
  } catch ({ message }) {
    browse.report({ error: message });
  }
}

const doing = el("span.clipped");
const bar = el("progress", { max: 1, "aria-label": "Progress of scoring" });
const cancel = el("button", { onclick: () => cancelTask(followed).catch(() => {}) }, "Cancel");
const progress = el("div.progress.scoring", { role: "status", hidden: true }, doing, bar, cancel);

async function follow(url, task) {
  followed = task;
  try {
    for await (const state of followTask(task)) {
      if (url !== browse.dataset?.url || followed !== task) return;
      if (state.error) browse.report({ error: state.error });
      progress.hidden = !state.progress;
      fill(doing, state.progress?.doing);
      bar.value = state.progress?.done ?? 0;
    }
    await browse.refreshColumns();
  } finally {
    if (followed === task) progress.hidden = true;
  }
}

/** The progress of scoring. A run outlives its page, so one that is under way is found again. */
export function scoringProgress() {
  browse.on("dataset", async () => {
    progress.hidden = true;
    const url = browse.dataset?.url;
    const status = url && (await getJson(`${url}/scoring`).catch(() => null));
    if (!status || url !== browse.dataset?.url) return;
    recognisers = status.recognisers;
    if (status.task) follow(url, status.task).catch(({ message }) => browse.report({ error: message }));
  });
  return progress;
}

/** The row's scores, and its transcript beside what was heard. */
export function rowScores() {
  const element = el("section.scores", { hidden: true, "aria-label": "Scores" });
  let shown = null;
  browse.on("row scores", async () => {
    const { dataset, row, scorings } = browse;
    const key = JSON.stringify([dataset?.url, row, scorings]);
    if (key === shown) return;
    shown = key;
    const found = dataset && row !== null && (await getJson(`${dataset.url}/scores/${row}`).catch(() => null));
    if (key !== shown) return;
    const numbers = Object.entries(found?.numbers ?? {});
    element.hidden = !(numbers.length || found?.problem);
    if (element.hidden) return;
    fill(
      element,
      el("div.numbers", {}, numbers.map(number)),
      found.texts && el("dl", {}, text("Transcript", found.texts[0]), text("Heard", found.texts[1])),
      found.problem && el("p.bad", {}, found.problem),
    );
  });
  return element;
}

function number([name, value]) {
  const figures = significant(value, Math.abs(value) < 1000 ? 3 : 6);
  return el("span", {}, el("span.muted", {}, name), " ", el("b", {}, figures));
}

function text(title, runs) {
  const words = runs.map(([each, differs]) => [differs ? el("mark", {}, each) : each, " "]);
  return [el("dt.muted", {}, title), el("dd", { dir: "auto" }, runs.length ? words : el("span.muted", {}, "nothing"))];
}
