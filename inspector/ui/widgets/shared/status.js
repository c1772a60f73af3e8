import { el, fill, on, setText } from "./dom.js";

/** Progress with its Cancel button, then errors and warnings. */
export class Status {
  #doing = el("span.clipped");
  #bar = el("progress", { max: 1, "aria-label": "Progress" });
  #cancel = el("button", {}, "Cancel");
  #progress = el("div.progress", { role: "status", hidden: true }, this.#doing, this.#bar, this.#cancel);
  #messages = el("div.messages");
  #shown = "";
  element = el("div.status", {}, this.#progress, this.#messages);

  constructor({ onCancel, onRetry }) {
    on(this.#cancel, "click", onCancel);
    this.onRetry = onRetry;
  }

  /** Takes a task's state as it is. `errors` is for a caller that has more than the one `error`. */
  show({ progress, cancelled = false, error, errors = error ? [error] : [], warnings = [] }) {
    this.#progress.hidden = !progress;
    setText(this.#doing, progress?.doing ?? "");
    if (typeof progress?.done === "number") this.#bar.value = progress.done;
    else this.#bar.removeAttribute("value");

    const content = JSON.stringify([cancelled, errors, warnings]);
    if (content === this.#shown) return; // redrawing would drop the text that the user is selecting
    this.#shown = content;
    const retry = () => el("button", { onclick: this.onRetry }, "Try again");
    fill(
      this.#messages,
      cancelled && el("p.warning", {}, "Cancelled.", retry()),
      errors.map((text) => el("p.error", { role: "alert" }, el("span", {}, text), retry())),
      warnings.map((text) => el("p.warning", {}, text)),
    );
  }
}
