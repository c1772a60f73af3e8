import { el, fill, on, onKeys, setText } from "../shared/dom.js";
import { count, counted, significant } from "../shared/format.js";
import { singlePress } from "../shared/single-press.js";
import { browse } from "./browse.js";
import { Judging } from "./judging.js";

export const MARKS = { good: "✓", bad: "✕", unsure: "?" };
const JOINERS = { tags: ", ", note: " " };
const BURST_MS = 1000; // verdict keys that follow each other this closely are not the start of a name

/** Marks the row good, bad or unsure, and moves on. With that, what has been said of it and of the selection. */
export function reviewBar(root) {
  const judging = new Judging(draw);
  const field = (name, more) => el(`input.${name.toLowerCase()}`, { placeholder: name, "aria-label": name, ...more });
  const known = el("datalist", { id: "tags" });
  const boxes = {
    tags: field("Tags", { maxLength: 2000, title: "With commas between them (T)" }),
    note: field("Note", { maxLength: 20000, title: "Saved when you leave the box, with or without a verdict (C)" }),
  };
  const reviewer = field("Reviewer", { maxLength: 200, placeholder: "Your name", value: judging.name });
  const button = (verdict) =>
    el(
      `button.${verdict}`,
      singlePress(() => judge(verdict)),
      el("kbd", {}, verdict[0].toUpperCase()),
      verdict[0].toUpperCase() + verdict.slice(1),
    );
  const buttons = Object.fromEntries(Object.keys(MARKS).map((verdict) => [verdict, button(verdict)]));
  const undo = el("button", singlePress(takeBack), "Take back");
  const plays = el("input", { type: "checkbox", onchange: () => (browse.playsAtOnce = plays.checked) });
  const question = el("p.warning", { role: "alert" });
  const said = el("div.said");
  const tally = el("span.tally", { role: "status" });
  let shownRoute = null;
  let shownAnswer = null;
  let verdictsQueued = 0;
  let lastVerdictKey = -Infinity; // when it was pressed
  let typing = null; // {part, isEarly}. Early text was typed before its row's saved text could be shown
  boxes.tags.setAttribute("list", "tags");

  /** Whether the boxes belong to the row on screen: it has loaded, and no verdict is about to leave it. */
  const isSettled = () => judging.answer !== null && verdictsQueued === 0;

  function judge(verdict) {
    verdictsQueued++;
    draw();
    browse.enqueue(async () => {
      judging.change({ verdict });
      await save({ movesOn: true, asks: true });
      verdictsQueued--;
      draw();
    });
  }

  function takeBack() {
    browse.enqueue(() => {
      judging.change({ verdict: "" });
      return save();
    });
  }

  async function save({ movesOn = false, asks = false } = {}) {
    if (!judging.hasUnsaved) return;
    const isJudged = await judging.save();
    if (judging.needsName) {
      if (asks) reviewer.focus();
      return;
    }
    const { route } = judging;
    if (isJudged && movesOn) await browse.step(1);
    if (route === judging.route) judging.load();
  }

  function type(part) {
    typing = { part, isEarly: typing?.isEarly || !isSettled() };
    if (!typing.isEarly) judging.change({ [part]: boxes[part].value });
  }

  /** Early text goes after the saved text, which the reviewer had no chance to see. */
  function append(part, text) {
    judging.change({ [part]: [judging.mine[part], text].filter(Boolean).join(JOINERS[part]) });
  }

  function finishTyping() {
    if (!typing) return;
    const { part, isEarly } = typing;
    const text = boxes[part].value;
    typing = null;
    browse.enqueue(async () => {
      if (isEarly) {
        await judging.loading;
        append(part, text);
      }
      await save();
    });
  }

  function draw() {
    if (typing?.isEarly && isSettled()) {
      append(typing.part, boxes[typing.part].value);
      boxes[typing.part].value = judging.mine[typing.part];
      typing.isEarly = false;
    }
    const { answer, mine, name, hasLogin, needsName } = judging;
    for (const [part, box] of Object.entries(boxes)) {
      const text = isSettled() ? mine[part] : "";
      if (part !== typing?.part && box.value !== text) box.value = text;
    }
    for (const [verdict, each] of Object.entries(buttons)) each.ariaPressed = verdict === mine.verdict;
    if (hasLogin) Object.assign(reviewer, { value: name, disabled: true });
    reviewer.title = hasLogin ? "Your login" : "Who is reviewing. This browser remembers it";
    reviewer.ariaInvalid = needsName;
    question.hidden = !needsName;
    const rows = `${judging.unsavedRows.length > 1 ? "rows" : "row"} ${judging.unsavedRows.join(", ")}`;
    setText(question, `Who is reviewing? Type your name and press Enter to save what you said of ${rows}.`);
    if (answer !== shownAnswer) drawAnswer(answer);
  }

  function drawAnswer(answer) {
    shownAnswer = answer;
    if (!answer) return fill(said);
    const isMyVerdict = (entry) => entry.reviewer === judging.name && entry.verdict;
    fill(
      said,
      answer.entries.map((entry, at) => el("p", {}, describe(entry, answer.changed[at]), isMyVerdict(entry) && undo)),
    );
    fill(
      known,
      answer.tags.map((value) => el("option", { value })),
    );
    const lost = `${counted(answer.orphans, "verdict")} on clips that are no longer here, kept in the export · `;
    fill(tally, answer.orphans > 0 && el("span.unsure", {}, lost), summary(answer.tally, browse.selection));
  }

  browse.on("row", () => {
    if (judging.route === shownRoute) return;
    shownRoute = judging.route;
    if (!typing?.isEarly) finishTyping();
    judging.enterRow();
  });
  browse.on("selection verdicts", () => judging.load());
  for (const [part, box] of Object.entries(boxes)) {
    on(box, "input", () => type(part));
    on(box, "blur", finishTyping);
  }
  for (const box of [boxes.tags, boxes.note, reviewer]) {
    on(box, "keydown", ({ key, isComposing }) => {
      if (isComposing || !["Enter", "Escape"].includes(key)) return;
      // Only Enter moves on once the name is given. A click elsewhere is meant for the row on screen.
      if (key === "Enter" && box === reviewer) rename({ movesOn: true });
      box.blur();
      if (key === "Enter") browse.enqueue(() => judging.needsName && reviewer.focus());
    });
  }

  function rename(options) {
    if (reviewer.value.trim() === judging.name) return;
    judging.rename(reviewer.value);
    browse.enqueue(() => save(options));
  }

  on(reviewer, "change", () => rename());
  on(window, "beforeunload", (event) => {
    if (typing || verdictsQueued || judging.hasUnsaved) event.preventDefault();
    finishTyping();
  });
  const verdictKeys = {};
  for (const verdict of Object.keys(MARKS)) {
    verdictKeys[verdict[0]] = ({ repeat, timeStamp }) => {
      lastVerdictKey = timeStamp;
      if (!repeat) judge(verdict);
    };
  }
  // The first verdict moves the focus to this box, while a quick reviewer is still pressing verdict keys.
  on(reviewer, "keydown", (event) => {
    if (reviewer.value || !(event.key in verdictKeys) || event.timeStamp - lastVerdictKey > BURST_MS) return;
    lastVerdictKey = event.timeStamp;
    event.preventDefault();
  });
  onKeys(root, { ...verdictKeys, t: () => boxes.tags.focus(), c: () => boxes.note.focus() });
  const autoplay = el("label.muted", { title: "Play each row as it opens" }, plays, "Autoplay");
  draw();
  return el(
    "section.review",
    { "aria-label": "Review" },
    question,
    said,
    el(
      "div.line",
      {},
      Object.values(buttons),
      autoplay,
      el("div.writing", {}, boxes.tags, known, boxes.note, el("label", {}, el("span.muted", {}, "by"), reviewer)),
      tally,
    ),
  );
}

