import { clamp, range } from "../../shared/format.js";
import { LruMap } from "../../shared/lru.js";
import { SpanAxis } from "../data/axes.js";

const HEIGHT = 54;
const PICTURES_KEPT = 400;

/** Shows the nearest pictures that it has at once, and fetches the right ones when the view comes to rest. */
export function filmstripLane(client, video) {
  const slotOf = ({ height }) => clamp((height * video.width) / video.height, 24, 4 * height);
  const strip = client.keep("filmstrip", () => ({ pictures: new LruMap(PICTURES_KEPT), axis: null, loading: false }));
  const { pictures } = strip;
  if (!strip.axis) client.attempt(loadAxis());

  /** Slots are fixed in time, so that panning moves the pictures and does not change them. */
  function slots({ start, end, width, height }) {
    if (!strip.axis) return [];
    const slotPixels = slotOf({ height });
    const seconds = (slotPixels / width) * (end - start);
    const visible = range(Math.floor(start / seconds), Math.ceil(Math.min(end, video.duration) / seconds));
    return visible.map((slot) => ({
      x: slot * slotPixels - (start / seconds) * slotPixels,
      frame: clamp(strip.axis.frameAt((slot + 0.5) * seconds), 0, strip.axis.frames - 1),
    }));
  }

  async function loadAxis() {
    strip.axis = new SpanAxis(await client.array("video/times", Float64Array));
    client.changed();
  }

  async function load(frames) {
    strip.loading = true;
    const query = frames.map((frame) => `frame=${frame}`).join("&");
    const sprite = await createImageBitmap(await client.get(`video/pictures?${query}`, "blob"));
    const width = sprite.width / frames.length;
    for (const [index, frame] of frames.entries())
      pictures.set(frame, [sprite, index * width, 0, width, sprite.height]);
    strip.loading = false;
    client.changed();
  }

  return {
    key: "video",
    title: "Video",
    height: HEIGHT,
    dependsOn: () => [strip.axis, [...pictures.values()].at(-1)],
    draw(context, frame) {
      const loaded = [...pictures.keys()];
      if (!loaded.length) return;
      for (const slot of slots(frame)) {
        const nearest = loaded.reduce((a, b) => (Math.abs(b - slot.frame) < Math.abs(a - slot.frame) ? b : a));
        context.drawImage(...pictures.get(nearest), slot.x, 0, slotOf(frame) - 1, frame.height);
      }
    },
    describe(time) {
      const frame = strip.axis?.frameAt(time);
      return frame < strip.axis?.frames ? `frame ${frame}` : null;
    },
    settle(frame) {
      const missing = [...new Set(slots(frame).map((slot) => slot.frame))].filter((each) => !pictures.has(each));
      if (missing.length && !strip.loading) client.attempt(load(missing.slice(0, 100)));
    },
  };
}
