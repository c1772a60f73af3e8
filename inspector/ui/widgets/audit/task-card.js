import { Status } from "../shared/status.js";
import { cancelTask, followTask } from "../shared/tasks.js";

/** Runs one task at a time for a card, and shows its progress and errors in `element`. */
export function cardTask(onRetry) {
  let url = null;
  let running = null;
  const complain = ({ name, message }) => name !== "AbortError" && status.show({ error: message });
  const status = new Status({ onRetry, onCancel: () => cancelTask(url).catch(complain) });

  function stop() {
    running?.abort();
    status.show({});
  }

  /** Resolves with the task's last state, or with null if it gave no result or another has taken its place. */
  async function run(route, body) {
    stop();
    running = new AbortController();
    let state = null;
    try {
      for await (state of followTask(route, { body, signal: running.signal })) {
        url = state.url;
        status.show(state);
      }
    } catch (error) {
      complain(error);
      return null;
    }
    return state.result ? state : null;
  }

  return { element: status.element, run, stop, complain };
}
