// The page of a saved view. It runs from a file, with no server.
import { mountViewer } from "../viewer.js";
import { SavedClient } from "./client.js";

const { scene, answers, choices, start } = JSON.parse(document.getElementById("content").textContent);
document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);

// In a notebook the page is in a frame, which should be just as tall as its content.
if (frameElement) {
  document.body.style.padding = "8px";
  new ResizeObserver(() => (frameElement.style.height = `${document.body.offsetHeight + 1}px`)).observe(document.body);
}

const viewer = await mountViewer(document.querySelector("main"), () => location.reload());
viewer.state.restore(choices);
await viewer.follow("saved", new SavedClient(scene, answers));
if (viewer.state.scene) viewer.state.restorePlace(choices, start);
