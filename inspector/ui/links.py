"""A link, which holds a view of the app as the keys in docs/links.md. `widgets/shared/links.js` is the page's half."""

from collections.abc import Collection, Mapping
from urllib.parse import parse_qsl

from inspector.text import listed

TABS = ("inspect", "dataset", "audit", "map")
KEYS = {
    *("tab", "t", "clip", "upload", "models", "prompts", "dataset", "codec", "filter", "row"),
    *("view", "hide", "widths", "filter.off", "overview", "overview.text"),
    *("charts", "charts.of", "charts.scatter", "charts.x", "charts.y", "charts.stack", "charts.scale"),
    *("audit", "audit.scan", "audit.listen", "audit.reencode", "audit.codec", "audit.rows", "audit.against"),
    *("clean.where", "clean.keep", "diff"),
    *("map", "map.model", "map.layer", "map.window", "map.points", "map.colour", "map.projection"),
}
SECTIONS = ("option.", "tokens.", "layout.")  # their tabs know which keys may follow
GRADIO_KEYS = ("__theme", "__sign")
NONE = "none"  # stands for nothing, where leaving the key out stands for something
LONGEST_QUOTED = 80  # characters
MOST_DIGITS = 15  # so that a number is exact in the page
MOST_SAID = 8


class Link:
    """Reading a link also tidies it: defaults are dropped, and so is what cannot be used, with the reason."""

    def __init__(self, query: str = "") -> None:
        pairs = parse_qsl(query.removeprefix("?"))
        self.asked: Mapping[str, str] = dict(pairs)
        self.changes: dict[str, str | None] = {}
        self.problems: list[str] = []
        for key, value in pairs:
            if value != self.asked[key]:
                self.say(f"The link gives {_short(key)} twice. Only the last counts.")
                self.changes[key] = self.asked[key]

    def check_keys(self) -> None:
        for key in self.asked:
            if key not in KEYS and key not in GRADIO_KEYS and not key.startswith(SECTIONS):
                self.refuse(key, "Inspector has no such key.")
        if self.text("tab") not in ("", *TABS):
            self.refuse("tab", f"There is no such tab. Choose from {', '.join(TABS)}.")
        if not _is_time(self.text("t", "0")):
            self.refuse("t", "A time is a number of seconds, such as 1.5.")
        self.choice("view", ["table"], "")
        self.choice("charts.scatter", ["off"], "")

    def text(self, key: str, default: str = "") -> str:
        value = self.changes.get(key, self.asked.get(key))
        if value == default:
            self.write(key, None)
        return value or default

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        value = self.text(key, default)
        if value == default or value in choices:
            return value
        self.refuse(key, f"Choose from {listed(choices, 30)}.")
        return default

    def count(self, key: str) -> int | None:
        text = self.text(key)
        if text.isascii() and text.isdecimal() and len(text) <= MOST_DIGITS:
            return int(text)
        if text:
            self.refuse(key, "Give a whole number, such as 0 or 12.")
        return None

    def section(self, prefix: str, known: Collection[str] | None = None) -> dict[str, str]:
        """The keys that begin with `prefix`, without it."""
        now = {**self.asked, **self.changes}
        found = {key.removeprefix(prefix): value for key, value in now.items() if value and key.startswith(prefix)}
        if known is None:
            return found
        for key in sorted(found.keys() - set(known)):
            self.refuse(prefix + key, f"The page has no such field. It has {', '.join(known)}.")
        return {key: value for key, value in found.items() if key in known}

    def write(self, key: str, value: str | None) -> None:
        """Has the page change a key. That is no step for Back."""
        if key in self.changes or (value or None) != self.asked.get(key):
            self.changes[key] = value or None

    def refuse(self, key: str, reason: str) -> None:
        self.say(f"The link's {_short(f'{key}={self.text(key)}')} was left out. {reason}")
        self.write(key, None)

    def say(self, problem: str) -> None:
        if len(self.problems) < MOST_SAID and problem not in self.problems:
            self.problems.append(problem)


def _short(text: str) -> str:
    return f"“{text[:LONGEST_QUOTED]}…”" if len(text) > LONGEST_QUOTED else f"“{text}”"


def _is_time(text: str) -> bool:
    try:
        return 0 <= float(text) < float("inf")
    except ValueError:
        return False
