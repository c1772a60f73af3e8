import { el, on, onKeys } from "../../shared/dom.js";
import { browse } from "../browse.js";
import { LinePlayer } from "./line-player.js";

const BUTTON_WIDTHS = { source: 62, decoded: 72, open: 42 };

/** The wide view's buttons in each line, and the keys that play the current row. `root` is shown only in that view. */
export function listening(root, grid, { onOpen, complain }) {
  let pressed = null; // the button of what is playing
  let problem = null;
  let url = null;
  const player = new LinePlayer(draw);

  function draw() {
    const selector = `[aria-current=true] [data-does=${player.version}]`;
    const button = player.state && grid.element.querySelector(selector);
    if (pressed && pressed !== button) Object.assign(pressed, { ariaPressed: false, ariaBusy: false });
    pressed = button;
    if (button) Object.assign(button, { ariaPressed: true, ariaBusy: player.state === "loading" });
    button?.style.setProperty("--done", player.done);
    if (player.problem !== problem) complain(player.problem);
    problem = player.problem;
  }

  /** Runs once the server has answered for every move so far, so that `browse.url` is that of the current row. */
  const atRow = (action) => browse.enqueue(() => browse.isWide && browse.row !== null && action());

  on(grid.element, "click", (event) => {
    const does = event.target.closest("[data-does]")?.dataset.does;
    const position = grid.positionOf(event);
    if (does === "open") onOpen();
    else if (does) atRow(() => position === browse.position && void player.toggle(does));
  });
  onKeys(root, { " ": () => atRow(() => void player.toggle()), x: () => player.swap() });
  browse.on("row", () => {
    if (browse.url === url) return;
    url = browse.url;
    player.followRow();
    if (browse.isWide && browse.playsAtOnce && browse.dataset && browse.row !== null) player.play();
  });
  new ResizeObserver(() => root.offsetWidth || player.stop()).observe(root);

  /** `versions` are those that the dataset's rows can have. */
  function column(versions) {
    const button = (does, tag, label, more) =>
      el(tag, { "data-does": does, "aria-label": label, tabIndex: -1, ...more }, does);
    const cell = ({ index, has_source: hasSource, missing }) => [
      versions.map((version) =>
        button(version, "button.play", `Play row ${index}, ${version}`, {
          disabled: version === "source" && (!hasSource || !!missing),
        }),
      ),
      button("open", "button", `Open row ${index}`),
    ];
    const width = [...versions, "open"].reduce((sum, each) => sum + BUTTON_WIDTHS[each] + 4, 12);
    return { name: "", title: "", width, cell };
  }

  return { column, draw };
}
