import { range, significant } from "../../shared/format.js";
import { seriesColour } from "../../shared/palettes.js";
import { framesIn, xOf } from "../data/axes.js";
import { trackName } from "../parts.js";

const CURVE_PIXELS = 64;
const SPAN_PIXELS = 13;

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

/** A curve for each prompt. Probabilities also get a threshold, and a row of spans for each prompt. */
export function scoresLane(track, state) {
  const { prompts, columns } = track;
  const hasEvents = track.threshold !== null;

  function limits() {
    if (hasEvents) return [0, 1];
    track.limits ??= [Math.min, Math.max].map((pick) => track.values.reduce((a, b) => pick(a, b), 0));
    return track.limits;
  }

  function drawCurve(context, frame, prompt, yOf) {
    context.beginPath();
    for (const at of range(...framesIn(track.axis, frame.start, frame.end))) {
      const y = yOf(track.values[at * columns + prompt]);
      context.lineTo(xOf(track.axis.startOf(at), frame), y);
      context.lineTo(xOf(track.axis.endOf(at), frame), y);
    }
    context.stroke();
  }

  return {
    title: track.model,
    subtitle: hasEvents ? "probability" : trackName(track),
    height: CURVE_PIXELS + (hasEvents ? SPAN_PIXELS * columns : 0),
    dependsOn: () => [track.loaded, state.threshold],
    draw(context, frame) {
      if (!track.loaded) return;
      const [low, high] = limits();
      const { width, colours } = frame;
      const yOf = (value) => 4 + (1 - (value - low) / (high - low || 1)) * (CURVE_PIXELS - 8);
      const threshold = thresholdOf(track, state);
      Object.assign(context, { lineWidth: 1.5, font: "10px system-ui, sans-serif", fillStyle: colours.muted });
      for (let x = 0; x < width; x += 8) context.fillRect(x, yOf(threshold ?? 0), 4, 1);
      for (const [prompt, text] of prompts.entries()) {
        context.strokeStyle = seriesColour(prompt);
        drawCurve(context, frame, prompt, yOf);
        if (!hasEvents) continue;
        const top = CURVE_PIXELS + prompt * SPAN_PIXELS;
        context.fillStyle = `${seriesColour(prompt)}88`;
        for (const [from, to] of spansOf(track, prompt, threshold, state.scene.duration)) {
          context.fillRect(xOf(from, frame), top, Math.max(1, xOf(to, frame) - xOf(from, frame)), SPAN_PIXELS - 2);
        }
        context.fillStyle = `${colours.empty}d0`;
        context.fillRect(0, top, context.measureText(text).width + 8, SPAN_PIXELS - 2);
        context.fillStyle = colours.text;
        context.fillText(text, 4, top + 9);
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
