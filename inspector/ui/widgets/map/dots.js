import { VIRIDIS } from "../shared/palettes.js";

export const [OTHER, MISSING] = [254, 255]; // codes; those below are categories, or steps along a scale

// The first six are Okabe and Ito's, which colour-blind people can tell apart too. A click in the legend isolates one.
const CATEGORIES = `0072b2 e69f00 009e73 cc79a7 56b4e9 d55e00 999933 8b5cf6 aa3355 84cc16
  44aa99 a0522d ff8fa3 6b8e23 aa4499 7f9cf5 f4a582 0e7490 d9c51c c4b5fd`.split(/\s+/);
const NAMED = { good: "009e73", unsure: "e69f00", bad: "d55e00" };

const word = (hex) => new Uint32Array(Uint8Array.from(`${hex}ff`.match(/../g), (it) => parseInt(it, 16)).buffer)[0];
export const css = (pixel) => `rgb(${pixel & 255} ${(pixel >> 8) & 255} ${(pixel >> 16) & 255})`;

/** An RGBA word for each code. */
export function inks({ legend, limits }, dark) {
  const words = new Uint32Array(256);
  // The end of the scale that is nearest the background's colour is left out.
  if (limits)
    for (let code = 0; code < OTHER; code++) words[code] = VIRIDIS.pixels[Math.round(code * 0.85 + (dark ? 40 : 0))];
  const isVerdict = legend.every(({ code, name }) => code >= OTHER || Object.hasOwn(NAMED, name));
  for (const { code, name } of legend)
    if (code < OTHER) words[code] = word(isVerdict ? NAMED[name] : CATEGORIES[code % CATEGORIES.length]);
  words[OTHER] = word("7c889b");
  words[MISSING] = word(dark ? "4a566b" : "b9c1cd");
  return words;
}

/** Pixel offsets of a disc in a picture of this width, and how much of each pixel it covers, out of 256. */
function disc(radius, width) {
  const offsets = [];
  const covers = [];
  const reach = Math.ceil(radius - 0.5);
  for (let y = -reach; y <= reach; y++) {
    for (let x = -reach; x <= reach; x++) {
      const cover = Math.min(1, radius + 0.5 - Math.hypot(x, y));
      if (cover < 0.15) continue;
      offsets.push(y * width + x);
      covers.push(Math.round(cover * 230));
    }
  }
  return { offsets: Int32Array.from(offsets), covers: Int32Array.from(covers), reach };
}

/**
 * Blends a disc for each point in `order` straight into `pixels`, which is far quicker than a canvas's own shapes.
 * A point lands at its place times `scale`, plus `left` and `top`.
 */
export function drawDots(pixels, width, { places, codes, order, words, radius, scale, left, top }) {
  const { offsets, covers, reach } = disc(radius, width);
  const [right, bottom] = [width - reach, pixels.length / width - reach];
  for (let at = 0; at < order.length; at++) {
    const point = order[at];
    const x = places[2 * point] * scale + left;
    const y = places[2 * point + 1] * scale + top;
    if (!(x >= reach && x < right && y >= reach && y < bottom)) continue;
    const centre = (y | 0) * width + (x | 0);
    const ink = words[codes[point]];
    const redBlue = ink & 0xff00ff;
    const green = ink & 0xff00;
    for (let step = 0; step < offsets.length; step++) {
      const under = pixels[centre + offsets[step]];
      const cover = covers[step];
      const mixedRedBlue = (Math.imul(redBlue, cover) + Math.imul(under & 0xff00ff, 256 - cover)) >>> 8;
      const mixedGreen = (green * cover + (under & 0xff00) * (256 - cover)) >>> 8;
      pixels[centre + offsets[step]] = 0xff000000 | (mixedRedBlue & 0xff00ff) | (mixedGreen & 0xff00);
    }
  }
}

export const background = (dark) => word(dark ? "131c2e" : "f6f8fb");
export const faded = (dark) => new Uint32Array(256).fill(word(dark ? "2b3648" : "dde2ea"));
