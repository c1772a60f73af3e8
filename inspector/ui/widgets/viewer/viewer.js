import { ConcordancePanel } from "../concordance/panel.js";
import { el, fill, mount } from "../shared/dom.js";
import { takeCue, writeLink } from "../shared/links.js";
import { Status } from "../shared/status.js";
import { cancelTask } from "../shared/tasks.js";
import { SceneClient } from "./data/client.js";
import { warm } from "./data/prefetch.js";
import { BlindTest } from "./panels/blind-test.js";
import { CodecTable } from "./panels/codec-table.js";
import { Downloads } from "./panels/downloads.js";
import { Editor } from "./panels/editor.js";
import { EmbeddingPanel } from "./panels/embedding-panel.js";
import { FaultPanel } from "./panels/fault-panel.js";
import { Heading } from "./panels/heading.js";
import { MatchPanel } from "./panels/match-panel.js";
import { ScoresPanel } from "./panels/scores-panel.js";
import { Screen } from "./panels/screen.js";
import { shortcuts } from "./panels/shortcuts.js";
import { TokenPanel } from "./panels/token-panel.js";
import { Toolbar } from "./panels/toolbar.js";
import { ViewerState } from "./state.js";
import { lanesOf } from "./timeline/lanes.js";
import { Timeline } from "./timeline/timeline.js";

const PATIENCE_MS = 200;

/**
 * The viewer widget. Its value has the `url` of a scene's task. With `seeksAt`, that is on screen already, and the link
 * has a time in it. It fires submit to retry.
 */
export default async function viewerWidget({ element, props, trigger, watch }) {
  const viewer = await mountViewer(element, () => trigger("submit"));
  function follow() {
    if (!props.value?.url) return;
    viewer.follow(props.value.url);
    const cue = props.value.seeksAt && takeCue("inspect");
    if (cue) viewer.state.seek(cue);
  }
  watch("value", follow);
  follow();
}

export async function mountViewer(element, onRetry) {
  let viewer;
  const root = await mount(element, new URL("viewer.css", import.meta.url), () => viewer?.repaint());
  viewer = new Viewer(root, onRetry);
  return viewer;
}

/** Follows the task that makes a scene, and draws the scene as it grows. */
class Viewer {
  playsAtOnce = false;
  #ahead = null; // the client of a scene that is fetched before it is shown
  #linkTimer = null;
  #stale = new Set();
  #client = null; // the newest; the state keeps the one before it until this has a scene
  #task = {};
  #errors = new Set();
  #finished = false;
  #following = null; // resolves when the newest client's task has ended
  #patientUntil = 0;
  #lastTime = 0;

