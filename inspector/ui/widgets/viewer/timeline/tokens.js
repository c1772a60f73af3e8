import { range, significant } from "../../shared/format.js";
import { paint } from "../../shared/palettes.js";
import { framesAcross, framesIn, xOf } from "../data/axes.js";
import { dotted, trackName } from "../parts.js";

const CELL_PIXELS = 5; // narrower frames are drawn as a picture, and cannot be picked
const MOST_FAULTS = 20000; // marked in red
const TEXT_PIXELS = 9; // lower rows have no room for their ids
const CHARACTER_PIXELS = 6.2;
const WORDS_PIXELS_A_SECOND = 95; // from this zoom on, there is room for the letters of speech

/** Steps of the golden ratio keep neighbouring ids apart. */
const shadeOf = (id) => Math.floor(((Math.abs(id) * 0.61803398875) % 1) * 256);

/** An id as it is shown in a cell. */
export function labelOf({ labels }, id) {
  const label = labels?.[id] ?? String(id);
  return label.replaceAll(" ", "␣") || "·";
}

/** How many frames an id lasts. It is more than one in a slower codebook. */
export const strideOf = ({ strides }, column) => strides?.[column] ?? 1;

/** The first and last frame of each of a column's ids that lie in frames [first, stop). */
export function cellsIn(track, column, first, stop) {
  const stride = strideOf(track, column);
  const cells = [];
  for (let at = first - ((first + track.phase) % stride); at < stop && first < stop; at += stride) {
    cells.push({ from: Math.max(at, 0), to: Math.min(at + stride, track.frames) - 1 });
  }
  return cells;
}

/** A cell's id, with all the frames that have it in that column. */
export function tokenAt(track, frame, column) {
  const idAt = (at) => track.values[at * track.columns + column];
  const id = idAt(frame);
  return { track, frame, column, id, frames: range(0, track.frames).filter((at) => idAt(at) === id) };
}

