import { el, fill, mount, on, setValue } from "../shared/dom.js";
import { onCards, refreshCards } from "./downloads.js";
import { ModelCard } from "./model-card.js";

const DOWNLOAD_CHECK_MS = 2000;

/** The models to tick, their options, and the prompts. Its value is {models, ticked, options, prompts}. */
export default async function modelsWidget({ element, props, trigger, watch }) {
  const root = await mount(element, new URL("models.css", import.meta.url));
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search models" });
  const text = el("textarea", { rows: 3, placeholder: "a dog barking\nrain on a roof", "aria-label": "Prompts" });
  const score = el("button", {}, "Score");
  const prompts = el("div.prompts", {}, el("h3", {}, "Prompts, one on each line"), text, score);
  const nothing = el("p.muted", { hidden: true }, "No model fits. Try a purpose, such as speech, codec or video.");
  const ticked = el("span.clipped.muted");
  const unfold = el("button.unfold", {}, el("b", {}, "Models"), ticked); // only on a narrow screen
  const cards = new Map(); // by name
  let groups = [];
  let picked = null;

  function send(changes) {
    picked = { ...picked, prompts: text.value, ...changes };
    showPicked();
    props.value = structuredClone(picked);
    trigger("input");
  }

  function newCard(model) {
    const { name } = model;
    const others = () => picked.ticked.filter((each) => each !== name);
    return new ModelCard(model, {
      onTick: (isTicked) => send({ ticked: isTicked ? [...others(), name] : others() }),
      onOption: (key, value) =>
        send({ options: { ...picked.options, [name]: { ...picked.options[name], [key]: value } } }),
    });
  }

  function showPicked() {
    for (const [name, card] of cards) card.show(picked.ticked.includes(name), picked.options[name]);
    fill(ticked, picked.ticked.join(", ") || "none ticked");
    prompts.hidden = ![...cards.values()].some((card) => card.isTicked && card.model.prompted);
  }

  function showFitting() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const card of cards.values()) card.element.hidden = !card.fits(words);
    for (const group of groups) group.hidden = !group.querySelector(".model:not([hidden])");
    nothing.hidden = groups.some((group) => !group.hidden);
    root.classList.toggle("searching", words.length > 0);
  }

  /** The order is set once, so that no line moves away from under the pointer when its download ends. */
  function build() {
    for (const model of picked.models) cards.set(model.name, newCard(model));
    groups = byPurpose([...cards.values()]).map(([purpose, members]) => {
      const lines = members.map((card) => card.element);
      const takesPrompts = members.some((card) => card.model.prompted);
      return el("section", { "aria-label": purpose }, el("h4", {}, purpose), lines, takesPrompts && prompts);
    });
    const head = el("div.head", {}, el("h3", {}, "Models"), search);
    fill(root, unfold, el("div.list", {}, head, el("div.groups", {}, groups), nothing));
  }

  function followValue() {
    const value = { options: {}, prompts: "", ...picked, ...JSON.parse(JSON.stringify(props.value || {})) };
    if (!value.models) return;
    picked = value;
    if (!cards.size) build();
    setValue(text, picked.prompts);
    showPicked();
  }

  onCards((models) => {
    if (!picked) return;
    for (const model of models) if (cards.has(model.name)) cards.get(model.name).model = model;
    showPicked();
  });
  setInterval(() => {
    const isAwaited = [...cards.values()].some((card) => card.isTicked && !card.weights.ready);
    if (isAwaited && root.offsetWidth && !document.hidden) refreshCards();
  }, DOWNLOAD_CHECK_MS);

  on(unfold, "click", () => unfold.setAttribute("aria-expanded", root.classList.toggle("unfolded")));
  on(search, "input", showFitting);
  on(text, "change", () => text.value !== picked.prompts && send());
  on(score, "mousedown", (event) => event.preventDefault()); // or the box would lose the focus, and send as well
  on(score, "click", () => {
    send();
    text.blur();
  });
  watch("value", followValue);
  followValue();
}

/** [purpose, cards] pairs. Ready models come first in each, and a purpose that has one comes before those with none. */
function byPurpose(cards) {
  const readyFirst = (one, other) => other.weights.ready - one.weights.ready;
  const purposes = [...new Set(cards.map((card) => card.model.purpose))];
  const members = (purpose) => cards.filter((card) => card.model.purpose === purpose).sort(readyFirst);
  return purposes
    .map((purpose) => [purpose, members(purpose)])
    .sort(([, one], [, other]) => readyFirst(one[0], other[0]));
}
