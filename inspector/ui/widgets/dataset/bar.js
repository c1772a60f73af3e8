import { el, fill, mount } from "../shared/dom.js";
import { browse } from "./browse.js";
import { finder } from "./finder.js";
import { reviewBar } from "./review.js";
import { rowScores, scoringProgress } from "./scores.js";

/** The filter above the Dataset tab's rows, and the dock below them, which holds the row's scores and verdicts. */
export default async function datasetBarWidget({ element }) {
  const root = await mount(element, new URL("bar.css", import.meta.url));
  const dock = el("div.dock", {}, rowScores(), reviewBar(root));
  fill(root, finder(root), scoringProgress(), dock);
  new ResizeObserver(() => {
    document.documentElement.style.setProperty("--dock-height", `${dock.offsetHeight}px`);
  }).observe(dock);
  browse.on("dataset", () => (root.hidden = !browse.dataset));
  browse.on("view", () => root.classList.toggle("wide", browse.isWide));
}
