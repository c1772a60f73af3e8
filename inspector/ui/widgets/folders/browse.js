import { el, fill, mount } from "../shared/dom.js";
import { openLink } from "../shared/links.js";
import { Chooser } from "./chooser.js";

/** The Browse button of a menu. Its value is {tab, key}: the path that is picked goes into the link, as that key. */
export default async function browseWidget({ element, props }) {
  const root = await mount(element, new URL("browse.css", import.meta.url));
  function browse() {
    const { tab, key } = props.value;
    new Chooser(key === "clip" ? "clip" : "dataset", (path) => openLink({ tab, [key]: path })).open(root);
  }
  fill(root, el("button.browse", { onclick: browse, title: "Look through the server’s folders" }, "Browse…"));
}
