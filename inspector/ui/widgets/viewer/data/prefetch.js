import { range } from "../../shared/format.js";

const FIRST_SECONDS = [0, 1];
const FIRST_TILES = 4; // ten seconds, which the server decodes for them

/** Fetches all that a showing needs to be drawn, and to sound, at once. `session` has the user's choices. */
export async function warm(stage, session) {
  for await (const _ of stage.states());
  const scene = stage.finalState?.scene;
  for (const about of scene?.tracks ?? []) stage.track(about);
  if (!scene?.audio) return;
  const { channel } = scene.audio;
  const sounds = session.soundsOf(stage, scene);
  const [source, decoded] = [false, true].map((isDecoded) => sounds.find(({ about }) => !!about.codec === isDecoded));
  for (const view of source ? [channel, "waveform"] : []) stage.soundPicture(source, view);
  await Promise.all(sounds.map((sound) => sound.load(FIRST_SECONDS)));
  if (!decoded) return;
  const picture = stage.soundPicture(decoded, channel);
  for (const tile of range(0, Math.min(FIRST_TILES, picture.known.length))) await picture.loadTile(tile);
  stage.comparison = await stage.json(`comparison?sounds=${sounds.map(({ name }) => name)}&playhead=0`);
}