  constructor(root, onRetry) {
    const state = new ViewerState((...parts) => this.#invalidate(parts));
    this.state = state;
    this.root = root;
    this.status = new Status({
      onRetry,
      onCancel: () => this.#client.attempt(cancelTask(this.#client.url)),
    });
    const blindTest = new BlindTest(state);
    this.screen = new Screen(state);
    this.toolbar = new Toolbar(state, () => blindTest.open());
    this.editor = new Editor(
      state,
      (url) => this.follow(url),
      () => this.#whenComplete(),
    );
    this.faults = new FaultPanel(state, onRetry);
    this.tokens = new TokenPanel(state);
    this.embeddings = new EmbeddingPanel(state);
    this.scores = new ScoresPanel(state);
    this.codecs = new CodecTable(state);
    this.match = new MatchPanel(state);
    this.concordance = new ConcordancePanel(state);
    this.timeline = new Timeline(state);
    this.downloads = new Downloads(state, this.timeline, () => this.#whenComplete());
    this.heading = new Heading(state, [this.match.verdict, this.downloads.element]);
    this.scene = el("div.scene", { hidden: true });
    fill(
      this.scene,
      el("div.top", {}, this.screen.element, this.heading.element),
      this.faults.element,
      this.toolbar.element,
      this.codecs.element,
      this.editor.element,
      this.timeline.element,
      this.match.element,
      this.heading.notes,
      shortcuts(this.scene, state),
      this.concordance.element,
      el("div.cards", {}, this.scores.element, this.tokens.element, this.embeddings.element),
    );
    fill(root, this.status.element, this.downloads.messages, this.scene, blindTest.element);
    new ResizeObserver(() => state.setVisible(root.offsetWidth > 0)).observe(root);
  }

  /** Resolves once the scene is complete, or has failed. */
  follow(url, given = null) {
    if (url === this.#client?.url) return;
    if (this.#client !== this.state.client) this.#client?.close();
    const onError = (message) => {
      if (client !== this.#client) return;
      this.#errors.add(message);
      this.#showStatus();
    };
    const client = given ?? (this.#ahead?.url === url && !this.#ahead.failed ? this.#ahead : new SceneClient(url));
    if (client === this.#ahead) this.#ahead = null;
    client.show({ onChange: () => this.#invalidate(["lanes"]), onError });
    this.#client = client;
    this.#task = {};
    this.#errors.clear();
    this.#finished = false;
    this.root.ariaBusy = true;
    this.#following = client.attempt(this.#poll(client));
    return this.#following;
  }

  /** Waits until the scene has stopped growing, and is laid out. Returns whether it is of the same clip or row. */
  async #whenComplete() {
    const { subject } = this.state.scene;
    let awaited;
    do {
      awaited = this.#following;
      await awaited;
    } while (awaited !== this.#following);
    if (this.state.scene?.subject !== subject) return false;
    if (this.#stale.has("layout")) this.timeline.setLanes(lanesOf(this.state));
    return true;
  }

  /** Fetches a scene that is likely to come next, once the one on screen can sound. */
  async prefetch(url) {
    if (url === this.#ahead?.url) return;
    this.#ahead?.close();
    const client = new SceneClient(url);
    this.#ahead = client;
    const isBusy = () => !this.#finished || this.#client.loading || (this.state.decoded && !this.state.comparison);
    while (client === this.#ahead && isBusy() && !this.#errors.size) await new Promise((done) => setTimeout(done, 100));
    if (client !== this.#ahead) return;
    await client.attempt(warm(client, this.state));
    if (client === this.#ahead) this.root.dataset.ahead = url;
  }

  repaint() {
    for (const panel of [this.tokens, this.embeddings]) panel.layout(true);
    this.#invalidate(["layout"]);
  }

  async #poll(client) {
    for await (const task of client.states()) {
      if (client !== this.#client) return;
      if (task.next) return this.follow(task.next);
      if (task.scene || (!task.progress && this.state.client !== client)) this.#show(client, task.scene);
      this.#task = task;
      this.#showStatus();
    }
    this.#finished = true;
    const { sounds, visible, editing, player } = this.state;
    if (this.playsAtOnce && sounds.length && visible && !editing) player.play();
    this.#invalidate(["playhead"]);
  }

  #show(client, scene) {
    if (this.state.client !== client) this.state.client?.close();
    this.state.show(client, scene);
    const cue = scene && takeCue(client.url.split("/").at(-2));
    if (cue) this.state.seek(cue);
    this.#patientUntil = performance.now() + PATIENCE_MS;
    this.#invalidate(["heading"]);
  }

  #showStatus() {
    const scene = this.state.client === this.#client ? this.state.scene : null;
    const errors = [...new Set([this.#task.error, ...(scene?.errors ?? []), ...this.#errors])].filter(Boolean);
    this.scene.classList.toggle("outdated", !scene);
    this.status.show({ ...this.#task, errors, warnings: scene?.warnings ?? [] });
  }

  #invalidate(parts) {
    if (!this.#stale.size) requestAnimationFrame(() => this.#render());
    for (const part of parts) this.#stale.add(part);
  }

  #render() {
    // Empty lanes are not worth drawing if their data is about to come.
    if (this.#client?.loading && performance.now() < this.#patientUntil)
      return requestAnimationFrame(() => this.#render());
    const { player, viewport, scene } = this.state;
    // Playback turns the page, unless the user has moved away from the playhead.
    if (player.playing && viewport.contains(this.#lastTime)) viewport.reveal(player.time);
    if (player.time !== this.#lastTime && !scene?.saved) this.#linkTime();
    this.#lastTime = player.time;
    const stale = this.#stale;
    this.#stale = new Set();
    this.scene.hidden = !scene;
    if (scene && stale.size) this.#draw(stale);
    this.root.ariaBusy = !this.#finished || !!this.#client?.loading;
  }

  /** Writes the time into the URL once the playhead rests, as browsers limit how often a URL may change. */
  #linkTime() {
    clearTimeout(this.#linkTimer);
    const write = () => this.state.visible && writeLink({ t: Number(this.state.player.time.toFixed(3)) || null });
    this.#linkTimer = setTimeout(write, 200);
  }

  #draw(stale) {
    const { state, timeline, toolbar } = this;
    const { player, scene } = state;
    if (stale.has("heading")) this.heading.show();
    if (stale.has("layout")) {
      timeline.setLanes(lanesOf(state));
      for (const part of [this.faults, this.downloads]) part.layout();
      for (const part of [toolbar, this.screen, this.codecs, this.scores, this.tokens, this.embeddings]) part.layout();
      if (!scene.saved) for (const part of [this.editor, this.match, this.concordance]) part.layout(); // these need the server
      stale.add("lanes").add("controls");
    }
    this.timeline.element.hidden = toolbar.element.hidden = !scene.duration;
    if (stale.has("controls")) {
      for (const part of [toolbar, this.editor, this.codecs, this.tokens]) part.refresh();
      if (!scene.saved) this.concordance.refresh();
    }
    if (stale.has("lanes")) timeline.draw();
    timeline.mark(player.time, state.selection);
    for (const part of [toolbar, this.screen, this.embeddings]) part.tick();
    state.decode();
    if (player.playing) this.#invalidate(["playhead"]);
  }
}
