import { el, fill, mount } from "../shared/dom.js";
import { legendElement } from "./legend.js";

/** The map's legend, and the heading of the uploader that follows it. */
export default async function legendWidget({ element }) {
  const root = await mount(element, new URL("legend.css", import.meta.url));
  fill(root, legendElement, el("h3", {}, "Find points like your own clip"));
}
