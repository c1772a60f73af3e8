import { el, fill, mount } from "../shared/dom.js";
import { counted } from "../shared/format.js";
import { Status } from "../shared/status.js";
import { cancelTask, followTask } from "../shared/tasks.js";
import { SceneClient } from "../viewer/data/client.js";
import { Board } from "./board.js";
import { legendElement } from "./legend.js";

/**
 * The map widget. Its value is the {url} of a map task, which it gets for each link to its tab, or an {upload} whose
 * nearest points it lists. It submits to have the map drawn again.
 */
export default async function mapWidget({ element, props, trigger, watch }) {
  const board = new Board(() => trigger("submit"));
  const root = await mount(element, new URL("map.css", import.meta.url), () => board.repaint());
  const heading = el("div.heading");
  const status = new Status({
    onRetry: () => trigger("submit"),
    onCancel: () => making.attempt(cancelTask(making.url)),
  });
  let making = null;
  let followed = null; // the URL that was last given
  let ready = Promise.resolve();

  /** Shows the task's progress, and returns the map's description if it succeeds. */
  async function wait(client) {
    let state;
    for await (state of followTask(client.url, { signal: client.signal })) {
      client.url = state.url; // the server may have sent us on to a newer map
      status.show({ ...state, warnings: state.result?.notes });
    }
    return state.result;
  }

  async function follow(url) {
    followed = url;
    making?.close();
    board.client?.close();
    board.playlist.stop();
    const client = new SceneClient(url, (error) => status.show({ error }));
    making = client;
    setBusy(true);
    const map = await client.attempt(wait(client));
    if (client !== making) return;
    fill(heading, map && headingOf(map));
    if (map) {
      const data = new SceneClient(`${client.url}/map`, (message) => board.showError(message));
      await client.attempt(board.open(data, map));
    } else {
      board.element.hidden = true;
      fill(legendElement);
    }
    if (client === making) setBusy(false);
  }

  function setBusy(isBusy) {
    root.ariaBusy = board.element.inert = legendElement.inert = isBusy;
  }

  async function show() {
    const { url, upload } = props.value ?? {};
    const stays = url && url === followed;
    if (url && !stays) ready = follow(url);
    await ready;
    if (stays) board.followLink();
    if (upload && !board.element.hidden) board.listNearUpload(upload);
  }

  fill(root, heading, status.element, board.element);
  root.ariaBusy = true;
  watch("value", show);
  show();
}

function headingOf({ title, details, noun, skipped, skippedReasons }) {
  const reasons = skippedReasons.map((reason) => el("li", {}, reason));
  const rest = skipped - reasons.length;
  const summary = el("summary", {}, `${counted(skipped, noun)} could not be mapped`);
  return [
    el("div.line", {}, el("h2", {}, title), el("span.muted", {}, details.join(" · "))),
    skipped > 0 &&
      el("details.warning", {}, summary, el("ul", {}, reasons, rest > 0 && el("li", {}, `And ${rest} more.`))),
  ];
}
