import { ConcordancePanel } from "../concordance/panel.js";
import { el, fill, mount } from "../shared/dom.js";
import { takeCue, writeLink } from "../shared/links.js";
import { Status } from "../shared/status.js";
import { SceneClient } from "./data/client.js";
import { warm } from "./data/prefetch.js";
import { BlindTest } from "./panels/blind-test.js";
import { CodecTable } from "./panels/codec-table.js";
import { EmbeddingPanel } from "./panels/embedding-panel.js";
import { heading } from "./panels/heading.js";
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

/** The viewer widget. Its value is {url} of a showing, and the `link` to it. It submits to retry. */
export default async function viewerWidget({ element, props, trigger, watch }) {
  const viewer = await mountViewer(element, () => trigger("submit"));
  function follow() {
    if (!props.value?.url) return;
    viewer.follow(props.value.url);
    if (props.value.link) writeLink(props.value.link);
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

/** Follows a showing until that is finished, and draws it. */
class Viewer {
  playsAtOnce = false;
  #ahead = null; // a stage that is fetched before it is shown
  #linkTimer = null;
  #stale = new Set();
  #stage = null; // the newest; the session keeps the one before it until this has a scene
  #state = {};
  #errors = new Set();
  #finished = false;
  #patientUntil = 0;
  #lastTime = 0;
  #heading = el("div.heading");

  constructor(root, onRetry) {
    const session = new ViewerState((...parts) => this.#invalidate(parts));
    this.session = session;
    this.root = root;
    this.status = new Status({
      onRetry,
      onCancel: () => this.#stage.attempt(this.#stage.fetch("cancel", { method: "POST" })),
    });
    const blindTest = new BlindTest(session);
    this.screen = new Screen(session);
    this.toolbar = new Toolbar(session, () => blindTest.open());
    this.tokens = new TokenPanel(session);
    this.embeddings = new EmbeddingPanel(session);
    this.scores = new ScoresPanel(session);
    this.codecs = new CodecTable(session);
    this.match = new MatchPanel(session);
    this.concordance = new ConcordancePanel(session);
    this.timeline = new Timeline(session.viewport, {
      seek: (time) => session.seek(time),
      select: (span, done) => session.select(span, done),
      pick: (token) => session.pick(token),
      redraw: () => this.#invalidate(["lanes"]),
    });
    this.scene = el("div.scene", { hidden: true });
    fill(
      this.scene,
      el("div.top", {}, this.screen.element, this.#heading),
      this.toolbar.element,
      this.match.element,
      this.codecs.element,
      this.timeline.element,
      shortcuts(this.scene, session),
      this.concordance.element,
      el("div.cards", {}, this.scores.element, this.tokens.element, this.embeddings.element),
    );
    fill(root, this.status.element, this.scene, blindTest.element);
    new ResizeObserver(() => session.setVisible(root.offsetWidth > 0)).observe(root);
  }

  follow(url, given = null) {
    if (url === this.#stage?.url) return;
    if (this.#stage !== this.session.stage) this.#stage?.close();
    const onError = (message) => {
      if (stage !== this.#stage) return;
      this.#errors.add(message);
      this.#showStatus();
    };
    const stage = given ?? (this.#ahead?.url === url && !this.#ahead.failed ? this.#ahead : new SceneClient(url));
    if (stage === this.#ahead) this.#ahead = null;
    stage.show({ onChange: () => this.#invalidate(["lanes"]), onError });
    [this.#stage, this.#state, this.#errors] = [stage, {}, new Set()];
    this.#finished = false;
    this.root.ariaBusy = true;
    stage.attempt(this.#poll(stage));
  }

  /** Fetches a showing that is likely to come next, once the one on screen can sound. */
  async prefetch(url) {
    if (url === this.#ahead?.url) return;
    this.#ahead?.close();
    const stage = new SceneClient(url);
    this.#ahead = stage;
    const isBusy = () => !this.#finished || this.#stage.loading || (this.session.decoded && !this.session.comparison);
    while (stage === this.#ahead && isBusy() && !this.#errors.size) await new Promise((done) => setTimeout(done, 100));
    if (stage !== this.#ahead) return;
    await stage.attempt(warm(stage, this.session));
    if (stage === this.#ahead) this.root.dataset.ahead = url;
  }

  repaint() {
    for (const panel of [this.tokens, this.embeddings]) panel.layout(true);
    this.#invalidate(["layout"]);
  }

  async #poll(stage) {
    for await (const state of stage.states()) {
      if (stage !== this.#stage) return;
      if (state.next) return this.follow(state.next);
      if (state.scene || (!state.progress && this.session.stage !== stage)) this.#show(stage, state.scene);
      this.#state = state;
      this.#showStatus();
    }
    this.#finished = true;
    if (this.playsAtOnce && this.session.sounds.length && this.session.visible) this.session.player.play();
    this.#invalidate(["playhead"]);
  }

  #show(stage, scene) {
    if (this.session.stage !== stage) this.session.stage?.close();
    this.session.show(stage, scene);
    const cue = scene && takeCue(stage.url.split("/").at(-2));
    if (cue) this.session.seek(cue);
    this.#patientUntil = performance.now() + PATIENCE_MS;
    this.#invalidate(["heading"]);
  }

  #showStatus() {
    const scene = this.session.stage === this.#stage ? this.session.scene : null;
    const errors = [...new Set([this.#state.error, ...(scene?.errors ?? []), ...this.#errors])].filter(Boolean);
    this.scene.classList.toggle("outdated", !scene);
    this.status.show({ ...this.#state, errors, warnings: scene?.warnings ?? [] });
  }

  #invalidate(parts) {
    if (!this.#stale.size) requestAnimationFrame(() => this.#render());
    for (const part of parts) this.#stale.add(part);
  }

  #render() {
    // Empty lanes are not worth drawing if their data is about to come.
    if (this.#stage?.loading && performance.now() < this.#patientUntil)
      return requestAnimationFrame(() => this.#render());
    const { player, viewport, scene } = this.session;
    // Playback turns the page, unless the user has moved away from the playhead.
    if (player.playing && viewport.contains(this.#lastTime)) viewport.reveal(player.time);
    if (player.time !== this.#lastTime && !scene?.saved) this.#linkTime();
    this.#lastTime = player.time;
    const stale = this.#stale;
    this.#stale = new Set();
    this.scene.hidden = !scene;
    if (scene && stale.size) this.#draw(stale);
    this.root.ariaBusy = !this.#finished || !!this.#stage?.loading;
  }

  /** Once the playhead rests: browsers limit how often a page may change its URL. */
  #linkTime() {
    clearTimeout(this.#linkTimer);
    const write = () => this.session.visible && writeLink({ t: Number(this.session.player.time.toFixed(3)) || null });
    this.#linkTimer = setTimeout(write, 200);
  }

  #draw(stale) {
    const { session, timeline, toolbar } = this;
    const { player, scene } = session;
    const live = scene.saved ? [] : [this.match, this.concordance]; // these need the server
    if (stale.has("heading")) fill(this.#heading, heading(session));
    if (stale.has("layout")) {
      timeline.setLanes(lanesOf(session));
      for (const part of [toolbar, this.screen, this.codecs, this.scores, this.tokens, this.embeddings]) part.layout();
      for (const part of live) part.layout();
      stale.add("lanes").add("controls");
    }
    this.timeline.element.hidden = toolbar.element.hidden = !scene.duration;
    if (stale.has("controls")) for (const part of [toolbar, this.codecs, this.tokens, ...live]) part.refresh();
    if (stale.has("lanes")) timeline.draw();
    timeline.mark(player.time, session.selection);
    for (const part of [toolbar, this.screen, this.embeddings]) part.tick();
    session.decode();
    if (player.playing) this.#invalidate(["playhead"]);
  }
}
