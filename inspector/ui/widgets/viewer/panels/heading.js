import { el, fill } from "../../shared/dom.js";

const DOWNLOADS = [
  ["tracks", "Tracks", ["safetensors", "npz", "json"]],
  ["figure", "Figure of this view", ["png", "svg", "pdf"]],
  ["view", "This view, up to 2 min, to play offline", ["html"]],
];

/** What is on show: its name, its metadata, what the models did to it, and its downloads. */
export function heading(state) {
  const { title, facts, fields, models, audio } = state.scene;
  const downmixes = (audio?.sounds ?? []).filter((sound) => sound.downmix);
  const notes = [
    ...models,
    ...downmixes.map((sound) => ({ name: sound.codec?.name ?? "Source", notes: [sound.downmix] })),
  ];
  return [
    el(
      "div.line",
      {},
      el("h2", {}, title),
      el("span.muted", {}, facts.join(" · ")),
      !state.scene.saved && downloads(state),
    ),
    fields.length > 0 &&
      el(
        "dl.fields",
        {},
        fields.map(([key, text]) => el("div", {}, el("dt", {}, key), el("dd", {}, text))),
      ),
    notes.length > 0 &&
      el(
        "dl.notes",
        {},
        notes.map((each) => el("div", {}, el("dt", {}, each.name), el("dd", {}, each.notes.join(" · ")))),
      ),
  ];
}

function downloads(state) {
  const offered = DOWNLOADS.filter(([kind]) => kind !== "tracks" || state.tracks.length);
  const summary = el("summary", {}, "Download");
  const button = (kind, suffix) => el("button", { onclick: () => state.client.attempt(save(kind, suffix)) }, suffix);
  const groups = offered.map(([kind, text, suffixes]) => [
    el("h3", {}, text),
    el(
      "div.line",
      {},
      suffixes.map((suffix) => button(kind, suffix)),
    ),
  ]);
  const menu = el("details.menu.push", {}, summary, el("div", {}, groups));

  async function save(kind, suffix) {
    menu.open = false;
    fill(summary, "Preparing…");
    try {
      const response = await state.client.fetch(`download/${kind}.${suffix}?${viewQuery(state)}`);
      const [, encoded, plain] = /filename(?:\*=utf-8''(.*)|="(.*)")/.exec(response.headers.get("Content-Disposition"));
      const href = URL.createObjectURL(await response.blob());
      el("a", { href, download: plain ?? decodeURIComponent(encoded) }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    } finally {
      fill(summary, "Download");
    }
  }

  return menu;
}

function viewQuery(state) {
  const { viewport, channel, difference, decoded, level, heard } = state;
  const query = new URLSearchParams({ start: viewport.start, end: viewport.end, channel, difference, level });
  query.set("heard", heard?.about.codec?.name ?? "source");
  if (state.threshold !== null) query.set("threshold", state.threshold);
  if (decoded) query.set("reconstruction", decoded.about.name);
  if (decoded && state.codebooks) query.set("codebooks", state.codebooks);
  return query;
}
