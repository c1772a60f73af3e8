import { xOf } from "../data/axes.js";

const NEAR_SHARE = 0.008; // of the view: how close the pointer must be to a fault
const MARK_PIXELS = 5;

/** A red bar for each silent or damaged span, and a pointer at each fault. */
export function faultLane({ first, silences, damage = [] }, viewport) {
  return {
    key: "faults",
    title: "Faults",
    height: 16,
    dependsOn: () => [],
    draw(context, frame) {
      context.fillStyle = frame.colours.fault;
      for (const [start, end] of [...silences, ...damage]) {
        const left = xOf(start, frame);
        context.fillRect(left, MARK_PIXELS + 2, Math.max(xOf(end, frame) - left, 2), frame.height);
      }
      for (const { at } of first) {
        const x = xOf(at, frame);
        context.fill(new Path2D(`M${x - MARK_PIXELS} 0h${2 * MARK_PIXELS}L${x} ${MARK_PIXELS + 2}z`));
      }
    },
    describe(time) {
      const near = first.find(({ at }) => Math.abs(at - time) < viewport.span * NEAR_SHARE);
      const holds = ([start, end]) => time >= start && time < end;
      return near?.message ?? (silences.some(holds) ? "silent" : damage.some(holds) && "damaged");
    },
  };
}
