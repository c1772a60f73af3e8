import { el, fill, mount } from "../shared/dom.js";
import {
  changeLink,
  currentTab,
  onLink,
  onRefusal,
  openLink,
  pageIsReady,
  readLink,
  writeLink,
} from "../shared/links.js";
import { rememberDataset } from "./memory.js";
import { watchWork } from "./work.js";

/** Has its tab follow the link, and says what is wrong with one. `Follower` in following.py makes its values. */
export default async function followerWidget({ element, props, trigger, watch }) {
  const { tab } = props.value;
  const mounting = mount(element, new URL("follower.css", import.meta.url));
  let said = [];

  function follow() {
    if (currentTab() === tab) trigger("select");
  }

  async function say(problems) {
    said = problems;
    const dismiss = el("button", { onclick: () => say([]) }, "Dismiss");
    const lines = problems.map((text) => el("p", {}, text));
    fill(await mounting, lines.length > 0 && el("div.warning", { role: "alert" }, el("div", {}, lines), dismiss));
    element.toggleAttribute("data-says", lines.length > 0);
  }

  /** The link may have moved on since the server was asked. Then the keys that have changed are left alone. */
  function tidy({ asked, changes, instead }) {
    const link = readLink();
    const isAsAsked = (key) => (link[key] ?? "") === (asked[key] ?? "");
    if (!["dataset", "clip", "map"].every(isAsAsked)) return follow();
    writeLink(Object.fromEntries(Object.entries(changes).filter(([key]) => isAsAsked(key))));
    if (instead && currentTab() === tab) changeLink(instead);
  }

  watch("value", () => {
    const reply = JSON.parse(JSON.stringify(props.value));
    if (reply.go) return openLink(reply.go);
    if (reply.opened) rememberDataset(reply.opened);
    watchWork(reply.work);
    tidy(reply);
    if (reply.problems.length) say(reply.problems);
  });
  onRefusal((problem) => currentTab() === tab && say([...said, problem]));
  await pageIsReady;
  onLink(() => {
    say([]);
    follow();
  });
}
