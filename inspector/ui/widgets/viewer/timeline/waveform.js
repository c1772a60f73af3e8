import { range, significant } from "../../shared/format.js";
import { framesAcross } from "../data/axes.js";

const SAMPLES_UNDER_SECONDS = 6; // a closer view is drawn from the samples themselves

export function waveformLane(client, sound, axis) {
  const picture = client.soundPicture(sound, "waveform");
  const { channels, duration } = sound.about;
  const { rate } = sound;
  const peak = picture.limits[1];
  const sampleAt = (index, channel) => sound.peek(Math.floor(index / rate))?.[channel][index % rate];
  const secondsIn = ({ start, end }) => range(Math.floor(start), Math.ceil(Math.min(end, duration)));
  const isClose = (frame) => frame.end - frame.start < SAMPLES_UNDER_SECONDS;
  const hasSamples = (frame) => isClose(frame) && secondsIn(frame).every((second) => sound.peek(second));

  /** A function that gives a channel's lowest and highest value in a pixel column, or null if there is none. */
  function fromOverview(frame) {
    const frames = framesAcross(axis, frame);
    const bytes = picture.sample(frames, ((frame.end - frame.start) * axis.rate) / frame.width);
    return (x, channel) => {
      const at = (x * channels + channel) * 2;
      return picture.has(frames[x]) ? [-picture.valueOf(bytes[at + 1]), picture.valueOf(bytes[at])] : null;
    };
  }

  function fromSamples({ start, end, width }) {
    const between = (position, channel) => {
      const [a, b] = [Math.floor(position), Math.ceil(position)].map((index) => sampleAt(index, channel) ?? 0);
      return a + (b - a) * (position % 1);
    };
    return (x, channel) => {
      const [from, to] = [x, x + 1].map((edge) => (start + (edge / width) * (end - start)) * rate);
      if (from >= duration * rate) return null;
      let [low, high] = [between(from, channel), between(to, channel)].sort((a, b) => a - b);
      for (let index = Math.ceil(from); index < to; index++) {
        const value = sampleAt(index, channel) ?? 0;
        low = Math.min(low, value);
        high = Math.max(high, value);
      }
      return [low, high];
    };
  }

  return {
    key: "waveform",
    title: "Waveform",
    subtitle: sound.about.codec ? "decoded" : `±${significant(peak, 2)}`,
    height: channels === 1 ? 52 : 64,
    ticks: () => (channels === 2 ? ["L", "R"].map((text, index) => ({ y: 0.25 + index / 2, text })) : []),
    dependsOn: (frame) => [picture.version, hasSamples(frame)],
    draw(context, frame) {
      const reach = hasSamples(frame) ? fromSamples(frame) : fromOverview(frame);
      const half = frame.height / channels / 2;
      const scale = (half - 1) / peak;
      context.fillStyle = frame.colours.wave;
      for (let channel = 0; channel < channels; channel++) {
        for (let x = 0; x < frame.width; x++) {
          const span = reach(x, channel);
          if (!span) continue;
          const top = (2 * channel + 1) * half - span[1] * scale;
          context.fillRect(x, top - 0.5, 1, Math.max(span[1] - span[0], 0) * scale + 1);
        }
      }
    },
    describe(time, y) {
      const channel = Math.floor(y * channels);
      const value = sampleAt(Math.round(time * rate), channel);
      if (time >= duration) return null;
      if (value !== undefined) return `sample value ${significant(value)}`;
      const high = picture.at(axis.frameAt(time), 2 * channel);
      return high && `reaches about ${significant(high.value, 2)}`;
    },
    settle(frame, hoverTime) {
      const hovered = hoverTime === null ? [] : [Math.floor(hoverTime)];
      sound.want([...hovered, ...(isClose(frame) ? secondsIn(frame) : [])], client.changed);
    },
  };
}
