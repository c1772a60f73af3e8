import { el, fill, mount, on, onKeys } from "../shared/dom.js";
import { clamp } from "../shared/format.js";
import { onLink, openLink, writeLink } from "../shared/links.js";
import { getJson } from "../shared/server.js";
import { browse } from "./browse.js";
import { ColumnChoices, columnMenu } from "./table/choices.js";
import { listColumns, wideColumns } from "./table/columns.js";
import { Grid } from "./table/grid.js";
import { listening } from "./table/listening.js";
import { moves } from "./table/moves.js";
import { about, footer } from "./table/status.js";

const LINE_HEIGHTS = { list: 40, wide: 28 };
const UNDESCRIBED = { columns: [], id: null, versions: [], refused: "" };

/**
 * The selected rows: a list beside the row's viewer, or a table across the whole tab. Its value is the dataset to
 * browse. It submits to have that opened again.
 */
export default async function rowsWidget({ element, props, trigger, watch }) {
  const layout = el("link", { rel: "stylesheet", href: new URL("layout.css", import.meta.url) });
  document.head.append(layout);
  const tab = element.closest(".workbench");
  tab.classList.add("dataset-tab");
  const root = await mount(element, new URL("table/table.css", import.meta.url));
  const table = new Table(root, (preset) => openLink({ "layout.preset": preset }));
  const narrow = matchMedia("(max-width: 900px)");
  function arrange() {
    const isWide = browse.isWide && !!browse.dataset; // with no dataset, the viewer says what went wrong
    root.hidden = !browse.dataset;
    root.classList.toggle("wide", isWide);
    tab.classList.toggle("wide", isWide);
    tab.classList.toggle("no-sidebar", isWide || narrow.matches);
    table.layout();
    table.reveal();
  }
  browse.on("view dataset", arrange);
  on(narrow, "change", arrange);
  closeLayoutAsMenu(tab);
  onLink(({ view }) => browse.setWide(view === "table"));

  browse.reopen = () => trigger("submit");
  const open = () => props.value?.name !== undefined && browse.open(JSON.parse(JSON.stringify(props.value)));
  watch("value", open);
  open();
}

/** With no sidebar, the Layout form opens over the page. Then it closes as a menu does. */
function closeLayoutAsMenu(tab) {
  const close = () => tab.matches(".no-sidebar") && tab.querySelector(".layout > button.open")?.click();
  on(document, "pointerdown", ({ target }) => target.closest(".layout") || close());
  on(document, "keydown", ({ key }) => key === "Escape" && close());
}

class Table {
  #described = UNDESCRIBED; // the dataset's columns
  #columns = null; // {list, wide}, made from those
  #choices = new ColumnChoices();
  #grid = new Grid(() => this.#drew());
  #footer = footer();
  #problem = el("p.error", { role: "alert", hidden: true });
  #empty = el("p.empty.muted", { hidden: true }, "No row fits the filter");
  #complaint = null;
  #revealed = null; // the position that was last scrolled to
  #counted = null; // the URL of the dataset whose count was asked for
  #listening;

