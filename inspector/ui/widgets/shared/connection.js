// A forwarded port or a wireless network can drop for a moment. Work that is safe to repeat waits for it.

import { el } from "./dom.js";
import { Unreachable } from "./server.js";

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 2000;
const NOTICE_STYLE = `position: fixed; left: 50%; bottom: 16px; z-index: 1000; translate: -50%; width: max-content;
  max-width: 90vw; padding: 8px 14px; border-radius: 8px; background: #92400e; color: #fff; font: 13px var(--font)`;

// One notice for the whole page, however many widgets are waiting.
const notice = el("p", { role: "alert", style: NOTICE_STYLE }, `${new Unreachable().message} Trying again…`);
const waiting = new Set();

/** Calls `ask` until the server answers, be that with an error. It stops when `ask` is aborted. */
export async function patiently(ask) {
  try {
    for (let wait = FIRST_WAIT_MS; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
      try {
        return await ask();
      } catch (error) {
        if (!(error instanceof Unreachable)) throw error;
      }
      waiting.add(ask);
      if (wait > FIRST_WAIT_MS && !notice.isConnected) document.body.append(notice); // one miss is not worth a word
      await new Promise((done) => setTimeout(done, wait));
    }
  } finally {
    waiting.delete(ask);
    if (!waiting.size) notice.remove();
  }
}
