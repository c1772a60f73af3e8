// Small pieces of text and markup that the lanes and the panels share.

import { el } from "../shared/dom.js";

export const percent = (share) => `${share * 100}%`;

/** The parts that are present, joined by dots. */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

export const trackName = ({ name }) => name.replaceAll("_", " ");

/** One element of this tag for each text. */
export const tagged = (tag, texts) => texts.map((text) => el(tag, {}, text));
