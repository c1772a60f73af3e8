import { el } from "../shared/dom.js";

// A path or a URL has no space before its first slash, and ends in a name. A sentence with "and/or" is neither.
const PATH = /^([^\s/\\]*[/\\](?:.*[/\\])?)([^/\\]+[/\\]?)$/s;

/** One line of text that is cut to fit. A path gives up its folders first, so that its file's name stays. */
export function clipped(text) {
  const [, folder, name] = PATH.exec(text) ?? [];
  if (!name) return el("span.clipped", { dir: "auto" }, text);
  return el("span.path", {}, el("span.clipped.folder", {}, folder), el("span.clipped.name", {}, name));
}
