import { fromBase64 } from "../../shared/bytes.js";
import { context2d, el, isDark, on } from "../../shared/dom.js";
import { clamp, clock, counted, significant } from "../../shared/format.js";
import { paint, theme, VIRIDIS } from "../../shared/palettes.js";
import { dotted, percent } from "../parts.js";
import { TrackPanel } from "./track-panel.js";

/** The PCA trajectory and the self-similarity matrix. A click on either moves the playhead. */
export class EmbeddingPanel extends TrackPanel {
  #plots = [];
  #sizes = new ResizeObserver(() => this.#draw());

  constructor(state) {
    super(state, "Embeddings");
  }

  tick() {
    if (!this.track?.loaded) return;
    const frame = clamp(this.track.axis.frameAt(this.state.player.time), 0, this.track.frames - 1);
    for (const { marker, placeOf } of this.#plots) {
      const [x, y] = placeOf(frame) ?? [0, 0];
      Object.assign(marker.style, { left: percent(x), top: percent(y) });
    }
  }

  content(track, summary) {
    this.#plots = [];
    this.#sizes.disconnect();
    const size = dotted(counted(track.frames, "frame"), counted(track.columns, "dimension"));
    const plots = [trajectory(track, summary), similarity(track, summary)].map((plot) => this.#figure(track, plot));
    return [el("p", {}, dotted(`${significant(track.rate)} Hz`, size)), el("div.plots", {}, plots)];
  }

  #draw() {
    for (const { canvas, draw } of this.#plots) {
      const { clientWidth: width, clientHeight: height } = canvas;
      if (width) draw(context2d(canvas, width, height), width, height);
    }
  }

  #figure(track, { name, caption, legend: [low, palette, high], draw, placeOf, frameAt, describe }) {
    const canvas = el("canvas", { role: "img", "aria-label": name });
    const marker = el("i.marker");
    const at = ({ offsetX, offsetY }) => [offsetX / canvas.clientWidth, offsetY / canvas.clientHeight];
    on(canvas, "click", (event) => this.state.seek(track.axis.startOf(frameAt(...at(event)))));
    on(canvas, "pointermove", (event) => (canvas.title = describe(...at(event))));
    this.#plots.push({ canvas, draw, marker, placeOf });
    this.#sizes.observe(canvas);
    const bar = el("i", { style: `background: linear-gradient(to right, ${palette.stops})` });
    return el(
      "figure",
      {},
      el("div.plot", {}, canvas, marker),
      el("div.legend", {}, low, bar, high),
      el("figcaption", {}, el("b", {}, name), ` ${caption}`),
    );
  }
}

function trajectory(track, { points, pointStride, explained }) {
  const scalers = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]);
    const low = Math.min(...values);
    const high = Math.max(...values);
    return (value) => (high - low > 1e-9 ? 0.05 + (0.9 * (value - low)) / (high - low) : 0.5);
  });
  const places = points.map(([x, y]) => [scalers[0](x), 1 - scalers[1](y)]);
  const frameAt = (x, y) => {
    const distances = places.map((place) => Math.hypot(place[0] - x, place[1] - y));
    return distances.indexOf(Math.min(...distances)) * pointStride;
  };
  return {
    name: "PCA trajectory",
    caption: `${explained.map((share) => `${(share * 100).toFixed(0)}%`).join(" and ")} of the variance`,
    legend: [clock(0, 0), VIRIDIS, clock(track.axis.endOf(track.frames - 1), 0)],
    frameAt,
    placeOf: (frame) => places[Math.floor(frame / pointStride)],
    describe: (x, y) => clock(track.axis.startOf(frameAt(x, y))),
    draw(context, width, height) {
      const radius = places.length > 800 ? 1.6 : 2.8;
      places.forEach(([x, y], index) => {
        context.fillStyle = context.strokeStyle = VIRIDIS.css[Math.round((index / (places.length - 1 || 1)) * 255)];
        context.globalAlpha = places.length > 800 ? 0.08 : 0.25;
        context.beginPath();
        const [lastX, lastY] = places[index - 1] ?? [x, y];
        context.moveTo(lastX * width, lastY * height);
        context.lineTo(x * width, y * height);
        context.stroke();
        context.globalAlpha = 1;
        context.beginPath();
        context.arc(x * width, y * height, radius, 0, 2 * Math.PI);
        context.fill();
      });
    },
  };
}

function similarity(track, { similarity: encoded, cellStride }) {
  const bytes = fromBase64(encoded);
  const side = Math.sqrt(bytes.length);
  const palette = theme(isDark()).diverging;
  const pixels = Uint32Array.from(bytes, (byte) => palette.pixels[byte]);
  const cellAt = (share) => clamp(Math.floor(share * side), 0, side - 1);
  const timeAt = (share) => clock(track.axis.startOf(cellAt(share) * cellStride));
  return {
    name: "Self-similarity",
    caption: "cosine, with the mean removed",
    legend: ["−1", palette, "1"],
    frameAt: (x) => cellAt(x) * cellStride,
    placeOf: (frame) => Array(2).fill((frame + 0.5) / (side * cellStride)),
    describe: (x, y) =>
      `${timeAt(x)} and ${timeAt(y)}: ${(bytes[cellAt(y) * side + cellAt(x)] / 127.5 - 1).toFixed(2)}`,
    draw: (context, width, height) => paint(context, pixels, side, width, height, side > width),
  };
}
