import { el, onKeys } from "../../shared/dom.js";
import { range } from "../../shared/format.js";

const MOUSE = "Click to seek · wheel to zoom · drag to select and loop · Shift-drag or drag the ruler to pan";

/** Binds the viewer's keys, and returns the list of them for the page. */
export function shortcuts(root, session) {
  const { player, viewport } = session;
  const step = (direction) => (event) =>
    session.seek(player.time + (direction * viewport.span) / (event.shiftKey ? 200 : 20));
  const versions = range(0, 9).map((index) => [index + 1, () => session.hear(session.sounds[index])]);
  const list = [
    ["Space", "play", { " ": () => session.togglePlay() }],
    ["X", "switch A/B", { x: () => session.swap(), ...Object.fromEntries(versions) }],
    ["L", "loop", { l: () => session.setLooping(!session.looping) }],
    ["← →", "seek", { ArrowLeft: step(-1), ArrowRight: step(1), Home: () => session.seek(0) }],
    ["+ −", "zoom", { "+": () => session.zoom(2), "=": () => session.zoom(2), "-": () => session.zoom(0.5) }],
    ["I O", "select from, to", { i: () => session.selectTo(0), o: () => session.selectTo(1) }],
    ["Z", "zoom to selection", { z: () => session.selection && viewport.show(...session.selection) }],
    ["F", "fit", { f: () => viewport.fit() }],
    ["D", "difference", { d: () => session.set({ difference: !session.difference }) }],
    ["P", "pick a token", { p: () => session.pickAtPlayhead() }],
    ["N", "next picked token", { n: ({ shiftKey }) => session.jump(shiftKey ? -1 : 1) }],
    ["Esc", "clear", { Escape: () => session.clear() }],
  ];
  onKeys(root, Object.assign({}, ...list.map(([, , keys]) => keys)));
  const keys = list.map(([key, does]) => el("span", {}, el("kbd", {}, key), ` ${does}`));
  return el("div.shortcuts.muted", {}, el("div.line", {}, keys), el("p", {}, MOUSE));
}
