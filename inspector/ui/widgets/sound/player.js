import { clamp } from "../shared/format.js";

const AHEAD_SECONDS = 1.5; // to schedule, because a background tab runs timers only once a second
const LEAD_SECONDS = 0.05; // from scheduling to sounding
const FADE_SECONDS = 0.002; // the time constant of the fade between versions
const PREFETCH_SECONDS = { playing: 8, paused: 2 };

/**
 * Plays all versions at once from the same sample, with all but one muted, so a switch is only a change of gain.
 * Positions are in samples: `sample` counts in the media, `when` on the audio clock.
 */
export class Player {
  #context = null;
  #gains = new Map(); // by sound
  #segments = []; // scheduled, in order: {sample, length, when, nodes}
  #cursor = 0; // the next sample to schedule
  #timer = null;
  #loop = null;
  #levels = new Map(); // by sound
  #rate = 48000;
  #duration = 0;
  #sounds = [];
  #active = null;

  constructor(onChange) {
    this.changed = onChange;
  }

  get playing() {
    return this.#timer !== null;
  }

  /** Whether it should be sounding, but the audio has not arrived. */
  get waiting() {
    return this.playing && this.#scheduledUntil() <= this.#now();
  }

  get time() {
    const heard = this.playing ? this.#now() - (this.#context.outputLatency ?? 0) * this.#rate : 0;
    const segment = this.#segments.findLast(({ when }) => when <= heard) ?? this.#segments[0];
    return (segment ? segment.sample + clamp(heard - segment.when, 0, segment.length) : this.#cursor) / this.#rate;
  }

  load(sounds, active, rate, duration) {
    const { time, playing } = this;
    this.#sounds = sounds;
    this.#duration = duration;
    if (rate === this.#rate) return this.select(active);
    this.pause();
    this.#context?.close();
    this.#context = null;
    this.#gains.clear();
    this.#rate = rate;
    this.#active = active;
    this.seek(time);
    if (playing) this.play();
  }

  select(sound) {
    this.#active = sound;
    const now = this.playing ? this.#now() : 0;
    const gap = this.#segments.findIndex((each) => each.when + each.length > now && !this.#arrived(each.sample));
    if (gap >= 0) this.#unschedule(gap);
    this.#applyGains();
    this.#pump();
  }

  setLevels(levels) {
    this.#levels = levels;
    this.#applyGains();
  }

  /** `span` is [start, end] in seconds, or null. */
  setLoop(span) {
    this.#loop = span;
    const outside = span && (this.time < span[0] || this.time >= span[1]);
    this.seek(outside ? span[0] : this.time);
  }

  play() {
    if (this.playing || !this.#duration) return;
    this.#context ??= new AudioContext({ sampleRate: this.#rate });
    this.#context.resume();
    for (const sound of this.#sounds) sound.failed = false; // it is asked for again, so that Play is never dead
    if (this.#cursor >= this.#bounds()[1]) this.#cursor = this.#bounds()[0];
    this.#timer = setInterval(() => this.#pump(), 100);
    this.#applyGains();
    this.#pump();
  }

  pause() {
    const { time } = this;
    clearInterval(this.#timer);
    this.#timer = null;
    this.seek(time);
  }

  close() {
    this.pause();
    this.#context?.close();
  }

  seek(seconds) {
    this.#unschedule(0);
    this.#cursor = Math.round(clamp(seconds, 0, this.#duration) * this.#rate);
    this.#pump();
  }

  #now() {
    return Math.round(this.#context.currentTime * this.#rate);
  }

  #bounds() {
    return (this.#loop ?? [0, this.#duration]).map((seconds) => Math.round(seconds * this.#rate));
  }

  #scheduledUntil() {
    const last = this.#segments.at(-1);
    return last ? last.when + last.length : 0;
  }

  #arrived(sample) {
    return !this.#active || this.#active.peek(Math.floor(sample / this.#rate));
  }

  #unschedule(from) {
    const dropped = this.#segments.splice(from);
    if (!dropped.length) return;
    for (const { nodes } of dropped) for (const node of nodes.values()) node.stop();
    const played = clamp(this.#now() - dropped[0].when, 0, dropped[0].length);
    this.#cursor = dropped[0].sample + played;
    if (played) this.#segments = [];
  }

  #applyGains() {
    if (!this.#context) return;
    const levelOf = (sound) => (sound === this.#active ? (this.#levels.get(sound) ?? 1) : 0);
    // All fades begin at one moment in the near future. Fades that began apart would not sum to one.
    const when = this.#context.currentTime + LEAD_SECONDS;
    for (const [sound, { gain }] of this.#gains) {
      if (this.#segments.length) gain.setTargetAtTime(levelOf(sound), when, FADE_SECONDS);
      else gain.cancelScheduledValues(0).setValueAtTime(levelOf(sound), 0);
      if (!this.#sounds.includes(sound)) this.#gains.delete(sound);
    }
    for (const sound of this.#sounds.filter((each) => !this.#gains.has(each))) {
      this.#gains.set(sound, new GainNode(this.#context, { gain: levelOf(sound) }));
      this.#gains.get(sound).connect(this.#context.destination);
    }
  }

  /** Schedules the audio that has arrived, and asks for more. */
  #pump() {
    if (this.playing) {
      const ended = !this.#loop && this.#cursor >= this.#bounds()[1];
      if (this.waiting && (ended || this.#active?.failed)) {
        this.#segments = [];
        return this.pause();
      }
      this.#schedule();
    }
    const upcoming = this.#upcoming();
    for (const sound of new Set([this.#active, ...this.#sounds])) sound?.want(upcoming, () => this.#pump());
    this.changed();
  }

  #schedule() {
    const now = this.#now();
    const rate = this.#rate;
    const [start, end] = this.#bounds();
    const soonest = now + Math.round(LEAD_SECONDS * rate);
    while (this.#segments[1]?.when < now - rate) this.#segments.shift();
    while (this.#scheduledUntil() < now + AHEAD_SECONDS * rate) {
      if (this.#loop && this.#cursor >= end) this.#cursor = start;
      const sample = this.#cursor;
      if (sample >= end || !this.#arrived(sample)) break;
      const length = Math.min(rate - (sample % rate), end - sample);
      const when = this.#scheduledUntil() > now + 0.01 * rate ? this.#scheduledUntil() : soonest;
      this.#segments.push({ sample, length, when, nodes: new Map() });
      this.#cursor += length;
    }
    for (const segment of this.#segments) {
      const late = segment.when > now + 0.01 * rate ? 0 : soonest - segment.when;
      for (const sound of this.#sounds) if (!segment.nodes.has(sound)) this.#start(segment, sound, late);
    }
  }

  /** A version that arrives `late` joins in partway through the segment. */
  #start({ sample, length, when, nodes }, sound, late) {
    const rate = this.#rate;
    const channels = sound.peek(Math.floor(sample / rate));
    if (!channels || late >= length) return;
    const buffer = new AudioBuffer({ length: length - late, numberOfChannels: channels.length, sampleRate: rate });
    const offset = sample % rate;
    for (const [index, samples] of channels.entries()) {
      buffer.copyToChannel(samples.subarray(offset + late, offset + length), index);
    }
    const node = new AudioBufferSourceNode(this.#context, { buffer });
    node.connect(this.#gains.get(sound));
    node.start((when + late) / rate);
    node.stop((when + length) / rate); // if the page stalled and it began late, it would overlap the next
    nodes.set(sound, node);
  }

  #upcoming() {
    const [start, end] = this.#loop ?? [0, this.#duration];
    const seconds = [];
    const wanted = this.playing ? PREFETCH_SECONDS.playing : PREFETCH_SECONDS.paused;
    for (let second = Math.floor(this.time); seconds.length < wanted; second++) {
      if (second >= end && !this.#loop && seconds.length) break;
      if (second >= end) second = Math.floor(start);
      seconds.push(second);
    }
    return seconds;
  }
}