  constructor(root, onPreset) {
    const grid = this.#grid;
    const complain = (message) => {
      this.#complaint = message;
      grid.invalidate();
    };
    const chooser = el(
      "div.wide-only",
      {},
      columnMenu(this.#choices, () => this.#columns.wide),
    );
    this.#listening = listening(chooser, grid, { complain, onOpen: () => setView(false) });
    fill(
      root,
      about(onPreset),
      el("div.tools", {}, viewSwitch(root), moves(root, complain), chooser),
      el("div.frame", {}, grid.element, this.#empty, this.#problem),
      this.#footer.element,
    );
    this.#bindInput(chooser);
    this.#setDescribed(UNDESCRIBED);
    this.#choices.follow(() => this.layout());

    browse.on("dataset", () => this.#setDescribed(UNDESCRIBED));
    browse.on("opened columns", () => this.#describe());
    browse.on("selection", () => {
      this.#revealed = null;
      grid.reset();
    });
    browse.on("row", () => {
      this.#followRow();
      this.#countRows(complain);
    });
    browse.on("verdict", () => grid.lines.poll());
    browse.on("scores", () => grid.lines.refresh());
    // An audit may have run while another tab was on screen.
    let wasShown = true;
    new ResizeObserver(() => {
      const isShown = root.offsetWidth > 0;
      if (isShown && !wasShown) {
        this.reveal();
        browse.refreshColumns().catch(() => {}); // the lines say why
      }
      wasShown = isShown || !browse.dataset;
    }).observe(root);
  }

  layout() {
    const { list, wide } = this.#columns;
    const isShown = ({ name, group }) => !group || !this.#choices.hidden.has(name);
    if (browse.isWide) this.#grid.setColumns(wide.filter(isShown), LINE_HEIGHTS.wide, this.#choices);
    else this.#grid.setColumns(list, LINE_HEIGHTS.list);
  }

  reveal() {
    if (browse.position !== null) this.#grid.reveal(browse.position);
  }

  #setDescribed(described) {
    const rows = browse.dataset?.rows ?? 0;
    const buttons = this.#listening.column(described.versions);
    this.#described = described;
    this.#columns = { list: listColumns(rows, described), wide: wideColumns(rows, described, buttons) };
    this.layout();
  }

  async #describe() {
    const { dataset } = browse;
    const described = dataset && (await getJson(`${dataset.url}/columns`).catch(() => null)); // the lines say why
    const isNew = JSON.stringify(described) !== JSON.stringify(this.#described);
    if (described && isNew && dataset === browse.dataset) this.#setDescribed(described);
  }

  /** Scrolls to the current row when it changes. After that, the user may scroll away from it. */
  #followRow() {
    if (browse.position !== this.#revealed) this.reveal();
    this.#revealed = browse.position;
    this.#grid.invalidate();
  }

  #drew() {
    const refused = browse.isWide ? this.#described.refused : ""; // in the row view, the viewer says it
    const problem = this.#complaint ?? this.#grid.lines.problem ?? refused;
    if (problem !== this.#problem.textContent) fill(this.#problem, problem).hidden = !problem;
    this.#empty.hidden = browse.selection?.count !== 0;
    if (!this.#grid.isOutdated) this.#footer.showCount();
    this.#listening.draw();
  }

  /** `wideOnly` is an element that is shown in the wide view alone. There, the keys work wherever the focus is. */
  #bindInput(wideOnly) {
    const grid = this.#grid;
    const goTo = (position) => browse.inTurn(() => browse.goTo(clamp(position(), 0, browse.selection.count - 1)));
    const by = (lines) => () => goTo(() => (browse.position === null ? 0 : browse.position + lines()));
    const keys = {
      ArrowUp: by(() => -1),
      ArrowDown: by(() => 1),
      PageUp: by(() => -grid.pageLines),
      PageDown: by(() => grid.pageLines),
      End: () => goTo(() => Infinity),
    };
    onKeys(wideOnly, { ...keys, Home: () => goTo(() => 0) }); // in the row view, Home is the viewer's
    on(grid.element, "keydown", (event) => {
      if (browse.isWide || !Object.hasOwn(keys, event.key)) return;
      event.preventDefault();
      keys[event.key]();
    });
    on(document, "keydown", (event) => {
      const isFree = [document.body, grid.element].includes(event.composedPath()[0]);
      if (event.key === "Enter" && isFree && wideOnly.offsetWidth) setView(false);
    });
    const choose = (event) => {
      const position = grid.positionOf(event);
      if (position === null) return;
      this.#revealed = position; // scrolling to a line that is half in view would move it under a second click
      goTo(() => position);
    };
    on(grid.element, "click", choose, { capture: true });
    on(grid.element, "dblclick", (event) => {
      if (grid.positionOf(event) !== null && !event.target.closest("button")) setView(false);
    });
  }

  /** The rest of many shards are counted once the first row is chosen. */
  async #countRows(complain) {
    const { dataset, row } = browse;
    if (!dataset?.counting || row === null || this.#counted === dataset.url) return;
    this.#counted = dataset.url;
    const found = await browse.task("count", {}).catch(({ message }) => void complain(message));
    if (!found) return;
    const { rows, amount } = found;
    const said = browse.dataset.about.map((text) => text.replace(browse.dataset.amount, amount));
    Object.assign(browse.dataset, { rows, amount, about: said, counting: false });
    if (!browse.selection.text) browse.selection.count = rows;
    browse.tell("count");
    this.#setDescribed(this.#described);
    this.#grid.recount();
  }
}

function setView(isWide) {
  writeLink({ view: isWide ? "table" : null }, { step: true });
  browse.setWide(isWide);
}

function viewSwitch(root) {
  const button = (text, isWide, title) => el("button", { title, onclick: () => setView(isWide) }, text);
  const row = button("Row", false, "One row on the timeline (W switches)");
  const table = button("Table", true, "Every column, across the page (W switches)");
  browse.on("view", () => {
    row.ariaPressed = !browse.isWide;
    table.ariaPressed = browse.isWide;
  });
  onKeys(root, { w: ({ repeat }) => repeat || setView(!browse.isWide) });
  return el("div.views", { role: "group", "aria-label": "View" }, row, table);
}
