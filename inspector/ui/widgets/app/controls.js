// What Gradio's own controls call, through `following.py`, to change the link.

import { changeLink, currentTab, readLink, readQuery } from "../shared/links.js";
import { browserSecret, recentDatasets } from "./memory.js";

const noted = new Map(); // by key: each menu's value before the user changed it
const pressed = new Set(); // tabs whose work a button has asked for

// Back may give the menu that has the focus another value, which must not pass for the user's choice.
window.addEventListener("popstate", () => document.querySelector("input[role=combobox]:focus")?.blur());

/** What a tab sends to the server. `Request` in following.py lists its fields. */
export function request(tab) {
  return { query: readQuery(), browser: browserSecret(), again: pressed.delete(tab), recent: recentDatasets() };
}

export const selectedTab = () => ({ __type__: "update", selected: currentTab() });

export function note(key, value) {
  noted.set(key, value);
}

export function choose(key, value, step) {
  if (noted.get(key) === value) return;
  note(key, value);
  changeLink({ [key]: value }, { step });
}

export function submit(keys, values, { step, again }) {
  if (again) pressed.add(currentTab());
  changeLink(Object.fromEntries(keys.map((key, at) => [key, values[at]])), { step });
}

/** Takes the value of the list of models. */
export function pickModels({ ticked, options, prompts, usual }) {
  const earlier = Object.keys(readLink()).filter((key) => key.startsWith("option."));
  const changes = {
    models: String(ticked) === String(usual.ticked) ? null : String(ticked) || "none",
    prompts: prompts === usual.prompts ? null : prompts || "\n",
  };
  for (const key of earlier) changes[key] = null;
  for (const [model, chosen] of Object.entries(options)) {
    for (const [key, value] of Object.entries(chosen)) changes[`option.${model}.${key}`] = value;
  }
  submit(Object.keys(changes), Object.values(changes), { step: true, again: true });
}
