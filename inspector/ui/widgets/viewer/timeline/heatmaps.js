// The lanes that are pictures: spectrograms, their difference, and embeddings.

import { clamp, count, signed, significant } from "../../shared/format.js";
import { MAGMA, paint } from "../../shared/palettes.js";
import { framesAcross, framesIn } from "../data/axes.js";
import { trackName } from "../parts.js";

const magma = () => MAGMA;
const diverging = (colours) => colours.diverging;

/** `combine` makes one value of the pictures' values. `axis()` is undefined while the track loads. */
function heatmap(pictures, axis, describe, { palette, limits: [low, high], unit, combine = (value) => value }) {
  const [first, second = first] = pictures;
  const { rows } = first;
  let shades; // a shade for each pair of bytes, at the first picture's byte plus 256 times the second's
  const shade = (a, b) =>
    clamp(((combine(first.valueOf(a), second.valueOf(b)) - low) / (high - low || 1)) * 255, 0, 255);

  return {
    scale: { palette, unit, low: significant(low, 3), high: significant(high, 3) },
    dependsOn: () => [axis(), first.version, second.version],
    draw(context, frame) {
      if (!axis()) return;
      const { width, height } = frame;
      const frames = framesAcross(axis(), frame);
      const [a, b] = pictures.map((each) => each.sample(frames, ((frame.end - frame.start) * axis().rate) / width));
      shades ??= new Uint8Array(b ? 65536 : 256).map((_, pair) => shade(pair & 255, pair >> 8));
      const present = frames.map((each) => first.has(each) && second.has(each));
      const pixels = colourIn(a, b, present, shades, palette(frame.colours).pixels);
      paint(context, pixels, width, width, height, rows > height);
    },
    describe(time, y) {
      if (!axis()) return null;
      const frame = axis().frameAt(time);
      const row = clamp(Math.floor((1 - y) * rows), 0, rows - 1);
      if (frame < 0 || pictures.some((picture) => frame >= picture.frames)) return null;
      const cells = pictures.map((picture) => picture.at(frame, row));
      if (cells.includes(null)) return "not decoded yet";
      const about = cells.every((cell) => cell.exact) ? "" : "≈ ";
      return describe(combine(...cells.map((cell) => cell.value)), about, row, frame);
    },
    settle(frame, hoverTime) {
      if (!axis()) return;
      for (const picture of pictures) {
        if (picture.stride > 1) picture.sharpen(...framesIn(axis(), frame.start, frame.end));
        if (hoverTime !== null) picture.sharpen(axis().frameAt(hoverTime), axis().frameAt(hoverTime) + 1);
      }
    },
  };
}

/** Bytes [pixels, rows] of one picture or two, as RGBA words [rows, pixels] with the first row at the bottom. */
function colourIn(a, b, present, shades, colours) {
  const width = present.length;
  const rows = a.length / width;
  const pixels = new Uint32Array(a.length);
  for (let row = 0; row < rows; row++) {
    for (let x = 0, at = row, to = (rows - 1 - row) * width; x < width; x++, at += rows, to++) {
      if (present[x]) pixels[to] = colours[shades[b ? a[at] | (b[at] << 8) : a[at]]];
    }
  }
  return pixels;
}

const hertzTicks = (frequencies) => () =>
  [500, 1000, 2000, 4000, 8000, 16000].flatMap((hertz) => {
    const y = 1 - frequencies.findIndex((each) => each >= hertz) / frequencies.length;
    return y > 0.05 && y < 1 ? { y, text: hertz < 1000 ? String(hertz) : `${hertz / 1000}k` } : [];
  });

const band = (frequencies, row) => `${count(Math.round(frequencies[row]))} Hz`;

export function melLane(title, subtitle, picture, axis, { frequencies, shownDb }) {
  const describe = (value, about, row) => `${band(frequencies, row)} · ${about}${signed(value, 1)} dB`;
  const drawing = heatmap([picture], () => axis, describe, { palette: magma, limits: shownDb, unit: "dB" });
  return { title, subtitle, height: 104, ticks: hertzTicks(frequencies), ...drawing };
}

export function differenceLane(pictures, axis, { frequencies, shownDb: [floor], differenceDb }) {
  const describe = (value, about, row) => `${band(frequencies, row)} · decoded ${about}${signed(value, 1)} dB`;
  const combine = (source, decoded) => Math.max(decoded, floor) - Math.max(source, floor);
  const limits = [-differenceDb, differenceDb];
  const drawing = heatmap(pictures, () => axis, describe, { palette: diverging, limits, unit: "dB", combine });
  return {
    key: "difference",
    title: "Difference",
    subtitle: "decoded − source",
    height: 88,
    ticks: hertzTicks(frequencies),
    ...drawing,
  };
}

export function embeddingLane(track) {
  const { picture, order, mean, spread, columns } = track;
  const describe = (score, about, row, frame) =>
    `frame ${frame} · dimension ${order[row]} = ${about}${significant(score * spread[row] + mean[row])}`;
  const scale = { palette: diverging, limits: picture.limits, unit: "σ" };
  const drawing = heatmap([picture], () => track.axis, describe, scale);
  const dimensions = picture.rows < columns ? `${picture.rows} of ${columns} dims` : `${columns} dims`;
  return { title: track.model ?? track.name, subtitle: `${trackName(track)}\n${dimensions}`, height: 72, ...drawing };
}

export function spectrogramLane(track) {
  const { picture, frequencies } = track;
  const describe = (value, about, row) => `${band(frequencies, row)} · ${about}${significant(value)}`;
  const drawing = heatmap([picture], () => track.axis, describe, { palette: magma, limits: picture.limits });
  return { title: track.model, subtitle: track.name, height: 96, ticks: hertzTicks(frequencies), ...drawing };
}
