import { el, onKeys } from "../../shared/dom.js";
import { range } from "../../shared/format.js";

const MOUSE = "Click to seek · wheel to zoom · drag to select and loop · Shift-drag or drag the ruler to pan";
const TOUCH = "Tap to seek · pinch to zoom · drag to pan · hold, then drag to select and loop";
const LANES = " · a lane's name folds it, and its lower edge resizes it";

/** Binds the viewer's keys, and returns the list of them for the page. */
export function shortcuts(root, state) {
  const { player, viewport } = state;
  const step = (direction) => (event) =>
    state.seek(player.time + (direction * viewport.span) / (event.shiftKey ? 200 : 20));
  const versions = range(0, 9).map((index) => [index + 1, () => state.hear(state.sounds[index])]);
  const list = [
    ["Space", "play", { " ": () => state.togglePlay() }],
    ["X", "switch A/B", { x: () => state.swap(), ...Object.fromEntries(versions) }],
    ["L", "loop", { l: () => state.setLooping(!state.looping) }],
    ["← →", "seek", { ArrowLeft: step(-1), ArrowRight: step(1), Home: () => state.seek(0) }],
    ["+ −", "zoom", { "+": () => state.zoom(2), "=": () => state.zoom(2), "-": () => state.zoom(0.5) }],
    ["I O", "select from, to", { i: () => state.selectTo(0), o: () => state.selectTo(1) }],
    ["Z", "zoom to selection", { z: () => state.selection && viewport.show(...state.selection) }],
    ["F", "fit", { f: () => viewport.fit() }],
    ["D", "difference", { d: () => state.set({ difference: !state.difference }) }],
    ["P", "pick a token", { p: () => state.pickAtPlayhead() }],
    ["N", "next picked token", { n: ({ shiftKey }) => state.jump(shiftKey ? -1 : 1) }],
    ["Esc", "clear", { Escape: () => state.clear() }],
  ];
  const edit = { e: () => state.editable && state.set({ editing: !state.editing }) }; // its button names the key
  onKeys(root, Object.assign(edit, ...list.map(([, , keys]) => keys)));
  const keys = list.map(([key, does]) => el("span", {}, el("kbd", {}, key), ` ${does}`));
  return el(
    "div.shortcuts.muted",
    {},
    el("div.line.for-mouse", {}, keys),
    el("p.for-mouse", {}, MOUSE, LANES),
    el("p.for-touch", {}, TOUCH, LANES),
  );
}
