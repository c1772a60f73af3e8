import { clamp, range } from "../shared/format.js";
import { Decoding } from "../sound/decoding.js";
import { Player } from "../sound/player.js";
import { RegularAxis } from "./data/axes.js";
import { SOURCE } from "./data/client.js";
import { requireKnownKind } from "./timeline/lanes.js";
import { keptSizes, LaneSizes } from "./timeline/sizes.js";
import { tokenAt } from "./timeline/tokens.js";
import { Viewport } from "./timeline/viewport.js";

const SHORTEST_LOOP_SECONDS = 0.01;

const codecNames = (scene) => scene?.audio?.sounds.flatMap(({ codec }) => codec?.name ?? []) ?? [];

/**
 * What one viewer shows and plays, and the actions that change it. It draws nothing, but tells its listener
 * that the `playhead` has moved, that `lanes` need drawing, that `controls` are stale, or that the `layout` is new.
 */
export class ViewerState {
  client = null;
  scene = null;
  tracks = [];
  sounds = [];
  visible = false;
  channel = "mid";
  difference = false;
  level = "loudness";
  looping = false;
  editing = false; // whether the tools for editing tokens are open
  selection = null;
  picked = null; // {track, column, id, frames}
  threshold = null; // for the probabilities of events; null until the user moves it
  sizes = keptSizes; // of the lanes
  shown = {}; // what the heading and the cards have been asked to show. It is kept from row to row
  #heard = SOURCE; // the name of a codec, or the source
  #drawn = null; // the codec whose audio is drawn
  #earlierCodecs = null; // the names in this clip's last scene, if it had one
  #codebooks = new Map(); // by codec
  #decoding = null;
  #wantsEdited = false;
  #ownThresholds = null; // those that the models last gave

  constructor(notify) {
    this.notify = notify;
    this.viewport = new Viewport(() => notify("lanes"));
    this.player = new Player(() => notify("playhead"));
  }

  get source() {
    return this.sounds.find((sound) => !sound.about.codec);
  }

