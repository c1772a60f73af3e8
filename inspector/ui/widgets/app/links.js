import { LINK_EVENT, writeLink } from "../shared/links.js";

/** Draws nothing. It hands links to the server, and keeps the tab on screen in the URL. */
export default function linksWidget({ trigger }) {
  document.addEventListener(LINK_EVENT, ({ detail }) => trigger("select", { link: detail }));
  document.addEventListener("click", ({ target }) => {
    const tab = target.closest?.("#tabs [role=tab]")?.dataset.tabId;
    if (tab) writeLink({ tab, t: null });
  });
}
