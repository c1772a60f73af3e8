"""The filter language: `dataset=podcasts duration>30 "a dog" sort:-length sample:100 by:speaker`."""

import re
from dataclasses import dataclass
from typing import Literal, cast

from inspector.errors import InspectorError

LONGEST = 20_000  # characters
MOST_TERMS = 32

Operator = Literal["=", "<", "<=", ">", ">=", "~", "~~", "~="]  # the last: contains, exactly so, has the word

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_TERM = re.compile(
    rf"""(?:(?P<field>{_QUOTED}|[^\s"=!<>~]+)\s*(?P<operator>!?~[~=]?|[!<>=]=|[=<>])\s*(?![=!<>~])
         |(?P<setting>sort|sample|by|seed):)?
         (?P<value>(?:{_QUOTED}|[^\s"])+)\s*""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Condition:
    field: str | None  # None to search the id and the text
    operator: Operator
    values: tuple[str, ...]  # a row may match any of them
    is_negated: bool = False


@dataclass(frozen=True)
class Query:
    conditions: tuple[Condition, ...] = ()
    sort: str | None = None
    descending: bool = False
    sample: int | None = None
    by: str | None = None  # the field that the sample is stratified by
    seed: int = 0


def parse_query(text: str) -> Query:
    if len(text) > LONGEST:
        raise InspectorError(f"The filter is over {LONGEST:,} characters long. Shorten it.")
    text = text.encode(errors="replace").decode().replace("\0", "").strip()
    conditions = []
    settings = {}
    at = 0
    while at < len(text):
        term = _TERM.match(text, at)
        if term is None or text.startswith('"', term.end("value")):
            raise InspectorError(f"The filter has a quote that is not closed, in {text[at : at + 40]}. Close it.")
        at = term.end()
        value = term["value"]
        if term["setting"]:
            settings[term["setting"]] = _unquoted(value)
        elif term["operator"]:
            conditions.append(_condition(term["field"], term["operator"], value))
        elif value in ("AND", "OR", "NOT"):
            raise InspectorError(
                f"The filter has {value}. A row must fit every term: leave it out, or use a=1,2 or a!=1."
            )
        elif re.search(r"[=<>~]|^(sort|sample|by|seed):$", re.sub(_QUOTED, "", value)):
            raise InspectorError(
                f"The filter's {value[:40]} is not whole. Write it like duration>30, or quote it to search for it."
            )
        else:
            conditions.append(Condition(None, "~", (_unquoted(value),)))
        if len(conditions) > MOST_TERMS:
            raise InspectorError(f"The filter has over {MOST_TERMS} terms. Join values with commas, as in id=a,b.")
    if "by" in settings and "sample" not in settings:
        raise InspectorError("The filter has by: but no sample. Add one, such as sample:100.")
    sort = settings.get("sort", "")
    return Query(
        tuple(conditions),
        sort.removeprefix("-") or None,
        sort.startswith("-"),
        _whole(settings, "sample", 1),
        settings.get("by"),
        _whole(settings, "seed", 0) or 0,
    )


def _condition(field: str, sign: str, value: str) -> Condition:
    """Only = and != take a list of values, with commas between them. After ~~, U+200B names a character."""
    operator = cast(Operator, sign.removeprefix("!").replace("==", "="))
    if operator == "~~" and (named := re.fullmatch(r"U\+(10[0-9A-F]{4}|(?!0?D[89A-F]..$)[0-9A-F]{4,5})", value)):
        return Condition(_unquoted(field), operator, (chr(int(named[1], 16)),), sign.startswith("!"))
    parts = re.findall(rf'(?:{_QUOTED}|[^,"])+', value) if operator == "=" else []
    return Condition(_unquoted(field), operator, tuple(map(_unquoted, parts or [value])), sign.startswith("!"))


def _unquoted(text: str) -> str:
    text = re.sub(r"^'([^'\"]*)'$", r"\1", text)
    return re.sub(_QUOTED, lambda quoted: re.sub(r'\\(["\\])', r"\1", quoted[0][1:-1]), text, flags=re.DOTALL)


def _whole(settings: dict[str, str], name: str, least: int) -> int | None:
    if name not in settings:
        return None
    if not re.fullmatch(r"[0-9]{1,15}", settings[name]) or int(settings[name]) < least:
        raise InspectorError(f"The filter's {name}:{settings[name][:40]} is not a count. Write it like {name}:100.")
    return int(settings[name])
