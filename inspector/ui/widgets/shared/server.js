/** A route's address. This file is served from inspector/widgets/VERSION/shared/, under whatever prefix the app is. */
export const address = (url) => new URL(`../../../../${url}`, import.meta.url);

/** Fetches from the app. Whatever goes wrong is thrown as a sentence for the user. */
export async function request(url, options) {
  let response;
  try {
    response = await fetch(address(url), options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached. Is Inspector still running?");
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answered ${response.status}. See its log.`);
}

export const getJson = async (url, options) => (await request(url, options)).json();

export function postJson(url, body = {}, options = {}) {
  const headers = { "Content-Type": "application/json" };
  return getJson(url, { method: "POST", headers, body: JSON.stringify(body), ...options });
}
