import { range } from "../../shared/format.js";

const FIRST_SECONDS = [0, 1];
const FIRST_TILES = 4; // ten seconds, which the server decodes for them

/** Fetches what a scene needs to be drawn and played with no wait. `state` has the user's choices. */
export async function warm(client, state) {
  for await (const _ of client.states());
  const scene = client.finalState?.scene;
  for (const about of scene?.tracks ?? []) client.track(about);
  if (!scene?.audio) return;
  const { channel } = scene.audio;
  const sounds = state.soundsOf(client, scene);
  const source = sounds.find(({ about }) => !about.codec);
  const decoded = sounds.find(({ about }) => about.codec);
  if (source) for (const view of [channel, "waveform"]) client.soundPicture(source, view);
  await Promise.all(sounds.map((sound) => sound.load(FIRST_SECONDS)));
  if (!decoded) return;
  const picture = client.soundPicture(decoded, channel);
  for (const tile of range(0, Math.min(FIRST_TILES, picture.known.length))) await picture.loadTile(tile);
  client.comparison = await client.json(`comparison?sounds=${sounds.map(({ name }) => name)}&playhead=0`);
}
