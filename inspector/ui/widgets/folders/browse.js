import { el, fill, hasFocus, mount } from "../shared/dom.js";
import { openLink } from "../shared/links.js";
import { Chooser } from "./chooser.js";

const MENU_CHECK_MS = 250; // Gradio sets a menu's text without an event

/** The Browse button of a menu. Its value is {tab, key}: the path that is picked goes into the link, as that key. */
export default async function browseWidget({ element, props }) {
  const root = await mount(element, new URL("browse.css", import.meta.url));
  function browse() {
    const { tab, key } = props.value;
    new Chooser(key === "clip" ? "clip" : "dataset", (path) => openLink({ tab, [key]: path })).open(root);
  }
  fill(root, el("button.browse", { onclick: browse, title: "Look through the server’s folders" }, "Browse…"));
  setInterval(() => root.offsetWidth && showFileName(element.closest(".sidebar")), MENU_CHECK_MS);
}

/** Scrolls a path that is too long for the sidebar's first menu to its end, where the file's name is. */
function showFileName(sidebar) {
  const menu = sidebar.querySelector("input[role=combobox]");
  if (!menu || hasFocus(menu)) return;
  menu.toggleAttribute("data-cut", menu.scrollWidth > menu.clientWidth);
  menu.scrollLeft = menu.scrollWidth;
  menu.title = menu.value;
}
