import { el, fill } from "../../shared/dom.js";
import { clock, count, counted } from "../../shared/format.js";

const REMEDIES = [
  ["silence", "As generated", "Read the ids as they came. Frames with a bad id are silent"],
  ["resync", "Resync", "Find the frames again after each slip, by each slot's range of ids"],
];
const LEAD_SECONDS = 0.5; // to hear before a fault

/** Where a row's ids go wrong. A click on a fault goes there. */
export class FaultPanel {
  element = el("section.faults", { "aria-label": "Faults", hidden: true });
  #shown = null;

  /** `reopen()` makes the scene again. */
  constructor(state, reopen) {
    Object.assign(this, { state, reopen });
  }

  layout() {
    const { faults, saved } = this.state.scene;
    this.element.hidden = !faults;
    if (!faults || faults === this.#shown) return;
    this.#shown = faults;
    const silent = faults.silences.reduce((sum, [start, end]) => sum + end - start, 0);
    const effect = silent ? `${silent.toFixed(2)} s cannot be decoded: it is silent, and marked in red` : "";
    const remedies =
      faults.remedy &&
      !saved &&
      el(
        "div.switch.push",
        {},
        REMEDIES.map((each) => this.#button(each)),
      );
    const more = faults.count - faults.first.length;
    fill(
      this.element,
      el("div.line", {}, el("b.bad", {}, counted(faults.count, "fault")), el("span.muted", {}, effect), remedies),
      el(
        "ol",
        {},
        faults.first.map((each) => this.#line(each)),
        more > 0 && el("li.muted", {}, `and ${count(more)} more`),
      ),
    );
  }

  #line({ at, message }) {
    const onclick = () => this.state.seek(Math.max(0, at - LEAD_SECONDS));
    return el("li", {}, el("button", { onclick, title: "Go to just before it" }, clock(at)), el("span", {}, message));
  }

  #button([remedy, name, title]) {
    const { client, scene } = this.state;
    const onclick = () => client.attempt(client.fetch(`remedy/${remedy}`, { method: "POST" }).then(this.reopen));
    return el("button", { title, onclick, "aria-pressed": remedy === scene.faults.remedy }, name);
  }
}
