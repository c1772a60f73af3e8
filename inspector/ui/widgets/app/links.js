import { fill, mount, on } from "../shared/dom.js";
import { currentTab, onLink, openLink, startLinks } from "../shared/links.js";
import { workList } from "./work.js";

const TAB_BUTTONS = "#tabs > .tab-wrapper button";

/**
 * Keeps the tab on screen and the link's tab the same: it selects to have the link's shown. It also lists the work
 * that goes on in other tabs. Its value is the `tab` that the app opens with.
 */
export default async function linksWidget({ element, props, trigger }) {
  // The visitor may have clicked a tab already.
  startLinks(props.value.tab, document.querySelector(`${TAB_BUTTONS}[aria-selected=true]`)?.dataset.tabId);
  onLink(() => trigger("select"));
  on(document, "click", ({ target }) => {
    // On a narrow screen some tabs are in a menu, whose buttons have only their text.
    const tab = target.closest?.(TAB_BUTTONS)?.textContent.trim().toLowerCase();
    if (tab && tab !== currentTab()) openLink({ tab });
  });
  fill(await mount(element, new URL("work.css", import.meta.url)), workList);
}
