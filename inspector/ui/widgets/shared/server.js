/** A route's address. This file is served from inspector/widgets/VERSION/shared/, under whatever prefix the app is. */
export const address = (url) => new URL(`../../../../${url}`, import.meta.url);

const GATEWAY_TIMEOUT = 504;
const FROM_A_PROXY = [502, 503, GATEWAY_TIMEOUT]; // when it cannot reach the app

/** No whole answer came. */
export class Unreachable extends Error {
  message = "The server cannot be reached. Is Inspector still running?";
  isTimeout = false; // whether a proxy said that it had stopped waiting
}

function explain(error) {
  throw ["AbortError", "SyntaxError"].includes(error.name) ? error : new Unreachable();
}

/** Fetches from the app. Whatever goes wrong is thrown as a sentence for the user. */
export async function request(url, options) {
  const response = await fetch(address(url), options).catch(explain);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  if (typeof detail === "string") throw new Error(detail);
  if (FROM_A_PROXY.includes(response.status)) {
    throw Object.assign(new Unreachable(), { isTimeout: response.status === GATEWAY_TIMEOUT });
  }
  throw new Error(`The server answered ${response.status}. See its log.`);
}

/** A response's body as "json", "blob" or "arrayBuffer". The connection can drop while it arrives, too. */
export const read = (response, form) => response[form]().catch(explain);

export function post(url, body = {}, options = {}) {
  const headers = { "Content-Type": "application/json" };
  return request(url, { method: "POST", headers, body: JSON.stringify(body), ...options });
}

export const getJson = async (url, options) => read(await request(url, options), "json");

export const postJson = async (url, body, options) => read(await post(url, body, options), "json");
