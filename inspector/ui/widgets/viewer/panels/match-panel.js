import { el, fill, on } from "../../shared/dom.js";
import { clock, count } from "../../shared/format.js";
import { dotted, percent } from "../parts.js";

const ELSEWHERE_SECONDS = 0.3; // a row that begins nearer than this to its offset is only delayed
const VERDICTS = {
  same: ["good", "✓ Matches its source"],
  similar: ["unsure", "≈ Only resembles its source"],
  different: ["bad", "✗ Does not match its source"],
  featureless: ["unsure", "Too short, quiet or steady to compare with its source"],
};
const CHANNEL_FAULTS = {
  swapped: ["bad", "✗ Matches its source, but left and right are swapped"],
  collapsed: ["bad", "✗ Matches its source, but the stereo has collapsed"],
};

/** Whether a row is the audio that its record names, and how many of its codes a fresh encoding gives again. */
export class MatchPanel {
  element = el("section.match", { hidden: true, "aria-label": "Match with the source" });
  verdict = el("b.verdict", { hidden: true }); // for the heading
  #client = null; // the client whose row has been compared

  constructor(state) {
    this.state = state;
  }

  layout() {
    const { scene, source, decoded, client, editing, edited } = this.state;
    this.element.hidden = !(scene.hasCodes && source && decoded) || editing || !!edited;
    this.verdict.hidden = this.element.hidden;
    if (this.element.hidden || client === this.#client) return;
    this.#client = client;
    fill(this.element, el("div.line.muted", {}, "Comparing with its source…"));
    fill(this.verdict);
    client.attempt(this.#compare(client, scene.row));
  }

  async #compare(client, row) {
    await client.ready();
    const match = await client.json("match");
    if (client !== this.#client) return;
    const [tone, text] = verdict(match, this.state.scene.faults?.damage?.length > 0);
    const elsewhere = match.verdict === "same" && Math.abs(match.start - match.offset) > ELSEWHERE_SECONDS;
    const details = dotted(
      match.score > 0 && `similarity ${match.score.toFixed(2)}`,
      elsewhere && `found at ${clock(match.start)} in it`,
      match.verdict === "different" && match.at > 0 && `worst from ${clock(match.at, 0)}`,
    );
    const found = el("span");
    const codes = el("div.agreement");
    const action = (label, path, show) => {
      const button = el("button", {}, label);
      on(button, "click", async () => {
        button.disabled = true;
        const answer = await client.attempt(client.json(path));
        if (answer) show(answer);
        Object.assign(button, { disabled: false, hidden: !!answer });
      });
      return button;
    };
    const search = action("Try nearby records", "match/neighbour", ({ offset }) =>
      fill(
        found,
        offset === null
          ? `None of the ${match.reach} records on either side has its source.`
          : `It is the source of record ${count(row + offset)}. An audit tells whether more rows are shifted.`,
      ),
    );
    const path = `match/agreement?start=${elsewhere ? match.start : match.offset}`;
    const encode = action("Re-encode the source", path, (answer) => fill(codes, agreement(answer, elsewhere)));
    fill(this.verdict, el(`span.${tone}`, { title: text }, text));
    const summary = [el("span", {}, "Against its source"), el("span.muted", {}, details), found];
    const doubted = ["similar", "different"].includes(match.verdict);
    fill(this.element, el("div.line", {}, summary, doubted && search, match.encodes && encode), codes);
  }
}

function verdict(match, isDamaged) {
  if (isDamaged) return ["bad", "✗ An audit found damage inside this row"];
  if (match.unsure) return ["unsure", "Unlike its source, but too short to be sure"];
  return CHANNEL_FAULTS[match.channel_fault] ?? VERDICTS[match.verdict] ?? ["unsure", match.why];
}

function agreement({ frames, codebooks, correlation }, elsewhere) {
  const cells = codebooks.map((share, index) => {
    const cell = el("div", {}, el("b", {}, `${Math.floor(share * 100)}%`), el("span.muted", {}, String(index)));
    cell.style.setProperty("--share", percent(share));
    return cell;
  });
  const measure = cells.length ? "Equal codes in each codebook" : `The latents correlate at ${correlation.toFixed(3)}`;
  const caveat = elsewhere
    ? "The row's start is known only to 10 ms, which changes most codes."
    : "A few flipped codes are normal across devices; another gain or resampler flips many.";
  return [el("div.cells", {}, cells), el("p.muted", {}, `${measure}, over ${count(frames)} frames. ${caveat}`)];
}
