import { mountViewer } from "../viewer/viewer.js";
import { browse } from "./browse.js";

/** The viewer of the Dataset tab. It shows the row that is chosen, and fetches the next one ahead. */
export default async function rowViewerWidget({ element }) {
  const viewer = await mountViewer(element, () => browse.reopen());
  browse.on("row", () => {
    viewer.playsAtOnce = browse.playsAtOnce;
    if (browse.url) viewer.follow(browse.url);
  });
  browse.on("next", () => browse.next && viewer.prefetch(browse.next.url));
}