/** One row for each codebook. */
export function tokenLane(track, state) {
  const { columns, vocabulary, labels } = track;
  const usualRowHeight = columns === 1 ? 30 : columns <= 4 ? 18 : 13;
  const idAt = (frame, column) => track.values[frame * columns + column];
  const isFault = (id, column) => id < 0 || id >= (vocabulary[column] ?? Infinity);
  const cellPixels = ({ start, end, width }, column) =>
    (width * strideOf(track, column)) / ((end - start) * track.axis.rate);

  function findFaults() {
    const faults = [];
    for (let at = 0; at < track.values.length && faults.length < MOST_FAULTS; at++) {
      if (isFault(track.values[at], at % columns)) faults.push(at);
    }
    return faults;
  }

  function drawPicture(context, frame) {
    const { width, height, colours } = frame;
    const frames = framesAcross(track.axis, frame);
    const pixels = new Uint32Array(width * columns);
    for (let x = 0; x < width; x++) {
      if (frames[x] < 0 || frames[x] >= track.frames) continue;
      for (let column = 0; column < columns; column++) {
        const id = idAt(frames[x], column);
        if (labels?.[id] !== "") pixels[column * width + x] = colours.tokens.pixels[shadeOf(id)];
      }
    }
    paint(context, pixels, width, width, height);
  }

  /** Faults and the picked id are drawn on top, so that they show at any zoom. */
  function drawMarks(context, frame) {
    const [first, stop] = framesIn(track.axis, frame.start, frame.end);
    const rowHeight = frame.height / columns;
    const mark = (at, column) => {
      const left = xOf(track.axis.startOf(at), frame);
      const right = xOf(track.axis.endOf(at), frame);
      context.fillRect(left, column * rowHeight, Math.max(right - left, 2), rowHeight);
    };
    const chosen = state.picked?.track === track ? state.picked : null;
    if (chosen) {
      context.fillStyle = `${frame.colours.empty}b8`;
      context.fillRect(0, 0, frame.width, frame.height);
      context.fillStyle = frame.colours.picked;
      for (const at of chosen.frames) if (at >= first && at < stop) mark(at, chosen.column);
    }
    track.faults ??= findFaults();
    context.fillStyle = frame.colours.fault;
    for (const at of track.faults) mark(Math.floor(at / columns), at % columns);
  }

  function drawGrid(context, frame) {
    const rowHeight = frame.height / columns;
    if (rowHeight < CELL_PIXELS) return;
    for (let column = 1; column < columns; column++) context.clearRect(0, column * rowHeight - 0.5, frame.width, 1);
    for (let column = 0; column < columns; column++) {
      if (cellPixels(frame, column) < CELL_PIXELS) continue;
      for (const { from } of cellsIn(track, column, ...framesIn(track.axis, frame.start, frame.end))) {
        context.clearRect(Math.round(xOf(track.axis.startOf(from), frame)), column * rowHeight, 1, rowHeight);
      }
    }
  }

  function drawText(context, frame) {
    const rowHeight = frame.height / columns;
    if (rowHeight < TEXT_PIXELS) return;
    const [first, stop] = framesIn(track.axis, frame.start, frame.end);
    if (!labels && range(0, columns).every((column) => cellPixels(frame, column) < CELL_PIXELS)) return;
    track.widest ??= labels ? 1 : String(track.values.reduce((most, id) => Math.max(most, id), 0)).length;
    const fitsWords = labels && frame.width / (frame.end - frame.start) >= WORDS_PIXELS_A_SECOND;
    Object.assign(context, { font: `${labels ? 11 : 10}px ui-monospace, monospace`, textAlign: "center" });
    Object.assign(context, { textBaseline: "middle", fillStyle: frame.colours.text });
    for (let column = 0; column < columns; column++) {
      const everyCell = cellPixels(frame, column) >= track.widest * CHARACTER_PIXELS + 3;
      if (!everyCell && !fitsWords) continue;
      const cells = cellsIn(track, column, first, stop);
      for (const cell of cells) cell.text = labelOf(track, idAt(cell.from, column));
      let free = -Infinity; // where the last word ended
      for (const { from, to, text } of everyCell ? cells : words(column, first, stop)) {
        const half = (text.length * CHARACTER_PIXELS) / 2;
        const x = Math.max(xOf((track.axis.startOf(from) + track.axis.endOf(to)) / 2, frame), free + half);
        context.fillText(text, x, (column + 0.5) * rowHeight + 0.5);
        if (!everyCell) free = x + half + CHARACTER_PIXELS;
      }
    }
  }

  /** Labels with their repeats merged, joined up to each space if the vocabulary has one. */
  function words(column, first, stop) {
    const found = [];
    let open = false;
    for (let at = first; at < stop; at++) {
      const label = labels[idAt(at, column)];
      if (!label || idAt(at, column) === idAt(at - 1, column)) continue;
      if (label !== " " && open) Object.assign(found.at(-1), { to: at, text: found.at(-1).text + label });
      else if (label !== " ") found.push({ from: at, to: at, text: label });
      open = label !== " " && labels.includes(" ");
    }
    return found;
  }

  function cellAt(time, y) {
    const frame = track.axis?.frameAt(time);
    const column = Math.floor(y * columns);
    return frame >= 0 && frame < track.frames ? { frame, column, id: idAt(frame, column) } : null;
  }

  return {
    title: track.model ?? track.name[0].toUpperCase() + track.name.slice(1),
    subtitle: track.model ? trackName(track) : "tokens",
    height: usualRowHeight * columns,
    ticks: () =>
      columns > 1 ? range(0, columns).map((column) => ({ y: (column + 0.5) / columns, text: String(column) })) : [],
    dependsOn: () => [track.loaded, state.picked],
    draw(context, frame) {
      if (track.loaded) for (const layer of [drawPicture, drawMarks, drawGrid, drawText]) layer(context, frame);
    },
    describe(time, y) {
      const cell = cellAt(time, y);
      if (!cell) return null;
      const { frame, column, id } = cell;
      const label = labels ? ` “${labelOf(track, id)}”` : "";
      const fault = isFault(id, column) ? " (out of range)" : "";
      const rate = track.strides && `${significant(track.axis.rate / strideOf(track, column))} Hz`;
      return dotted(`frame ${frame}`, columns > 1 && `codebook ${column}`, rate, `id ${id}${label}${fault}`);
    },
    pick(time, y, frame) {
      const cell = cellAt(time, y);
      if (!cell || cellPixels(frame, cell.column) < CELL_PIXELS) return null;
      return tokenAt(track, cell.frame, cell.column);
    },
  };
}
