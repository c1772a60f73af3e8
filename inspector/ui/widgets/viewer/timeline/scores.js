import { range, significant } from "../../shared/format.js";
import { seriesColour } from "../../shared/palettes.js";
import { framesIn, xOf } from "../data/axes.js";
import { trackName } from "../parts.js";

const CURVE_PIXELS = 72;
const LOWEST_CURVE_PIXELS = 28;
const MARGIN_PIXELS = 5; // above and below the curves
const NAME_PIXELS = 13;
const SPAN_PIXELS = 7; // under each name

export const thresholdOf = (track, state) => (track.threshold === null ? null : (state.threshold ?? track.threshold));

/** [start, end] in seconds of each run of frames in which the prompt is above the threshold. */
export function spansOf({ values, columns, frames, axis }, prompt, threshold, duration) {
  const spans = [];
  const above = (frame) => values[frame * columns + prompt] > threshold;
  for (let frame = 0; frame < frames; frame++) {
    if (above(frame) && !above(frame - 1)) spans.push([axis.startOf(frame)]);
    if (above(frame) && !above(frame + 1)) spans.at(-1).push(Math.min(axis.endOf(frame), duration));
  }
  return spans;
}

/** A curve for each prompt, and their names. Probabilities also get a threshold, and spans under each name. */
export function scoresLane(track, state) {
  const { prompts, columns } = track;
  const [low, high] = track.limits;
  const hasEvents = track.threshold !== null;
  const keyPixels = hasEvents ? columns * (NAME_PIXELS + SPAN_PIXELS + 1) + 2 : NAME_PIXELS + 2; // under the curves
  const yOf = (value, height) =>
    MARGIN_PIXELS + (1 - (value - low) / (high - low || 1)) * (height - keyPixels - 2 * MARGIN_PIXELS);
  const marks = [...new Set(hasEvents ? [1, 0.5, 0] : [high, 0, low])];

  function drawCurves(context, frame) {
    const { width, height, colours } = frame;
    context.fillStyle = colours.line;
    for (const value of marks) context.fillRect(0, Math.round(yOf(value, height)), width, 1);
    context.fillStyle = colours.muted;
    if (hasEvents) for (let x = 0; x < width; x += 8) context.fillRect(x, yOf(thresholdOf(track, state), height), 4, 1);
    for (const prompt of prompts.keys()) {
      Object.assign(context, { strokeStyle: seriesColour(prompt), lineWidth: 1.5 }).beginPath();
      for (const at of range(...framesIn(track.axis, frame.start, frame.end))) {
        const y = yOf(track.values[at * columns + prompt], height);
        context.lineTo(xOf(track.axis.startOf(at), frame), y);
        context.lineTo(xOf(track.axis.endOf(at), frame), y);
      }
      context.stroke();
    }
  }

  /** Returns where the name ends. */
  function drawName(context, { colours }, prompt, left, top) {
    context.fillStyle = seriesColour(prompt);
    context.fillRect(left + 4, top + 6, 8, 2);
    context.fillStyle = colours.text;
    context.fillText(prompts[prompt], left + 16, top + 10);
    return left + 24 + context.measureText(prompts[prompt]).width;
  }

  function drawSpans(context, frame, prompt, top) {
    context.fillStyle = `${seriesColour(prompt)}22`;
    context.fillRect(0, top, frame.width, SPAN_PIXELS);
    context.fillStyle = seriesColour(prompt);
    for (const [from, to] of spansOf(track, prompt, thresholdOf(track, state), state.scene.duration)) {
      context.fillRect(xOf(from, frame), top, Math.max(1, xOf(to, frame) - xOf(from, frame)), SPAN_PIXELS);
    }
  }

  return {
    title: track.model,
    subtitle: hasEvents ? "probability" : trackName(track),
    height: CURVE_PIXELS + keyPixels,
    lowest: LOWEST_CURVE_PIXELS + keyPixels,
    ticks: (height) => marks.map((value) => ({ y: yOf(value, height) / height, text: significant(value, 2) })),
    dependsOn: () => [track.loaded, state.threshold],
    draw(context, frame) {
      if (!track.loaded) return;
      drawCurves(context, frame);
      context.font = "10px system-ui, sans-serif";
      let [left, top] = [0, frame.height - keyPixels];
      for (const prompt of prompts.keys()) {
        const right = drawName(context, frame, prompt, left, top);
        if (hasEvents) {
          drawSpans(context, frame, prompt, top + NAME_PIXELS);
          top += NAME_PIXELS + SPAN_PIXELS + 1;
        } else left = right;
      }
    },
    describe(time) {
      const frame = track.axis?.frameAt(time);
      if (!(frame >= 0 && frame < track.frames)) return null;
      const scores = prompts.map((text, prompt) => [text.slice(0, 30), track.values[frame * columns + prompt]]);
      const best = scores.sort((a, b) => b[1] - a[1]).slice(0, 3);
      return best.map(([text, value]) => `${text} ${significant(value, 3)}`).join(" · ");
    },
  };
}
