import { el, fill, mount, on, saveAs, select } from "../shared/dom.js";
import { counted } from "../shared/format.js";
import { openLink } from "../shared/links.js";
import { getJson, request } from "../shared/server.js";
import { Status } from "../shared/status.js";
import { cancelTask, followTask } from "../shared/tasks.js";
import { cleanCard, cleanChoices } from "./clean.js";
import { diffCard } from "./diff.js";
import { checks, findings } from "./findings.js";
import { statistics, totals } from "./statistics.js";

const UNFINISHED = "An audit of this dataset was stopped. Run it again with the same rows, and it goes on from there.";
const OUTDATED = "The store, its metadata or its layout has changed since this audit. Run it again.";
const PLANTED = "Faults were planted in this demo on purpose, for the audit to find. The dataset “demo” has none.";
const GOES_ON = "It goes on if you close this page.";
const STEPS = [
  ["Scan", "Reads every row once: empty, unwritten, out-of-range, ragged, stuck and identical rows, dead codebooks."],
  ["Pair", "Sets row lengths against the metadata’s durations, to find where records have slipped."],
  ["Listen", "Decodes a spread of rows, and compares each with its source, second by second."],
];
const STEPS_FOR_AUDIO = [
  ["Read", "Decodes each row’s source once: missing, unreadable and cut files. It needs no codec."],
  ["Compare", "Finds wrong durations, repeated ids, and rows that have the same audio."],
];

/**
 * A dataset's audit: its progress, then its findings. Its value is `AuditValue` in audit/tab.py.
 * It submits to run an audit.
 */
export default async function auditWidget({ element, props, trigger, watch }) {
  const root = await mount(element, new URL("audit.css", import.meta.url));
  const run = () => trigger("submit");
  const status = new Status({ onRetry: run, onCancel: () => cancelTask(taskUrl).catch(complain) });
  const body = el("div.body");
  const diff = diffCard();
  let taskUrl = null;
  let turn = 0; // a later call of `follow` ends the earlier ones

  function complain({ message }) {
    status.show({ error: message });
  }

  async function follow() {
    if (!props.value) return;
    const { url, which = "", task, error } = props.value;
    const mine = ++turn;
    function show(state, unfinished = false) {
      const problem = error ?? state.error;
      status.show({ progress: state.progress, error: problem, warnings: unfinished && !problem ? [UNFINISHED] : [] });
      body.classList.toggle("outdated", !!state.progress);
    }
    root.ariaBusy = true;
    show({});
    if (!url) {
      diff.show(url, {});
      return void fill(body);
    }
    let about = await load(url, which);
    let state = {};
    if (task) {
      for await (state of followTask(task)) {
        if (mine !== turn) return;
        taskUrl = state.url;
        if (state.progress) show(state);
      }
      about = await load(url, which);
    }
    if (mine !== turn) return;
    show(state, about.unfinished);
    root.ariaBusy = false;
  }

  /** Draws one of the saved audits, and returns what the server said. */
  async function load(url, which) {
    const mine = turn;
    const about = await getJson(`${url}?which=${which}`);
    const content = JSON.stringify({ ...about, unfinished: null, clean: cleanChoices() });
    const isDrawn = content === body.content && body.firstChild;
    if (mine === turn) diff.show(url, about);
    if (mine === turn && !isDrawn) {
      body.content = content;
      const planted = about.planted && el("p.note", {}, PLANTED);
      fill(body, planted, about.result ? report(about) : invitation(about));
    }
    return about;
  }

  function invitation({ name, rows, hasCodes }) {
    const steps = (hasCodes ? STEPS : STEPS_FOR_AUDIO).map(([title, text]) =>
      el("div.card", {}, el("h3", {}, title), el("p.muted", {}, text)),
    );
    return [
      el("h2.idle", {}, `${name} has not been audited yet`),
      el("p.muted.idle", {}, `Press Run audit to check its ${counted(rows, "row")}. ${GOES_ON}`),
      el("p.running", {}, `${name} is being audited. ${GOES_ON}`),
      el("div.cards", {}, steps),
    ];
  }

  function report({ name, codec, hasCodes, saved, result }) {
    const isLatest = result.id === saved.find(({ outdated }) => !outdated)?.id;
    const choices = saved.map((each) => [each.id, labelOf(each)]);
    const date =
      saved.length > 1
        ? select("Audit of", choices, result.id, (audit) => openLink({ audit }))
        : el("span.muted", {}, when(saved[0].finished));
    const actions = el(
      "div.line.push",
      {},
      date,
      download("Download report", "html", result.id),
      download("JSON", "json", result.id),
    );
    return [
      result.outdated && el("p.warning", {}, OUTDATED),
      el(
        "div",
        {},
        el("div.line", {}, el("h2", {}, result.headline), actions),
        el("p.muted", {}, `${result.coverage.join("; ")}.`),
      ),
      totals(result.statistics),
      findings(result, { dataset: name, codec }),
      hasCodes && isLatest && result.checks_run && cleanCard(props.value.url, result.isWhole),
      checks(result),
      statistics(result),
    ];
  }

  function download(label, suffix, which) {
    const button = el("button", {}, label);
    on(button, "click", async () => {
      fill(button, "Preparing…").disabled = true;
      try {
        const response = await request(`${props.value.url}/audit.${suffix}?which=${which}`);
        await saveAs(response, `audit.${suffix}`);
      } catch (error) {
        complain(error);
      }
      fill(button, label).disabled = false;
    });
    return button;
  }

  fill(root, status.element, body, diff.element);
  watch("value", () => follow().catch(complain));
  follow().catch(complain);
}

const when = (finished) => new Date(finished).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

function labelOf({ finished, coverage, outdated }) {
  return `${when(finished)}${outdated ? " (outdated)" : ""} · ${coverage.join("; ")}`;
}
