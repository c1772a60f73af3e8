import { el, fill, mount } from "../shared/dom.js";
import { counted } from "../shared/format.js";
import { Status } from "../shared/status.js";
import { SceneClient } from "../viewer/data/client.js";
import { Board } from "./board.js";
import { legendElement } from "./legend.js";

/**
 * The map widget. Its value is {url} of the visit, whose newest map it follows; with `upload`, it lists the points
 * like that clip. It submits to have a map drawn: when it is first seen, and to try again.
 */
export default async function mapWidget({ element, props, trigger, watch }) {
  const board = new Board(() => trigger("submit"));
  const root = await mount(element, new URL("map.css", import.meta.url), () => board.repaint());
  const heading = el("div.heading");
  const status = new Status({
    onRetry: () => trigger("submit"),
    onCancel: () => making.attempt(making.fetch("cancel", { method: "POST" })),
  });
  let making = null;
  let ready = Promise.resolve();

  function showStatus({ progress = null, cancelled = false, error = null, result = null }) {
    status.show({ progress, cancelled, errors: error ? [error] : [], warnings: result?.notes ?? [] });
  }

  async function follow(url) {
    making?.close();
    board.stage?.close();
    board.playlist.stop();
    const stage = Object.assign(new SceneClient(`${url}/map`), { onError: (error) => showStatus({ error }) });
    making = stage;
    root.ariaBusy = board.element.inert = legendElement.inert = true;
    let state;
    do {
      state = await stage.attempt(stage.json("state"));
      if (stage !== making) return;
      if (state) showStatus(state);
    } while (state?.progress);
    const map = state?.result;
    fill(heading, map && headingOf(map));
    if (map) {
      const data = Object.assign(new SceneClient(`${url}/maps/${map.serial}`), {
        onError: (message) => board.showError(message),
      });
      await stage.attempt(board.open(data, map));
    } else {
      board.element.hidden = true;
      fill(legendElement);
    }
    if (stage === making) root.ariaBusy = board.element.inert = legendElement.inert = false;
  }

  async function show() {
    const { url, upload } = props.value ?? {};
    if (url && !upload) ready = follow(url);
    await ready;
    if (upload && !board.element.hidden) board.listNearUpload(upload);
  }

  const firstSight = new ResizeObserver(() => {
    if (!root.offsetWidth) return;
    firstSight.disconnect();
    trigger("submit");
  });
  fill(root, heading, status.element, board.element);
  root.ariaBusy = true;
  watch("value", show);
  firstSight.observe(root);
}

function headingOf({ title, facts, noun, skipped }) {
  const reasons = skipped.reasons.map((reason) => el("li", {}, reason));
  const rest = skipped.count - reasons.length;
  const summary = el("summary", {}, `${counted(skipped.count, noun)} could not be mapped`);
  return [
    el("div.line", {}, el("h2", {}, title), el("span.muted", {}, facts.join(" · "))),
    skipped.count > 0 &&
      el("details.warning", {}, summary, el("ul", {}, reasons, rest > 0 && el("li", {}, `And ${rest} more.`))),
  ];
}
