import { clock } from "../../shared/format.js";

const STEPS = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600,
];
const LABEL_PIXELS = 70;

export function rulerLane(viewport) {
  return {
    title: "",
    height: 24,
    pans: true,
    dependsOn: () => [viewport.duration],
    draw(context, { start, end, width, height, colours }) {
      const step = STEPS.find((each) => (each / (end - start)) * width >= LABEL_PIXELS) ?? 4 * 3600;
      const decimals = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
      context.font = "11px system-ui, sans-serif";
      context.fillStyle = colours.muted;
      for (let index = Math.floor(start / step); index * step < end; index++) {
        const x = Math.round(viewport.place(index * step) * width);
        context.fillRect(x, height - 14, 1, 14);
        if (x < width - 50) context.fillText(clock(index * step, decimals), x + 4, height - 5);
      }
      if (end - start >= viewport.duration) return;
      context.fillStyle = colours.line; // where this view lies in the whole
      context.fillRect(0, 0, width, 3);
      context.fillStyle = colours.wave;
      const { duration } = viewport;
      context.fillRect((start / duration) * (width - 3), 0, 3 + ((end - start) / duration) * width, 3);
    },
  };
}
