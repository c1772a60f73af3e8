import { fill, mount } from "../shared/dom.js";
import { browse } from "./browse.js";
import { finder } from "./finder.js";
import { reviewBar } from "./review.js";
import { rowScores, scoringProgress } from "./scores.js";

/** Above the Dataset tab's viewer: find rows, and judge them. */
export default async function datasetBarWidget({ element }) {
  const root = await mount(element, new URL("bar.css", import.meta.url));
  fill(root, finder(root), scoringProgress(), reviewBar(root), rowScores());
  browse.on("dataset", () => (root.hidden = !browse.dataset));
  browse.on("view", () => root.classList.toggle("wide", browse.isWide));
}
