import { el, fill, on } from "../shared/dom.js";

const FORMS =
  "A list, a printed tensor, numbers with spaces, or strings such as <custom_token_N> and <|s_N|>.\n" +
  "For several codebooks, give a line or a list for each.";
// A text box takes seconds to lay out a long text, so such a paste is opened without being shown.
const MOST_SHOWN_CHARACTERS = 100000;

/** The dialog that takes a model's output. `send(file)` uploads it, and `open(label)` shows one of the `examples`. */
export function pasteDialog(examples, send, open) {
  const box = el("textarea", { rows: 10, placeholder: FORMS, spellcheck: false, "aria-label": "Tokens" });
  const picker = el("input", { type: "file", hidden: true, "aria-label": "File of tokens" });
  const submit = el("button.primary", { disabled: true, title: "Ctrl+Enter" }, "Open");
  const dialog = el("dialog.paste", { "aria-label": "Paste tokens" });
  const finish = (action) => {
    dialog.close();
    action();
  };
  const sendText = (text) => text.trim() && finish(() => send(new File([text], "pasted tokens")));

  on(box, "input", () => (submit.disabled = !box.value.trim()));
  on(box, "keydown", ({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey) && sendText(box.value));
  on(box, "paste", (event) => {
    const text = event.clipboardData.getData("text");
    if (text.length <= MOST_SHOWN_CHARACTERS) return;
    event.preventDefault();
    sendText(box.value.slice(0, box.selectionStart) + text + box.value.slice(box.selectionEnd));
  });
  on(submit, "click", () => sendText(box.value));
  on(picker, "change", () => {
    if (picker.files.length) finish(() => send(picker.files[0]));
    picker.value = "";
  });

  const example = ([label, title]) => el("button", { onclick: () => finish(() => open(label)) }, title);
  const file = el("button", { onclick: () => picker.click(), title: "Text, .npy, .npz or .pt" }, "Choose a file");
  const cancel = el("button.push", { onclick: () => dialog.close() }, "Cancel");
  fill(
    dialog,
    el("h2", {}, "Hear what a model generated"),
    box,
    el("div.line", {}, file, picker, cancel, submit),
    el("h3", {}, "Or try an example"),
    el("div.line", {}, examples.map(example)),
  );
  return dialog;
}