function describe({ verdict, reviewer, tags, note, time }, changed) {
  const details = [tags.join(", "), note].filter(Boolean).map((text) => ` · ${text}`);
  return [
    verdict ? el(`b.${verdict}`, {}, `${MARKS[verdict]} ${verdict}`) : el("b", {}, "Note"),
    el("span.muted", { title: new Date(time).toLocaleString() }, ` by ${reviewer}`),
    details,
    changed && verdict && el("b.unsure", {}, " · The row's codes have changed since. Judge it again."),
  ];
}

function summary({ counts, bad_rate: rate, covers }, { count: rows, drawnFrom }) {
  const judged = Object.values(counts).reduce((sum, each) => sum + each);
  const percent = (share) => `${significant(share * 100, 3)}%`;
  if (!judged) return el("span.muted.none", {}, "No verdicts on these rows yet");
  const parts = Object.keys(MARKS).map((verdict) => `${count(counts[verdict])} ${verdict}`);
  const scope = covers < drawnFrom ? `, of the ${count(covers)} rows in groups judged so far` : "";
  return [
    el("span.muted", {}, `${count(judged)} of ${count(rows)} judged: ${parts.join(", ")}`),
    rate &&
      el(
        "b",
        {},
        ` · Bad rate ${percent(rate.rate)} (95% interval ${percent(rate.low)}–${percent(rate.high)})${scope}`,
      ),
  ];
}
