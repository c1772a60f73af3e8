import { el, fill, mount } from "../shared/dom.js";
import { openLink } from "../shared/links.js";
import { onCards, refreshCards, size } from "./downloads.js";

const EXAMPLES = [
  {
    title: "Compare codecs",
    icon: "M3 6v4M6.3 2.5v11M9.7 5v6M13 3.5v9",
    about: "Hear the same speech through a toy codec and a neural one",
    link: { tab: "inspect", clip: "examples/speech.flac", models: ["mel-codec", "mimi"] },
  },
  {
    title: "A broken generation",
    icon: "M2 4.5h4v7H2zM10 4.5h4v7h-4zM8.7 2l-1.4 12",
    about: "A language model dropped one id. See where, and hear what follows",
    link: { tab: "inspect", clip: "generations/slip" },
  },
  {
    title: "Audit a faulty store",
    icon: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.3 10.3 14 14",
    about: "Find the faults that were planted in a store of codes",
    link: { tab: "audit", dataset: "demo-faults", audit: "run" },
  },
  {
    title: "A video",
    icon: "M1.5 3h13v10h-13zM6.5 6v4l3.5-2z",
    about: "Its pictures, its sound and their embeddings on one timeline",
    link: { tab: "inspect", clip: "examples/video.mp4", models: ["dinov2"] },
  },
];

/** The examples that open with one click. Each says beforehand what it will download. It has no value. */
export default async function examplesWidget({ element }) {
  const root = await mount(element, new URL("examples.css", import.meta.url));
  const costs = EXAMPLES.map(() => el("span.cost"));
  const buttons = EXAMPLES.map(({ title, icon, about, link }, index) =>
    el("button", { title: about, onclick: () => openLink(link) }, drawn(icon), el("span", {}, title), costs[index]),
  );
  onCards((cards) => {
    for (const [index, { link }] of EXAMPLES.entries()) fill(costs[index], downloadOf(link.models ?? [], cards));
    if (!root.firstChild) fill(root, el("h3", {}, "Try an example"), el("div.examples", {}, buttons));
  });
  // Another tab may have downloaded a model while this one was out of sight.
  let wasVisible = false;
  new ResizeObserver(() => {
    if (root.offsetWidth && !wasVisible) refreshCards();
    wasVisible = root.offsetWidth > 0;
  }).observe(root);
}

/** An icon, from its outline on a grid of 16 by 16. */
function drawn(outline) {
  const [icon, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  icon.setAttribute("viewBox", "0 0 16 16");
  path.setAttribute("d", outline);
  return fill(icon, path);
}

function downloadOf(names, cards) {
  const missing = cards.filter(({ name, weights }) => names.includes(name) && !weights[""].ready);
  const sizes = missing.map(({ weights }) => weights[""].megabytes);
  if (!sizes.length) return null;
  return sizes.includes(null) ? "needs a download" : `${size(sizes.reduce((sum, each) => sum + each))} download`;
}
