import { filmstripLane } from "./filmstrip.js";
import { differenceLane, embeddingLane, melLane, spectrogramLane } from "./heatmaps.js";
import { rulerLane } from "./ruler.js";
import { scoresLane } from "./scores.js";
import { tokenLane } from "./tokens.js";
import { waveformLane } from "./waveform.js";

const TRACK_LANES = { Tokens: tokenLane, Embeddings: embeddingLane, Spectrogram: spectrogramLane, Scores: scoresLane };

/** A lone vector, or a lone score for each prompt, has nothing to show over time. */
export const varies = ({ kind, frames }) => frames > 1 || !["Embeddings", "Scores"].includes(kind);

/** The lanes of a session's scene, top to bottom. */
export function lanesOf(session) {
  const { stage, scene, viewport } = session;
  return [
    rulerLane(viewport),
    ...(scene.video ? [filmstripLane(stage, scene.video)] : []),
    ...(scene.audio ? soundLanes(session) : []),
    ...session.tracks.filter(varies).map((track) => TRACK_LANES[track.kind](track, session)),
  ];
}

function soundLanes({ stage, scene: { audio }, source, decoded, channel, difference, soundAxis }) {
  const sounds = [source, decoded].filter(Boolean);
  const pictures = sounds.map((sound) => stage.soundPicture(sound, channel));
  const subtitle = `mel${audio.channels.length > 1 ? `, ${channel}` : ""} (Hz)`;
  const mels = sounds.map((sound, index) =>
    melLane(sound === source ? "Source" : "Decoded", subtitle, pictures[index], soundAxis, audio),
  );
  const differences = difference && sounds.length === 2 ? [differenceLane(pictures, soundAxis, audio)] : [];
  return [waveformLane(stage, sounds[0], soundAxis), ...mels, ...differences];
}
