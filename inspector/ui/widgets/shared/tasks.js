import { patiently } from "./connection.js";
import { getJson, postJson } from "./server.js";

/**
 * Yields each state of a task on the server, until it has ended. `TaskState` in tasks.py lists a state's fields.
 * `url` is the task's own. With a `body`, it is instead a route that starts the task. Once it has started, a cut in
 * the network only delays the next state.
 *
 * A state with `next` says that another task has replaced this one. A caller that goes on iterating then follows
 * that task, or starts its own again: two requests have crossed, and the server has kept the wrong one.
 */
export async function* followTask(url, { body, signal } = {}) {
  const ask = (path) => patiently(() => getJson(path, { signal }));
  const begin = (path) => (body ? postJson(url, body, { signal }) : ask(path));
  let state = await begin(url);
  yield state;
  while (state.progress || state.next) {
    state = await (state.next ? begin(state.next) : ask(`${state.url}?seen=${state.revision}`));
    yield state;
  }
}

export const cancelTask = (url) => postJson(`${url}/cancel`);
