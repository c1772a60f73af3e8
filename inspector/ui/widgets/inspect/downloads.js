import { getJson } from "../shared/server.js";

const listeners = [];

/** Calls `listener` with the models' cards, `ModelCard` in model_catalog.py, whenever they have been fetched again. */
export const onCards = (listener) => listeners.push(listener);

/** Asks which weights are on the server by now. If it cannot be reached, the viewer says so, and the cards stay. */
export async function refreshCards() {
  const cards = await getJson("inspector/models").catch(() => null);
  if (cards) for (const listener of listeners) listener(cards);
}

export function size(megabytes) {
  return megabytes < 1000 ? `${megabytes} MB` : `${(megabytes / 1000).toFixed(1)} GB`;
}
