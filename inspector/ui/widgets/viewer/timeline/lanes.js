import { filmstripLane } from "./filmstrip.js";
import { differenceLane, embeddingLane, melLane, spectrogramLane } from "./heatmaps.js";
import { rulerLane } from "./ruler.js";
import { scoresLane } from "./scores.js";
import { tokenLane } from "./tokens.js";
import { waveformLane } from "./waveform.js";

const TRACK_LANES = { Tokens: tokenLane, Embeddings: embeddingLane, Spectrogram: spectrogramLane, Scores: scoresLane };

/** A lone vector, or a lone score for each prompt, has nothing to show over time. */
export const varies = ({ kind, frames }) => frames > 1 || !["Embeddings", "Scores"].includes(kind);

/** The lanes of a state's scene, top to bottom. */
export function lanesOf(state) {
  const { client, scene, viewport } = state;
  return [
    rulerLane(viewport),
    ...(scene.video ? [filmstripLane(client, scene.video)] : []),
    ...(scene.audio ? soundLanes(state) : []),
    ...state.tracks.filter(varies).map((track) => TRACK_LANES[track.kind](track, state)),
  ];
}

function soundLanes({ client, scene: { audio }, source, decoded, channel, difference, soundAxis }) {
  const sounds = [source, decoded].filter(Boolean);
  const pictures = sounds.map((sound) => client.soundPicture(sound, channel));
  const subtitle = `mel${audio.channels.length > 1 ? `, ${channel}` : ""} (Hz)`;
  const mels = sounds.map((sound, index) =>
    melLane(sound === source ? "Source" : "Decoded", subtitle, pictures[index], soundAxis, audio),
  );
  const differences = difference && sounds.length === 2 ? [differenceLane(pictures, soundAxis, audio)] : [];
  return [waveformLane(client, sounds[0], soundAxis), ...mels, ...differences];
}