  get decoded() {
    const all = this.sounds.filter((sound) => sound.about.codec);
    return all.find((sound) => sound.about.codec.name === this.#drawn) ?? all[0];
  }

  get heard() {
    return (this.#heard === SOURCE ? this.source : this.decoded) ?? this.sounds[0];
  }

  /** The version that is decoded from edited tokens, if there is one. */
  get edited() {
    return this.sounds.find((sound) => sound.about.codec?.isEdited);
  }

  /** The version whose tokens an edit would change. Edits need the server. */
  get editable() {
    const sound = this.edited ?? this.decoded;
    return sound?.about.codec.columns && !this.scene.saved ? sound : null;
  }

  get codebooks() {
    return this.codebooksOf(this.decoded.about.codec);
  }

  /** What a saved view needs, to open as this one is now. */
  get choices() {
    const { difference, level, selection, looping, sizes, shown, picked } = this;
    return {
      ...{ difference, level, selection, looping, sizes, shown },
      heard: this.heard?.about.codec?.name ?? SOURCE,
      drawn: this.decoded?.about.codec.name,
      playhead: this.player.time,
      picked: picked && { track: picked.track.key, column: picked.column, id: picked.id },
    };
  }

  get comparison() {
    return this.decoded && this.client.comparison;
  }

  /** The view, the playhead and the selection stay if the scene is of the same clip or row. */
  show(client, scene) {
    scene?.tracks.forEach(requireKnownKind);
    const fresh = scene?.subject !== this.scene?.subject;
    if (client !== this.client) {
      this.picked = null;
      this.#earlierCodecs = fresh ? null : codecNames(this.scene);
    }
    // A codec that has just been ticked is the one that the user wants to hear.
    const added = this.#earlierCodecs && codecNames(scene).find((name) => !this.#earlierCodecs.includes(name));
    if (added) {
      this.#heard = this.#drawn = added;
      this.#earlierCodecs.push(added);
    }
    const edited = scene?.audio?.sounds.find(({ codec }) => codec?.isEdited);
    if (edited && this.#wantsEdited) this.#heard = this.#drawn = edited.codec.name;
    this.#wantsEdited = false;
    Object.assign(this, { client, scene, tracks: scene?.tracks.map((about) => client.track(about)) ?? [] });
    this.#followThresholds();
    if (fresh) {
      this.player.pause();
      Object.assign(this, { selection: null, looping: false, channel: scene?.audio?.channel ?? "mid" });
      this.viewport.fit();
    }
    if (!scene?.audio?.channels.includes(this.channel)) this.channel = "mid";
    this.viewport.setDuration(scene?.duration ?? 0);
    this.#arrange();
    if (fresh) {
      this.player.setLoop(null);
      this.player.seek(0);
    }
  }

  /** Takes on the `choices` of a saved view. Call it before the scene is shown, and `restorePlace` after. */
  restore({ difference = false, level = "loudness", sizes, shown = {}, heard = SOURCE, drawn }) {
    Object.assign(this, { difference, level, shown, sizes: new LaneSizes(sizes) });
    this.#heard = heard;
    this.#drawn = drawn;
  }

  /** The saved view's times count from `start`. */
  async restorePlace({ selection, looping = false, playhead = 0, picked }, start) {
    const within = (time) => clamp(time - start, 0, this.scene.duration);
    this.select(selection?.map(within), true);
    this.setLooping(looping);
    if (playhead - start < this.scene.duration) this.player.seek(within(playhead));
    await this.client.ready();
    const track = this.tracks.find(({ key }) => key === picked?.track);
    const at = track?.values.findIndex((id, at) => id === picked.id && at % track.columns === picked.column);
    if (at >= 0) this.pick(tokenAt(track, Math.floor(at / track.columns), picked.column));
  }

  setVisible(visible) {
    this.visible = visible;
    if (!visible && this.player.playing) this.player.pause();
  }

  /** Continues to decode what is on screen. */
  decode() {
    this.#decoding?.resume();
  }

  /** Changes `channel`, `difference`, `editing` or `level`. */
  set(changes) {
    Object.assign(this, changes);
    this.#arrange();
  }

  setThreshold(threshold) {
    this.threshold = threshold;
    this.notify("lanes");
  }

  hear(sound) {
    if (!sound) return;
    const drawn = this.decoded;
    this.#heard = sound.about.codec?.name ?? SOURCE;
    this.#drawn = sound.about.codec?.name ?? this.#drawn;
    if (this.decoded !== drawn) return this.#arrange();
    this.player.select(sound);
    this.notify("controls");
  }

  /** A row with no source has only its edited version to be compared with. */
  swap() {
    const other = this.sounds.find((sound) => sound !== this.heard);
    this.hear(this.heard === this.source ? this.decoded : (this.source ?? other));
  }

  /** The next scene is the result of an edit, which the user will want to hear. */
  hearEditedNext() {
    this.#wantsEdited = true;
  }

  setCodebooks(count) {
    this.#heard = this.decoded.about.codec.name;
    this.#codebooks.set(this.#heard, count);
    this.#arrange();
  }

  togglePlay() {
    if (this.player.playing) this.player.pause();
    else this.player.play();
  }

  /** A seek out of the selection ends it. */
  seek(time) {
    if (this.selection && (time < this.selection[0] || time > this.selection[1])) this.select(null, true);
    this.player.seek(time);
    this.viewport.reveal(this.player.time);
  }

  select(span, done) {
    this.selection = span && (!done || span[1] - span[0] >= SHORTEST_LOOP_SECONDS) ? span : null;
    if (done) this.setLooping(this.selection !== null);
    this.notify("playhead");
  }

  /** Moves the selection's start (0) or end (1) to the playhead. */
  selectTo(edge) {
    const span = this.selection ?? [0, this.scene.duration];
    this.select(span.with(edge, this.player.time), true);
  }

  /** Picks the id under the playhead. Each call moves on to the next column of tokens. */
  pickAtPlayhead() {
    const tracks = this.tracks.filter((track) => track.kind === "Tokens" && track.loaded);
    const columns = tracks.flatMap((track) => range(0, track.columns).map((column) => ({ track, column })));
    const last = columns.findIndex((each) => each.track === this.picked?.track && each.column === this.picked.column);
    const { track, column } = columns[(last + 1) % columns.length] ?? {};
    if (track) this.pick(tokenAt(track, clamp(track.axis.frameAt(this.player.time), 0, track.frames - 1), column));
  }

  setLooping(looping) {
    this.looping = looping;
    this.player.setLoop(looping ? (this.selection ?? [0, this.scene.duration]) : null);
    this.notify("controls");
  }

  zoom(factor) {
    const { viewport, player } = this;
    viewport.zoom(factor, viewport.contains(player.time) ? player.time : (viewport.start + viewport.end) / 2);
  }

  /** Picking the same id again clears it. */
  pick(token) {
    const same = ["track", "column", "id"].every((key) => token?.[key] === this.picked?.[key]);
    this.picked = same ? null : token;
    this.notify("lanes", "controls");
  }

  clear() {
    this.pick(null);
    if (this.selection) this.select(null, true);
  }

  /** Seeks to the next (1) or previous (-1) occurrence of the picked id. */
  jump(direction) {
    if (!this.picked) return;
    const { frames, track } = this.picked;
    const here = track.axis.frameAt(this.player.time);
    const ordered = direction > 0 ? frames : frames.toReversed();
    const frame = ordered.find((each) => (each - here) * direction > 0) ?? ordered[0];
    this.seek((track.axis.startOf(frame) + track.axis.endOf(frame)) / 2);
  }

  /** A scene's versions, each with as many codebooks as the user has chosen. */
  soundsOf(client, { audio }) {
    return audio.sounds.map((about) => {
      const count = this.codebooksOf(about.codec);
      return client.sound(count < about.codec?.codebooks ? `${about.name}-${count}` : about.name, about, audio.rate);
    });
  }

  codebooksOf(codec) {
    return codec?.codebooks && Math.min(this.#codebooks.get(codec.name) ?? Infinity, codec.codebooks);
  }

  /** A threshold that is set in a model's options is the newer wish, and takes the place of the slider's. */
  #followThresholds() {
    const own = this.tracks.flatMap(({ threshold }) => threshold ?? []).join();
    if (!own || own === this.#ownThresholds) return;
    this.#ownThresholds = own;
    this.threshold = null;
  }

  #arrange() {
    const { client, scene } = this;
    const audio = scene?.audio;
    this.sounds = audio ? this.soundsOf(client, scene) : [];
    this.soundAxis = audio && new RegularAxis(audio.time, Math.max(...audio.sounds.map(({ mel }) => mel.frames)));
    // Ask for the source's pictures now, before any audio and before the lanes are laid out.
    if (this.source) for (const view of [this.channel, "waveform"]) client.soundPicture(this.source, view);
    this.#followDecoding();
    this.player.load(this.sounds, this.heard, audio?.rate ?? 48000, scene?.duration ?? 0);
    this.#applyLevels();
    this.notify("layout");
  }

  #followDecoding() {
    const { client, sounds, source, decoded, viewport, player } = this;
    this.#decoding?.stop();
    this.#decoding = null;
    if (!decoded) return;
    const views = source ? [this.channel] : [this.channel, "waveform"];
    const pictures = views.map((view) => client.soundPicture(decoded, view));
    const focus = () => (this.visible ? { start: viewport.start, end: viewport.end, playhead: player.time } : null);
    this.#decoding = new Decoding(client, sounds, pictures, this.soundAxis, focus, () => this.#applyLevels());
  }

  #applyLevels() {
    // Random ids can be far louder than real ones, so an edited version is muted until it has been measured.
    const gainOf = (sound) => this.comparison?.sounds[sound.name]?.gains[this.level] ?? (sound === this.edited ? 0 : 1);
    this.player.setLevels(new Map(this.sounds.map((sound) => [sound, gainOf(sound)])));
    this.notify("controls");
  }
}
