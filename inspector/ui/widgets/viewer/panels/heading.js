import { el, fill, saveAs } from "../../shared/dom.js";

const DOWNLOADS = [
  ["tracks", "Tracks", ["safetensors", "npz", "json"]],
  ["figure", "Figure of this view", ["png", "svg", "pdf"]],
  ["view", "This view, up to 2 min, to play offline", ["html"]],
];

/** What is on show: its name, its metadata, what the models did to it, and its downloads. */
export function heading(state) {
  const { title, description, fields, models, audio, saved } = state.scene;
  const listed = models.filter(({ name }) => saved || name !== "edited"); // the editor lists its own edits
  const notes = listed.map(({ name, notes }) => [name, notes.join(" · ")]);
  for (const { codec, downmix } of audio?.sounds ?? []) if (downmix) notes.push([codec?.name ?? "Source", downmix]);
  const name = [el("h2", {}, title), el("span.muted", {}, description.join(" · "))];
  return [el("div.line", {}, name, !saved && downloads(state)), terms("dl.fields", fields), terms("dl.notes", notes)];
}

function terms(tag, pairs) {
  const entries = pairs.map(([term, text]) => el("div", {}, el("dt", {}, term), el("dd", {}, text)));
  return entries.length > 0 && el(tag, {}, entries);
}

function downloads(state) {
  const offered = DOWNLOADS.filter(([kind]) => kind !== "tracks" || state.tracks.length);
  const summary = el("summary", {}, "Download");
  const button = (kind, suffix) => el("button", { onclick: () => state.client.attempt(save(kind, suffix)) }, suffix);
  const groups = offered.map(([kind, text, suffixes]) => {
    const buttons = suffixes.map((suffix) => button(kind, suffix));
    return [el("h3", {}, text), el("div.line", {}, buttons)];
  });
  const menu = el("details.menu.push", {}, summary, el("div", {}, groups));

  async function save(kind, suffix) {
    menu.open = false;
    fill(summary, "Preparing…");
    try {
      const response = await state.client.fetch(`download/${kind}.${suffix}?${viewQuery(state)}`);
      const [, encoded, plain] = /filename(?:\*=utf-8''(.*)|="(.*)")/.exec(response.headers.get("Content-Disposition"));
      await saveAs(response, plain ?? decodeURIComponent(encoded));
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
