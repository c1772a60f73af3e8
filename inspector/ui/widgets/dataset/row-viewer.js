import { mountViewer } from "../viewer/viewer.js";
import { browse } from "./browse.js";

/** The viewer of the Dataset tab. It shows the row that is chosen, and fetches the next one ahead. */
export default async function rowViewerWidget({ element }) {
  const viewer = await mountViewer(element, () => browse.reopen());
  const isShown = () => !browse.isWide || !browse.dataset; // with no dataset, it says what went wrong
  browse.on("row view", () => {
    viewer.playsAtOnce = browse.playsAtOnce;
    if (browse.url && isShown()) viewer.follow(browse.url);
  });
  browse.on("next view", () => browse.next && isShown() && viewer.prefetch(browse.next.url));
}
