/**
 * An element. Strings become text nodes, so users' text can never become markup.
 *
 * A property such as `onclick` is added as a listener. Assigned to the node, a handler that happened to return
 * false, as `key === "Enter" && go()` does, would cancel the event. Only `preventDefault()` should do that.
 */
export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key.includes("-")) node.setAttribute(key, value);
    else node[key] = value;
  }
  return fill(node, ...children);
}

/** Replaces a node's children, leaving out those that are false or missing. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child));
  return node;
}

/** Listens for each of the space-separated event `types`. As in `el`, what the listener returns is ignored. */
export function on(target, types, listener, options) {
  for (const type of types.split(" ")) target.addEventListener(type, listener, options);
}

/** A keydown listener that acts on Enter, unless that only ends a word composed in an input method. */
export function ifEnter(action) {
  return ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) action();
  };
}

export const hasFocus = (node) => node.getRootNode().activeElement === node;

/** Sets a box's value, unless the user is in it: a late answer from the server must not erase what they type. */
export function setValue(box, value) {
  if (!hasFocus(box)) box.value = value;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** `choices` are [value, text] pairs. */
export function select(label, choices, value, onChange) {
  const options = choices.map(([each, text]) => el("option", { selected: each === value }, text));
  const menu = el("select", { "aria-label": label, onchange: () => onChange(choices[menu.selectedIndex][0]) }, options);
  return el("label", {}, el("span.muted", {}, label), menu);
}

export const isDark = () => document.body.classList.contains("dark");

/** A widget's own tree and styles, out of reach of Gradio's. Resolves once the styles are in. */
export async function mount(element, sheet, onTheme = () => {}) {
  const link = (url) => el("link", { rel: "stylesheet", href: url });
  const links = [new URL("base.css", import.meta.url), sheet].map(link);
  const root = el("div.root");
  fill(element.attachShadow({ mode: "open" }), links, root);
  closeMenusIn(root);
  releaseFocusIn(root);
  const followTheme = () => root.classList.toggle("dark", isDark());
  new MutationObserver(() => {
    followTheme();
    onTheme();
  }).observe(document.body, { attributeFilter: ["class"] });
  followTheme();
  await Promise.all(links.map((each) => new Promise((done) => on(each, "load error", done))));
  return root;
}

/** An open `details.menu` closes on Esc, and on a press outside it. */
function closeMenusIn(root) {
  const openMenus = () => root.querySelectorAll("details.menu[open]");
  function onPress(event) {
    for (const menu of openMenus()) menu.open = event.composedPath().includes(menu);
  }
  function onKey(event) {
    if (event.key !== "Escape" || event.isComposing) return;
    for (const menu of openMenus()) {
      event.stopPropagation(); // this Esc must not also clear a selection
      if (menu.matches(":focus-within")) menu.querySelector("summary").focus();
      menu.open = false;
    }
  }
  on(document, "pointerdown", onPress, { capture: true });
  on(document, "keydown", onKey, { capture: true });
}

/** A control that was used with the mouse would keep the focus, and take the next Space for itself. */
function releaseFocusIn(root) {
  let pointing = false;
  // A dialog keeps the focus, or else the page's shortcuts would act behind it.
  const release = (control) => pointing && !control?.closest("dialog") && control?.blur();
  on(root, "pointerdown", () => (pointing = true), { capture: true });
  on(root, "keydown", () => (pointing = false), { capture: true });
  on(root, "click", ({ target }) => release(target.closest("button, summary")), { capture: true });
  on(root, "change", ({ target }) => target.type !== "range" && release(target));
}

// We write pixels more than we draw shapes, which is quicker in memory than on a GPU.
export const IN_MEMORY = { willReadFrequently: true };

/** A cleared context that draws in CSS pixels, sharp on any screen. */
export function context2d(canvas, width, height) {
  const [wide, high] = [width, height].map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
  if (canvas.width !== wide || canvas.height !== high) Object.assign(canvas, { width: wide, height: high });
  const context = canvas.getContext("2d", IN_MEMORY);
  context.setTransform(wide / width, 0, 0, high / height, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

/** Calls `keys[key]` for a key pressed anywhere but in a form field or a dialog, while `root` is on screen. */
export function onKeys(root, keys) {
  document.addEventListener("keydown", (event) => {
    if (!root.offsetWidth || !isShortcut(event)) return;
    const action = keys[event.key] ?? keys[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}

/** Whether a key is meant for the page, rather than for the focused control or the browser. */
function isShortcut(event) {
  const target = event.composedPath()[0];
  if (target.type === "range") return !/^(Arrow|Home|End|Page)/.test(event.key); // a slider needs only these
  if (target.isContentEditable || target.matches("textarea, select, input:not([type=checkbox])")) return false;
  if (target.closest("dialog[open]")) return false;
  if (event.key === " " && target.matches("button, input, summary")) return false;
  // Many keyboards need AltGr for [ and ], and some systems report that as Ctrl and Alt.
  return event.getModifierState("AltGraph") || !(event.ctrlKey || event.metaKey || event.altKey);
}

/** Hands a response that has been fetched to the user, as a file of this name. */
export async function saveAs(response, name) {
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
