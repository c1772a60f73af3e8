"""No test can run Safari, so these read our styles and scripts for what Safari 16.4 would not understand."""

import re

import pytest

from tests.conftest import ROOT
from tests.project.test_input_rules import offences

SOURCES = [path for suffix in ("css", "html", "js") for path in ROOT.glob(f"inspector/**/*.{suffix}")]
NEEDS_PREFIX = re.compile(
    r"""(?<![\w-])
    (?:user-select|backdrop-filter|mask(?:-[a-z]+)?|hyphens|line-clamp|text-size-adjust|box-decoration-break)
    \s*:[^;}\n]+""",
    re.VERBOSE,
)
UNKNOWN = re.compile(
    r"""light-dark\(\s*[^)\s] | @scope | @starting-style | ^\s*&[^&] | \b(field-sizing|anchor-name|position-area)\s*:
    | \b(Map|Object)\.groupBy\( | \.withResolvers\( | \.fromAsync\( | \bAbortSignal\.any\( | \brequestIdleCallback\(
    | \.(show|hide|toggle)Popover\( | \.(keys|values|entries)\(\)\.(map|filter|find|some|every|reduce|toArray)\(""",
    re.VERBOSE | re.MULTILINE,
)


def unprefixed(source):
    """The declarations that have no twin with `-webkit-` in their own rule."""
    rules = re.split(r"[{}]", source)
    return [each for rule in rules for each in NEEDS_PREFIX.findall(rule) if f"-webkit-{each}" not in rule]


def test_each_style_that_safari_knows_only_by_its_prefix_has_it():
    found = {str(path.relative_to(ROOT)): unprefixed(path.read_text("utf-8")) for path in SOURCES}
    assert found and not {name: each for name, each in found.items() if each}


def test_nothing_is_used_that_safari_lacks():
    assert not offences(UNKNOWN, SOURCES)


@pytest.mark.parametrize(
    ("check", "refused", "allowed"),
    [
        (unprefixed, "a { user-select: none; }", "a { -webkit-user-select: none; user-select: none; }"),
        (unprefixed, "a { -webkit-user-select: all; user-select: none }", "a { -webkit-line-clamp: 3; }"),
        (unprefixed, "a { -webkit-mask-image: none; } b { mask-image: none; }", "const mask = draw();"),
        (UNKNOWN.search, "a { color: light-dark(#000, #fff); }", "/* Safari has no light-dark(). */"),
        (UNKNOWN.search, "rows.values().map(draw)", "[...rows.values()].map(draw)"),
    ],
)
def test_the_rules_tell_right_from_wrong(check, refused, allowed):
    assert check(refused) and not check(allowed)
