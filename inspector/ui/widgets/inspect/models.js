import { el, fill, mount, on, select } from "../shared/dom.js";

/** The models to tick, their options, and the prompts. Its value is {models, ticked, options, prompts}. */
export default async function modelsWidget({ element, props, trigger, watch }) {
  const root = await mount(element, new URL("../shared/sidebar.css", import.meta.url));
  const text = el("textarea", { rows: 3, placeholder: "a dog barking\nrain on a roof", "aria-label": "Prompts" });
  const prompts = el("div", {}, el("h3", {}, "Prompts, one on each line"), text, el("button", {}, "Score"));
  let picked = null;

  function showPrompts() {
    prompts.hidden = !picked.models.some(({ name, prompted }) => prompted && picked.ticked.includes(name));
  }

  function send() {
    showPrompts();
    props.value = structuredClone({ ...picked, prompts: text.value });
    trigger("input");
  }

  function card({ name, gives, invitation, options, weights }) {
    const download = el("span.muted");
    const licence = el("span.muted");
    const showWeights = (variant = "") => {
      fill(download, weights[variant][0]);
      fill(licence, weights[variant][1]);
    };
    const tick = ({ target }) => {
      picked.ticked = picked.ticked.filter((each) => each !== name).concat(target.checked ? [name] : []);
      send();
    };
    const set = (key, value) => {
      picked.options[name] = { ...picked.options[name], [key]: value };
      showWeights(picked.options[name].variant);
      send();
    };
    showWeights();
    const box = el("input", {
      type: "checkbox",
      checked: picked.ticked.includes(name),
      onchange: tick,
      "aria-label": name,
    });
    const label = el("label", {}, box, el("b.clipped", {}, name), download, el("span.muted.gives", {}, gives));
    if (invitation) label.append(el("span.invitation", {}, invitation));
    const controls = options.map((option) => control(option, (value) => set(option.key, value)));
    const hasMore = controls.length > 0 || weights[""][1];
    return el("div.model", { "data-model": name }, label, hasMore && el("div.options", {}, controls, licence));
  }

  function show() {
    if (picked || !props.value?.models) return;
    picked = JSON.parse(JSON.stringify(props.value));
    text.value = picked.prompts;
    showPrompts();
    fill(root, prompts, el("h3", {}, "Models"), picked.models.map(card));
  }

  on(text, "change", send); // also when its button takes the focus
  watch("value", show);
  show();
}

function control({ key, value, help, choices, limits }, onChange) {
  const name = key.replaceAll("_", " ");
  const menu =
    choices.length > 0 &&
    select(
      name,
      choices.map((each) => [each, String(each)]),
      value,
      onChange,
    );
  const input = el("input", { "aria-label": name });
  if (typeof value === "boolean") {
    Object.assign(input, { type: "checkbox", checked: value });
    on(input, "change", () => onChange(input.checked));
  } else if (!menu) {
    Object.assign(input, {
      type: "number",
      step: "any",
      min: limits[0],
      max: limits[1],
      value,
      placeholder: value ?? "auto",
    });
    on(input, "change", () => onChange(input.value === "" ? value : input.valueAsNumber));
  }
  return Object.assign(menu || el("label", {}, el("span.muted", {}, name), input), { title: `Sets ${help}` });
}
