import { el, fill, mount, on, select } from "../shared/dom.js";
import { range } from "../shared/format.js";
import { openLink } from "../shared/links.js";

/** How pasted tokens are read. It takes the place of the list of models. Its value is `Form` in generations.py. */
export default async function readingWidget({ element, props, watch }) {
  const root = await mount(element, new URL("reading.css", import.meta.url));

  function show() {
    const form = props.value?.label ? JSON.parse(JSON.stringify(props.value)) : null;
    element.toggleAttribute("data-reading", !!form);
    if (!form) return;
    const { choices, presets, codecs, ownCodec, suggestion, streams, columns, hasDelays } = form;
    const usePreset = (preset) => set({ preset: preset ?? "none", codec: null, stream: 0, undelayed: false });
    const named = (names) => names.map((name) => [name, name]);
    const codecChoices = [[null, ownCodec ? `${ownCodec} (preset)` : "none"], ...named(codecs)];
    const streamChoices = range(0, streams).map((stream) => [stream, String(stream)]);

    const width = el("input", {
      type: "number",
      min: 1,
      max: 4096,
      value: choices.columns,
      placeholder: columns ?? "",
    });
    width.ariaLabel = "Ids in a frame";
    on(width, "change", () => width.reportValidity() && set({ columns: width.valueAsNumber || null }));
    const undelayed = el("input", { type: "checkbox", checked: choices.undelayed });
    on(undelayed, "change", () => set({ undelayed: undelayed.checked }));

    const focused = root.getRootNode().activeElement?.ariaLabel;
    fill(
      root,
      el("h3", {}, "How to read these tokens"),
      suggestion &&
        el(
          "p.suggestion",
          {},
          `They fit the preset ${suggestion}.`,
          el("button", { onclick: () => usePreset(suggestion) }, `Use ${suggestion}`),
        ),
      select("Preset", [[null, "none"], ...named(presets)], choices.preset, usePreset),
      !choices.preset && el("label", {}, el("span.muted", {}, "Ids in a frame"), width),
      select("Codec", codecChoices, choices.codec, (codec) => set({ codec })),
      streams > 1 && select("Stream", streamChoices, choices.stream, (stream) => set({ stream })),
      hasDelays && el("label.tick", {}, undelayed, "The delays are undone already"),
    );
    // The controls are new, so the one that had the focus must be given it again.
    if (focused) root.querySelector(`[aria-label="${focused}"]`)?.focus();
  }

  watch("value", show);
  show();
}

/** The link leaves out a choice that is 0 or false. */
function set(choices) {
  openLink(Object.fromEntries(Object.entries(choices).map(([key, value]) => [`tokens.${key}`, value || null])));
}
