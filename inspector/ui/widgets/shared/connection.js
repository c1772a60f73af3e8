// A forwarded port or a wireless network can drop for a moment. Work that is safe to repeat waits for it.

import { el } from "./dom.js";
import { Unreachable } from "./server.js";

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 2000;
const LONG_TRY_MS = 5000; // some proxies time out with another status, or just hang up
const CUT_OFF = "The server's answer was cut off each time. If Inspector is behind a proxy, raise the proxy's timeout.";
const NOTICE_STYLE = `position: fixed; left: 50%; bottom: 16px; z-index: 1000; translate: -50%; width: max-content;
  max-width: 90vw; padding: 8px 14px; border-radius: 8px; background: #92400e; color: #fff; font: 13px var(--font)`;

// One notice for the whole page, however many widgets are waiting.
const notice = el("p", { role: "alert", style: NOTICE_STYLE }, `${new Unreachable().message} Trying again…`);
const waiting = new Set();

/**
 * Calls `ask` until the server answers, be that with an error. It stops when `ask` is aborted.
 *
 * Work that each try starts afresh would never get past a proxy's timeout, so it fails after `mostTimeouts` of them.
 */
export async function patiently(ask, { mostTimeouts = Infinity } = {}) {
  let timeouts = 0;
  try {
    for (let wait = FIRST_WAIT_MS; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
      const start = performance.now();
      try {
        return await ask();
      } catch (error) {
        if (!(error instanceof Unreachable)) throw error;
        if (error.isTimeout || performance.now() - start > LONG_TRY_MS) timeouts++;
        if (timeouts >= mostTimeouts) throw new Error(CUT_OFF);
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
