import { el, fill } from "../../shared/dom.js";
import { browse } from "../browse.js";
import { linesLoaded } from "../table/lines.js";
import { view } from "./view.js";

const SLOW_MS = 600; // after this, the panel says what it is waiting for
const PAUSE_MS = 700; // after a verdict, so that the server fetches the next row before it counts again

/**
 * A part of the finder that a button opens, and that a task on the server fills. `kind` names the task's route and the
 * view's switch. `request` gives the task's body, and `draw` takes its result.
 */
export function panel({ kind, title, request, draw }, ...content) {
  const toggle = el("button", { onclick: openOrClose }, title);
  const status = el("p.status", { role: "status" });
  const inside = el("div.inside", { hidden: true }, content);
  const element = el(`section.panel.${kind}`, { "aria-label": title }, inside, status);
  let asked = null;
  let changes = 0; // of verdicts, scores and findings
  let pause = null;
  let isOpening = false; // by the button, so it is brought into view once it is drawn

  function openOrClose() {
    isOpening = !view[kind];
    asked = null;
    view.change({ [kind]: isOpening ? "open" : "" });
  }

  async function refresh() {
    const { dataset, selection, status: index } = browse;
    element.hidden = !view[kind];
    toggle.ariaPressed = !element.hidden;
    if (element.hidden || !selection) return;
    const body = request();
    const key = JSON.stringify([dataset.url, selection.url, index?.columns, index?.measured, changes, body]);
    if (key === asked) return;
    asked = key;
    element.ariaBusy = true;
    if (!index?.columns) return say("The fields are still being indexed.");
    if (inside.hidden) say("Counting…");
    // The table goes first, as counting ten million rows takes the server's time.
    await new Promise(requestAnimationFrame);
    await linesLoaded();
    if (key !== asked || dataset.url !== browse.dataset?.url) return;
    const began = performance.now();
    try {
      const result = await browse.task(kind, body, ({ doing, done }) => {
        if (performance.now() - began > SLOW_MS) say(done ? `${doing}: ${Math.round(100 * done)}%` : `${doing}…`);
      });
      if (!result || key !== asked) return;
      inside.hidden = false;
      say("");
      draw(result);
      if (isOpening) element.scrollIntoView({ block: "nearest" });
      isOpening = false;
    } catch ({ message }) {
      asked = null;
      inside.hidden = true; // what it shows is of an earlier selection
      say(el("span.error", {}, message), el("button", { onclick: refresh }, "Try again"));
    }
    element.ariaBusy = false;
  }

  function say(...parts) {
    status.hidden = !fill(status, parts).hasChildNodes();
  }

  function outdate() {
    changes++;
    clearTimeout(pause);
    pause = setTimeout(refresh, PAUSE_MS);
  }

  view.on(kind, refresh);
  browse.on("dataset", () => (inside.hidden = true));
  browse.on("selection status", refresh);
  return { element, toggle, refresh, outdate };
}
