// The page of a saved view. It runs from a file, with no server.
import { mountViewer } from "../viewer.js";
import { SavedClient } from "./client.js";

const { scene, answers, view } = JSON.parse(document.getElementById("content").textContent);
document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);

const viewer = await mountViewer(document.querySelector("main"), () => location.reload());
viewer.state.restore(view);
viewer.follow("saved", new SavedClient(scene, answers));
