import { faultLane } from "./faults.js";
import { filmstripLane } from "./filmstrip.js";
import { differenceLane, embeddingLane, melLane, spectrogramLane } from "./heatmaps.js";
import { rulerLane } from "./ruler.js";
import { scoresLane } from "./scores.js";
import { tokenLane } from "./tokens.js";
import { waveformLane } from "./waveform.js";

// Each kind of track has a lane. A single vector, or a single score for each prompt, has nothing to show over time.
const TRACK_KINDS = {
  Tokens: { lane: tokenLane, fewestFrames: 1 },
  Embeddings: { lane: embeddingLane, fewestFrames: 2 },
  Spectrogram: { lane: spectrogramLane, fewestFrames: 1 },
  Scores: { lane: scoresLane, fewestFrames: 2 },
};

export function requireKnownKind({ kind }) {
  if (!Object.hasOwn(TRACK_KINDS, kind)) throw new Error(`The viewer has no lane for a track of kind ${kind}.`);
}

export const hasLane = ({ kind, frames }) => frames >= TRACK_KINDS[kind].fewestFrames;

/** The lanes of the scene on show, top to bottom. timeline.js says what a lane is. */
export function lanesOf(state) {
  const { client, scene, viewport } = state;
  const lanes = [rulerLane(viewport)];
  const isEdited = state.decoded?.about.codec.isEdited; // the faults' times are those of the original
  if (scene.faults && !isEdited) lanes.push(faultLane(scene.faults, viewport));
  if (scene.video) lanes.push(filmstripLane(client, scene.video));
  if (scene.audio) lanes.push(...soundLanes(state));
  for (const track of drawnTracks(state).filter(hasLane)) {
    lanes.push({ key: track.key, ...TRACK_KINDS[track.kind].lane(track, state) });
  }
  return lanes;
}

/** Edited tokens share a lane with the ones that they were made from. It follows the version that is drawn. */
export function drawnTracks({ tracks, sounds, edited, decoded }) {
  if (!edited) return tracks;
  const original = sounds.find(({ about }) => `${about.codec?.name} edited` === edited.about.codec.name);
  if (!original) return tracks; // a saved view of what an edit has added
  const [before, after] = [original, edited].map(({ about }) =>
    tracks.find(({ index }) => index === about.codec.track),
  );
  const others = tracks.filter((track) => track !== after);
  return decoded === edited ? others.map((track) => (track === before ? after : track)) : others;
}

function soundLanes({ client, scene: { audio }, source, decoded, channel, difference, soundAxis }) {
  const subtitle = audio.channels.length > 1 || channel !== "mid" ? `mel, ${channel} (Hz)` : "mel (Hz)";
  const pictureOf = (sound) => client.soundPicture(sound, channel);
  const mel = (key, title, sound) => ({ key, ...melLane(title, subtitle, pictureOf(sound), soundAxis, audio) });
  return [
    waveformLane(client, source ?? decoded, soundAxis),
    source && mel("source", "Source", source),
    decoded && mel("decoded", decoded.about.codec.isEdited ? "Edited" : "Decoded", decoded),
    source && decoded && difference && differenceLane([source, decoded].map(pictureOf), soundAxis, audio),
  ].filter(Boolean);
}
