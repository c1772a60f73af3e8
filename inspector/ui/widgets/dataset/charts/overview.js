import { el, fill, select } from "../../shared/dom.js";
import { count, counted, significant } from "../../shared/format.js";
import { browse } from "../browse.js";
import { termsOf, withSettings, withTest } from "../terms.js";
import { panel } from "./panel.js";
import { view } from "./view.js";

const FIRST_CHARACTERS = 200; // Chinese has thousands, and the others wait behind a button

/** The selection in a few figures, with its text's alphabet and rarest words. A click on one finds its rows. */
export function overviewPanel(apply) {
  const [figures, text] = [el("div.line.figures"), el("div.cards")];
  let readAllOf = null; // the selection whose text was asked for in full
  let measured = null; // the dataset whose lengths were asked for

  const selectionKey = () => `${browse.dataset.url} ${browse.selection.text}`;
  const request = () => ({
    text: view.text,
    read_all: readAllOf === selectionKey(),
    measure: measured === browse.dataset.url,
  });

  function readAll() {
    readAllOf = selectionKey();
    refresh();
  }

  function measure() {
    measured = browse.dataset.url;
    refresh();
  }

  function drawFigures({ rows, of, lengths, measured: isMeasured, text_fields, text_field, text: read }) {
    const sortBy = (sign) => () =>
      apply((it) => withSettings(it, { sort: sign + (isMeasured ? "length" : "duration") }));
    const fields = [...(text_field ? [] : [["", "choose a field"]]), ...text_fields.map((name) => [name, name])];
    fill(
      figures,
      figure(count(rows), rows < of ? `of ${counted(of, "row")}` : rows === 1 ? "row" : "rows"),
      lengths && [
        figure(timeText(lengths.total), lengths.rows < rows ? `in the ${count(lengths.rows)} with a length` : "in all"),
        figure(timeText(lengths.shortest), "shortest", sortBy("")),
        figure(timeText(lengths.median), "median"),
        figure(timeText(lengths.total / lengths.rows), "mean"),
        figure(timeText(lengths.longest), "longest", sortBy("-")),
      ],
      !isMeasured && [
        el("span.muted", {}, lengths ? "By the duration field." : "The lengths are not known yet."),
        el("button", { title: "Reads the whole store", onclick: measure }, "Measure the rows"),
      ],
      read && figure(count(read.words), read.rows_read < rows ? "words read" : "words"),
      read?.empty > 0 &&
        figure(count(read.empty), "without text", () => apply((it) => withTest(it, text_field, "=", ""))),
      text_fields.length > 0 &&
        el(
          "span.push",
          {},
          select("Text", fields, text_field ?? "", (name) => view.change({ text: name })),
        ),
    );
  }

  function drawText({ rows, text_field: field, text: read }) {
    text.hidden = !read;
    if (!read) return;
    const terms = termsOf(browse.selection.text).filter((term) => term.field === field);

    /** A button that finds the rows with this character or word, or lets them go. */
    function finder(operator, value, title, ...content) {
      const isOn = terms.some((term) => term.operator === operator && term.values[0] === value);
      const onclick = () => apply((it) => withTest(it, field, operator, isOn ? null : value));
      return el("button", { title, "aria-label": title, "aria-pressed": isOn, onclick }, content);
    }
    const tally = (times) => el("span.muted", {}, count(times));
    const character = (each) => {
      const title = `${codeOf(each.text)} ${each.name}, ${counted(each.count, "time")}`;
      const value = each.is_visible && !/\p{M}/u.test(each.text) ? each.text : codeOf(each.text);
      const about =
        each.oddity && el("span.name", {}, each.name.toLowerCase(), el("span.muted", {}, `: ${each.oddity}`));
      return finder("~~", value, title, el("b", {}, glyphOf(each)), about, tally(each.count));
    };
    const word = ([each, times]) =>
      finder("~=", each, `${each}, ${counted(times, "time")}`, el("span.clipped", {}, each), tally(times));

    const [odd, usual] = [true, false].map((isOdd) => read.alphabet.filter((each) => Boolean(each.oddity) === isOdd));
    const characters = (some) => {
      const list = el("div.tokens", {}, some.slice(0, FIRST_CHARACTERS).map(character));
      const more = el(
        "button",
        { onclick: () => fill(list, some.map(character)) },
        `${count(some.length - FIRST_CHARACTERS)} more`,
      );
      if (some.length > FIRST_CHARACTERS) list.append(more);
      return list;
    };
    const oddOnes = odd.length > 0 && el("div.odd", { role: "group", "aria-label": "Odd characters" }, characters(odd));
    fill(
      text,
      read.rows_read < rows &&
        el(
          "p.line.sampled",
          {},
          el("span.muted", {}, `Text of ${count(read.rows_read)} random rows`),
          el("button", { onclick: readAll }, `Read all ${count(rows)}`),
        ),
      card(
        "Alphabet",
        `${counted(read.alphabet.length, "character")}, ${odd.length || "none"} odd`,
        oddOnes,
        characters(usual),
      ),
      card(
        "Rarest words",
        `${count(read.vocabulary)} different, ${count(read.said_once)} found once`,
        el("div.tokens", {}, read.rarest.map(word)),
      ),
    );
  }

  function draw(result) {
    const hadFocus = figures.querySelector("select:focus");
    drawFigures(result);
    drawText(result);
    if (hadFocus) figures.querySelector("select")?.focus();
  }

  const { element, toggle, refresh } = panel({ kind: "overview", title: "Overview", request, draw }, figures, text);
  view.on("text", refresh);
  return { element, toggle };
}

const figure = (value, what, onclick) =>
  el(
    onclick ? "button.figure" : "span.figure",
    onclick && { onclick },
    el("b", {}, value),
    " ",
    el("span.muted", {}, what),
  );

function card(title, note, ...content) {
  const head = el("div.head", {}, el("h3", {}, title), el("span.muted", {}, note));
  return el("section.card", { "aria-label": title }, head, el("div.scrolled", {}, content));
}

function timeText(seconds) {
  if (seconds >= 3.6e6) return `${count(Math.round(seconds / 3600))} h`;
  if (seconds >= 3600) return `${significant(seconds / 3600, 3)} h`;
  return seconds >= 300 ? `${significant(seconds / 60, 3)} min` : `${significant(seconds, 3)} s`;
}

const codeOf = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

function glyphOf({ text, is_visible }) {
  if (text === " ") return "space";
  if (!is_visible) return codeOf(text);
  return /\p{M}/u.test(text) ? `◌${text}` : text;
}
