import { pasteDialog } from "../inspect/paste.js";
import { el, fill, mount, on } from "./dom.js";
import { clock } from "./format.js";
import { address } from "./server.js";

// A model should hear the microphone, not the browser's voice processing.
const MICROPHONE = { audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false } };

/** Upload, drop or record a clip. Its value is {url, limit} with the limit in MB. With `examples`, it takes tokens too. */
export default async function uploaderWidget({ element, props, trigger, watch }) {
  const root = await mount(element, new URL("sidebar.css", import.meta.url));
  const picker = el("input", { type: "file", hidden: true, "aria-label": "Audio or video file" });
  const choose = el("button", { onclick: () => picker.click() }, "Upload");
  const record = el("button", { onclick: () => toggleRecording().catch(complain) }, "Record");
  const paste = el("button", { hidden: true, title: "Hear what a language model generated" }, "Paste tokens");
  const status = el("div");
  const rest = () => fill(status, el("p.muted.hint", {}, "Or drop audio or video on the page."));
  const complain = (error) => fill(status, el("p.error", { role: "alert" }, error.message));
  let recorder = null;
  let sending = null;

  function send(file, isTokens = false) {
    const { url, limit } = props.value;
    if (file.size > limit * 1e6) {
      return complain(Error(`${file.name}: is over the limit of ${limit} MB. Raise max_upload_mb in inspector.toml.`));
    }
    sending?.abort();
    const request = new XMLHttpRequest(); // fetch does not report an upload's progress
    sending = request;
    on(request, "abort", rest);
    const bar = el("progress", { max: file.size, value: 0, "aria-label": "Upload" });
    fill(status, el("div.pager", {}, bar, el("button", { onclick: () => request.abort() }, "Cancel")));
    on(request.upload, "progress", ({ loaded }) => (bar.value = loaded));
    on(request, "load error", () => {
      const { label, detail = `${file.name}: the upload failed. Is Inspector still running?` } = request.response ?? {};
      if (!label) return complain(Error(detail));
      rest();
      trigger("upload", { label, isTokens });
    });
    request.open("POST", address(`${url}?${new URLSearchParams({ name: file.name })}`));
    request.responseType = "json";
    request.send(file);
  }

  async function toggleRecording() {
    if (recorder) return recorder.stop();
    if (!navigator.mediaDevices)
      throw Error("Browsers record only on localhost or HTTPS. Forward the port, or upload a file.");
    const stream = await navigator.mediaDevices.getUserMedia(MICROPHONE).catch(({ message }) => {
      throw Error(`The microphone cannot be used (${message}). Allow it for this page, or upload a file.`);
    });
    const mimeType = ["audio/webm;codecs=pcm"].find((type) => MediaRecorder.isTypeSupported(type)); // lossless
    const started = Date.now();
    const showTime = () => fill(record, `Stop ${clock((Date.now() - started) / 1000, 0)}`).classList.add("recording");
    const timer = setInterval(showTime, 250);
    recorder = new MediaRecorder(stream, { mimeType });
    on(recorder, "dataavailable", ({ data }) => {
      clearInterval(timer);
      for (const track of stream.getTracks()) track.stop();
      recorder = null;
      fill(record, "Record").classList.remove("recording");
      send(new File([data], "recording"));
    });
    recorder.start();
    showTime();
  }

  on(picker, "change", () => {
    if (picker.files.length) send(picker.files[0]);
    picker.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!root.offsetWidth || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      root.classList.toggle("dropping", type === "dragover");
      if (type === "drop") send(event.dataTransfer.files[0]);
    });
  }
  fill(root, el("div.buttons", {}, choose, record, paste), picker, rest());

  function offerPaste() {
    if (!paste.hidden || !props.value?.examples) return;
    const open = (label) => trigger("upload", { label, isTokens: true });
    const dialog = pasteDialog(props.value.examples, (file) => send(file, true), open);
    root.append(dialog);
    on(paste, "click", () => {
      dialog.showModal();
      dialog.querySelector("textarea").select();
    });
    paste.hidden = false;
  }
  watch("value", offerPaste);
  offerPaste();
}
