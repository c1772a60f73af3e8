import { fromBase64 } from "../shared/bytes.js";
import { el, fill, ifEnter, isDark, on, onKeys, saveAs } from "../shared/dom.js";
import { count, counted } from "../shared/format.js";
import { readLink, refuseKey, writeLink } from "../shared/links.js";
import { Status } from "../shared/status.js";
import { cancelTask, followTask } from "../shared/tasks.js";
import { Playlist } from "../sound/playlist.js";
import { Details } from "./details.js";
import { css, inks } from "./dots.js";
import { showLegend } from "./legend.js";
import { Scatter } from "./scatter.js";
import { Tooltip } from "./tooltip.js";

const PAN_PIXELS = 60;
const ZOOM_STEP = 1.5;
const PROJECTIONS = { pca: "PCA", tsne: "t-SNE" };

/** One map at a time, and all that its user can do with it. */
export class Board {
  client = null;
  map = null;
  rows = null; // each point's row
  picked = null;
  #projection = "pca";
  #colouring = null;
  #colourKey = null;
  #words = null;
  #listing = null;
  #turns = {}; // by slot: the latest request, whose answer alone counts
  #retry = () => {};
  #status = new Status({ onCancel: () => this.#cancel(), onRetry: () => this.#retry() });
  #cancel = () => {};
  #hint = el("p.muted.hint");
  #search = el("input", {
    type: "search",
    placeholder: "Describe a sound",
    "aria-label": "Search by text",
    onkeydown: ifEnter(() => this.#listForText(this.#search.value.trim())),
  });
  #lasso = el("button", { "aria-pressed": false, title: "Drag to select, as with Shift (L)" }, "Lasso");
  #switch = Object.entries(PROJECTIONS).map(([key, name]) =>
    el("button", { value: key, onclick: () => this.#chooseProjection(key) }, name),
  );

  /** `redraw` has the map made again. */
  constructor(redraw) {
    this.redraw = redraw;
    const tooltip = new Tooltip((point) => this.client.attempt(this.#describeOne(point)));
    const scatter = new Scatter({
      hover: (...where) => tooltip.show(...where),
      click: (point) => (point === null ? this.clear() : this.pick(point, true)),
      lasso: (points) => this.#select(points, "Inside the lasso"),
    });
    this.scatter = scatter;
    this.details = new Details(this);
    const zoomButton = (sign, title, factor) =>
      el("button", { onclick: () => scatter.zoom(factor), title, "aria-label": title }, sign);
    const zoom = el("div.zoom", {}, zoomButton("+", "Zoom in", ZOOM_STEP), zoomButton("−", "Zoom out", 1 / ZOOM_STEP));
    scatter.element.append(zoom, tooltip.element, el("div.overlay", {}, this.#status.element));
    on(this.#lasso, "click", () => (this.#lasso.ariaPressed = scatter.lassoing = !scatter.lassoing));
    const toolbar = el(
      "div.line",
      {},
      el("div.switch", { role: "group", "aria-label": "Projection" }, this.#switch),
      el(
        "div.switch",
        {},
        this.#lasso,
        el("button", { onclick: () => scatter.fit(), title: "Show it all (F)" }, "Fit"),
      ),
      el("span.push"),
      this.#search,
      el("button", { onclick: () => this.#listOutliers() }, "Outliers"),
      el("button", { onclick: () => this.#listDuplicates() }, "Near-duplicates"),
    );
    this.element = el(
      "div.board",
      { hidden: true },
      toolbar,
      el("div.panes", {}, scatter.element, this.details.element),
      this.#hint,
    );
    this.playlist = new Playlist(this.element, () => {
      scatter.mark({ playing: this.playlist.current });
      this.details.refresh();
    });
    onKeys(this.element, {
      Escape: () => this.clear(),
      f: () => scatter.fit(),
      l: () => this.#lasso.click(),
      "+": () => scatter.zoom(ZOOM_STEP),
      "=": () => scatter.zoom(ZOOM_STEP),
      "-": () => scatter.zoom(1 / ZOOM_STEP),
      ArrowLeft: () => scatter.pan(PAN_PIXELS, 0),
      ArrowRight: () => scatter.pan(-PAN_PIXELS, 0),
      ArrowUp: () => scatter.pan(0, PAN_PIXELS),
      ArrowDown: () => scatter.pan(0, -PAN_PIXELS),
    });
  }

  async open(client, map) {
    const asked = readLink()["map.colour"];
    const [key] = map.colourings.find(([each]) => each === asked) ?? map.colourings[0];
    const [places, rows, colouring] = await Promise.all([
      client.array("places/pca", Float32Array),
      client.array("rows", Float64Array),
      client.json(`colours?${new URLSearchParams({ by: key })}`),
    ]);
    Object.assign(this, { client, map, rows });
    this.#turns = {};
    this.#search.hidden = !map.takesText;
    this.element.hidden = false;
    this.clear();
    this.#showPlaces("pca", places);
    this.#showColouring(key, colouring);
    if (asked && asked !== key) {
      refuseKey("map.colour", "This map has no such colour. Choose one under “Colour by”.");
    }
    this.#followProjection();
  }

  /** For a map that stays. Verdicts, findings and scores are made in other tabs, so its colours are fetched again. */
  followLink() {
    if (!this.client || this.client.closed || this.element.hidden) return;
    this.#colour(readLink()["map.colour"] ?? this.map.colourings[0][0]);
    this.#followProjection();
  }

  #followProjection() {
    const wanted = readLink()["map.projection"] === "tsne" ? "tsne" : "pca";
    if (wanted !== this.#projection) this.#project(wanted);
  }

  showError(message) {
    this.#retry = this.redraw;
    this.#status.show({ error: message });
  }

  repaint() {
    if (this.#colouring) this.#paint();
  }

  describe(points) {
    return this.client.json(`points?${new URLSearchParams(points.map((point) => ["point", point]))}`);
  }

  colourOf(point) {
    return css(this.#words[this.#colouring.codes[point]]);
  }

  /** Plays a point. One that was clicked on the map gets a list of its neighbours, unless it is in the selection. */
  async pick(point, onMap = false) {
    this.picked = point;
    this.#status.show({});
    this.scatter.mark({ picked: point });
    this.scatter.reveal(point);
    this.playlist.play(this.client, [point]);
    const about = await this.client.attempt(this.#describeOne(point));
    if (!about || point !== this.picked) return;
    this.details.showPoint(about);
    if (onMap && !(this.#listing?.lit && this.#listing.points.includes(point))) this.listNeighbours(about);
  }

  toggle(points) {
    if (this.playlist.current === null) this.playlist.play(this.client, points);
    else this.playlist.stop();
  }

  clear() {
    this.picked = null;
    this.playlist.stop();
    this.scatter.mark({ picked: null });
    this.details.showPoint(null);
    this.#showList(null);
    this.#status.show({});
  }

  async listNeighbours({ point, name }) {
    const turn = this.#take("list");
    const found = await this.client.attempt(this.client.json(`points/${point}/neighbours`));
    const about = found?.points.length ? "By cosine in the full space." : "There is no other point.";
    if (found && turn()) this.#showList({ ...found, title: `Most like ${name}`, about });
  }

  listNearUpload(label) {
    const title = `Most like ${label.replace("uploads/", "")}`;
    this.#list("upload", label, () => ({ title, about: "By cosine in the full space." }));
  }

  download(points, suffix) {
    const options = {
      method: "POST",
      body: JSON.stringify([...points]),
      headers: { "Content-Type": "application/json" },
    };
    const save = async () => {
      const response = await this.client.fetch(`download/points.${suffix}?projection=${this.#projection}`, options);
      await saveAs(response, `map.${suffix}`);
    };
    this.client.attempt(save());
  }

  #listForText(text) {
    if (text)
      this.#list("text", text, () => ({ title: `“${text}”`, about: "By the model's own score for this text." }));
  }

  #listOutliers() {
    this.#list("outliers", "", ({ points }) => ({
      title: "Outliers",
      about: points.length
        ? "The loneliest first, by mean cosine with the nearest five of other clips."
        : "There is no other point.",
    }));
  }

  #listDuplicates() {
    const cosine = `a cosine of ${this.map.duplicateSimilarity} or more`;
    this.#list("duplicates", "", ({ points, total }) => {
      const some = total > points.length ? `The first ${count(points.length)} of ` : "";
      const about = total
        ? `${some}${counted(total, "point")}, in groups with ${cosine}.`
        : `No two ${this.map.noun}s have ${cosine}.`;
      return { title: "Near-duplicates", about };
    });
  }

  async #list(kind, about, headings) {
    const state = await this.#work("list", { kind, about }, () => this.#list(kind, about, headings));
    const found = state?.result;
    if (found) this.#showList({ ...found, ...headings(found), lit: found.points.length > 0 });
  }

  #select(points, about) {
    if (!points.length) return this.clear();
    this.#showList({ title: `${counted(points.length, "point")} selected`, about, points, lit: true });
  }

  #showList(listing) {
    this.#take("list");
    this.#listing = listing;
    this.scatter.mark({
      lit: listing?.lit ? Uint32Array.from(listing.points) : null,
      ringed: listing?.scores ? listing.points : [],
    });
    this.details.showList(listing);
  }

  #chooseProjection(projection) {
    writeLink({ "map.projection": projection === "pca" ? null : projection }, { step: true });
    this.#project(projection);
  }

  async #project(projection) {
    const { client } = this;
    if (!(await this.#work("arrange", { projection }, () => this.#project(projection)))) return;
    const turn = this.#take("arrange");
    const places = await client.attempt(client.array(`places/${projection}`, Float32Array));
    if (places && turn()) this.#showPlaces(projection, places);
  }

  #showPlaces(projection, places) {
    const { count: points, arranged } = this.map;
    const sampled =
      points > arranged ? ` It arranged ${count(arranged)} points, and the rest lie beside their nearest.` : "";
    const meanings = {
      pca: "PCA shows the two directions in which the points differ most. t-SNE parts clusters better.",
      tsne: `t-SNE keeps similar points together; gaps between clusters mean little.${sampled}`,
    };
    this.#projection = projection;
    for (const button of this.#switch) button.ariaPressed = button.value === projection;
    fill(this.#hint, meanings[projection]);
    this.scatter.setPlaces(places);
  }

  async #colour(key) {
    const turn = this.#take("colours");
    const colouring = await this.client.attempt(this.client.json(`colours?${new URLSearchParams({ by: key })}`));
    if (colouring && turn()) this.#showColouring(key, colouring);
  }

  #showColouring(key, colouring) {
    this.#colourKey = key;
    this.#colouring = { ...colouring, codes: fromBase64(colouring.codes) };
    this.#paint();
  }

  #paint() {
    const { codes } = this.#colouring;
    const [, title] = this.#colouring.choices.find(([key]) => key === this.#colourKey);
    const withCode = (code) => Uint32Array.from(codes.keys()).filter((point) => codes[point] === code);
    this.#words = inks(this.#colouring, isDark());
    this.scatter.setColouring(this.#colouring);
    this.details.recolour();
    showLegend(this.#colouring.choices, this.#colourKey, this.#colouring, {
      onChoose: (key) => {
        writeLink({ "map.colour": key }, { step: true });
        this.#colour(key);
      },
      onSelect: ({ code, name }) => this.#select(withCode(code), `${title}: ${name}`),
    });
  }

  async #describeOne(point) {
    return (await this.describe([point]))[0];
  }

  /** Returns a function that says whether this is still the latest request in its slot. */
  #take(slot) {
    const turns = this.#turns;
    const turn = Symbol(slot);
    turns[slot] = turn;
    return () => turns === this.#turns && turns[slot] === turn;
  }

  /** Runs a task on the server, and shows its progress. Resolves to its last state if it succeeds, or to null. */
  async #work(slot, body, retry) {
    const { client } = this;
    const isLatest = this.#take(slot);
    const show = ({ url, progress, error }) => {
      this.#retry = retry;
      this.#cancel = () => {
        this.#take(slot);
        this.#status.show({});
        client.attempt(cancelTask(url));
      };
      this.#status.show(isLatest() ? { progress, error } : {});
    };
    let state;
    try {
      for await (state of followTask(`${client.url}/${slot}`, { body, signal: client.signal })) {
        show(state);
        if (!isLatest()) return null;
      }
    } catch ({ message }) {
      show(client.closed ? {} : { error: message });
      return null;
    }
    return state.error || state.cancelled ? null : state;
  }
}
