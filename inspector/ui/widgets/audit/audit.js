import { el, fill, mount, on, saveAs, select } from "../shared/dom.js";
import { counted } from "../shared/format.js";
import { getJson, request } from "../shared/server.js";
import { Status } from "../shared/status.js";
import { checks, findings } from "./findings.js";
import { statistics, totals } from "./statistics.js";

const UNFINISHED = "An audit of this dataset was stopped. Run it again with the same rows, and it goes on from there.";
const OUTDATED = "The store or its metadata has changed since this audit. Run it again.";
const PLANTED = "Faults were planted in this demo on purpose, for the audit to find. The dataset “demo” has none.";
const STEPS = [
  ["Scan", "Reads every row once: empty, unwritten, out-of-range, ragged, stuck and identical rows, dead codebooks."],
  ["Pair", "Sets row lengths against the metadata’s durations, to find where records have slipped."],
  ["Listen", "Decodes a spread of rows, and compares each with the source that its record names."],
];

/**
 * A dataset's audit: its progress, then its findings. Its value is {url, error}.
 * It selects when it comes into view, and submits to run an audit.
 */
export default async function auditWidget({ element, props, trigger, watch }) {
  const root = await mount(element, new URL("audit.css", import.meta.url));
  const run = () => trigger("submit");
  const cancel = () => request(`${props.value.url}/cancel`, { method: "POST" }).catch(complain);
  const [status, body] = [new Status({ onRetry: run, onCancel: cancel }), el("div.body")];
  let turn = 0; // a later call of `follow` ends the earlier ones

  function complain({ message }) {
    status.show({ errors: [message], warnings: [] });
  }

  async function follow() {
    const [{ url, error }, mine] = [props.value ?? {}, ++turn];
    const show = (state) => {
      const errors = [error ?? state.error].filter(Boolean);
      status.show({
        progress: state.progress,
        errors,
        warnings: state.unfinished && !errors.length ? [UNFINISHED] : [],
      });
      body.classList.toggle("outdated", !!state.progress);
    };
    root.ariaBusy = true;
    show({});
    if (!url) return void fill(body);
    await load(0);
    for (let state; !state || state.progress; ) {
      state = await getJson(`${url}/progress`);
      if (mine !== turn) return;
      if (!state.progress) await load(0);
      show(state);
    }
    root.ariaBusy = false;
  }

  async function load(which) {
    const mine = turn;
    const about = await getJson(`${props.value.url}?which=${which}`);
    const content = JSON.stringify(about);
    if (mine !== turn || (content === body.content && body.firstChild)) return;
    body.content = content;
    const planted = about.planted && el("p.note", {}, PLANTED);
    fill(body, planted, about.result ? report(about, which) : invitation(about));
  }

  function invitation({ name, rows }) {
    const steps = STEPS.map(([title, text]) => el("div.card", {}, el("h3", {}, title), el("p.muted", {}, text)));
    return [
      el("h2", {}, `${name} has not been audited yet`),
      el("p.muted", {}, `Press Run audit to check its ${counted(rows, "row")}. It goes on if you close this page.`),
      el("div.cards", {}, steps),
    ];
  }

  function report({ name, codec, saved, result }, which) {
    const when = ({ finished }) => new Date(finished).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const earlier = saved.map((each, index) => [index, `${when(each)}, ${each.scope}`]);
    const date =
      saved.length > 1
        ? select("Audit of", earlier, which, (index) => load(index).catch(complain))
        : el("span.muted", {}, when(saved[0]));
    const actions = el(
      "div.line.push",
      {},
      date,
      download("Download report", "html", which),
      download("JSON", "json", which),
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

  fill(root, status.element, body);
  watch("value", () => follow().catch(complain));
  let visible = false;
  new ResizeObserver(() => {
    if (!visible && root.offsetWidth) trigger("select");
    visible = root.offsetWidth > 0;
  }).observe(root);
}
