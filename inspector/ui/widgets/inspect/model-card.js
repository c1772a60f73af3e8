import { el, fill, on, select, setText, setValue } from "../shared/dom.js";
import { size } from "./downloads.js";

/** One line of the list. It unfolds to what the model gives, and to its options, once it is ticked. */
export class ModelCard {
  #box = el("input", { type: "checkbox" });
  #cost = el("span.cost");
  #licence = el("span.muted.licence");
  #chosen = {}; // the options that the visitor has set
  #controls;

  /** `model` is a `ModelCard` of model_catalog.py. */
  constructor(model, { onTick, onOption }) {
    const { name, gives, options } = model;
    this.model = model;
    this.#box.setAttribute("aria-label", name);
    on(this.#box, "change", () => onTick(this.#box.checked));
    this.#controls = options.map((option) => control(option, (value) => onOption(option.key, value)));
    const about = el("span.muted.gives", {}, gives);
    this.element = el(
      "div.model",
      { "data-model": name },
      el("label", { title: gives }, this.#box, el("b.clipped", { title: name }, name), this.#cost, about),
      el("div.options", {}, ...this.#controls.map(({ element }) => element), this.#licence),
    );
  }

  get isTicked() {
    return this.#box.checked;
  }

  get weights() {
    return this.model.weights[this.#chosen.variant] ?? this.model.weights[""];
  }

  show(isTicked, chosen = {}) {
    this.#box.checked = isTicked;
    this.#chosen = chosen;
    for (const control of this.#controls) control.show(chosen);
    const { ready, megabytes, licence } = this.weights;
    const amount = megabytes ? size(megabytes) : "download";
    setText(this.#cost, ready ? "ready" : `↓ ${amount}`);
    this.#cost.classList.toggle("good", ready);
    this.#cost.title = ready ? "Nothing to download" : "Ticking it downloads its weights, once";
    fill(this.#licence, licence && `Licence: ${licence}`);
  }

  /** Whether each word is in its name, its purpose or its description, or is "ready" and true. */
  fits(words) {
    const { name, purpose, gives } = this.model;
    const text = [name, name.replaceAll("-", ""), purpose, gives, this.weights.ready ? "ready" : ""].join(" ");
    return words.every((word) => text.toLowerCase().includes(word));
  }
}

/** An option's `element`, and a function that has it `show` the chosen value, or else the usual one. */
function control({ key, value: usual, help, unit, choices, limits }, onChange) {
  const name = key.replaceAll("_", " ");
  const input = el("input", { "aria-label": name });
  let element = el("label", {}, el("span.muted", {}, name), input);
  let show;
  if (choices.length) {
    const named = choices.map((each) => [each, String(each)]);
    element = select(name, named, usual, onChange);
    show = (value) => (element.querySelector("select").selectedIndex = choices.indexOf(value));
  } else if (typeof usual === "boolean") {
    input.type = "checkbox";
    on(input, "change", () => onChange(input.checked));
    show = (value) => (input.checked = value);
  } else {
    Object.assign(input, { type: "number", step: "any", min: limits[0], max: limits[1], placeholder: usual ?? "auto" });
    on(input, "change", () => onChange(input.value === "" ? usual : input.valueAsNumber));
    show = (value) => setValue(input, value ?? "");
  }
  if (unit) element.append(el("span.muted", {}, unit));
  element.title = `Sets ${help}`;
  return { element, show: (chosen) => show(chosen[key] ?? usual) };
}
