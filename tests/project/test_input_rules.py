"""Rules for our own source, which keep the page's boxes usable and the browser tests honest about it."""

import re

import pytest

from tests.conftest import ROOT

# An assigned handler that returns false cancels its event. `el`, `on` and `addEventListener` ignore what it returns.
ASSIGNED_HANDLER = re.compile(
    r"""\.on[a-z]+\s*(\?\?|\|\||&&)?=(?!=)
    | \[["'`]on[^\]]*\]\s*=(?!=)
    | setAttribute\(\s*["'`]on
    | Object\.assign\([^;]*?[{,]\s*on[a-z]+\s*[:,(}]""",
    re.VERBOSE,
)
# These reach a control with no key press or click, so they work even where a person cannot.
SCRIPTED_INPUT = re.compile(
    r"""\.(fill|select_option|select_text|set_input_files|insert_text|dispatch_event|dispatchEvent|focus|blur)\(
    | \)\.clear\(
    | force=True
    | \.(value|checked|selectedIndex)\s*=(?!=)
    | evaluate\w*\(\s*f?("{3}(?:(?!"{3})[\s\S])*|"[^"\n]*)\.click\(""",
    re.VERBOSE,
)


def offences(pattern, paths):
    assert paths
    found = []
    for path in paths:
        source = path.read_text(encoding="utf-8")
        for match in pattern.finditer(source):
            line = source.count("\n", 0, match.end()) + 1
            found.append(f"{path.relative_to(ROOT)}:{line}")
    return found


def test_no_widget_assigns_an_event_handler():
    widgets = list(ROOT.glob("inspector/**/*.js"))
    assert not offences(ASSIGNED_HANDLER, widgets), "Use `on` or `el` from shared/dom.js."


def test_browsers_are_driven_only_by_keys_and_clicks():
    sources = [path for folder in ("tests", "benchmarks", "scripts") for path in (ROOT / folder).rglob("*.py")]
    uses_browser = re.compile(r"^\s*(from|import) (playwright|tests\.browser)", re.MULTILINE)
    drivers = [path for path in sources if "browser" in path.parts[-2:] or uses_browser.search(path.read_text("utf-8"))]
    assert not offences(SCRIPTED_INPUT, drivers), "Use `type_into`, `select` or `choose_file` from browser/driver.py."


@pytest.mark.parametrize(
    ("pattern", "refused", "allowed"),
    [
        (ASSIGNED_HANDLER, "box.onkeydown = go;", 'on(box, "keydown", go);'),
        (ASSIGNED_HANDLER, 'box["onkeydown"] = go;', "const onkeydown = go;"),
        (ASSIGNED_HANDLER, "Object.assign(box, { value, onchange: go });", 'el("input", { value, onchange: go });'),
        (SCRIPTED_INPUT, 'box.fill("a")', 'type_into(box, "a")'),
        (SCRIPTED_INPUT, "box.evaluate(\"box => box.value = 'a'\")", "started.value == 1"),
        (SCRIPTED_INPUT, 'button.evaluate("it => it.click()")', 'page.evaluate("lap"), button.click()'),
    ],
)
def test_the_rules_tell_right_from_wrong(pattern, refused, allowed):
    assert pattern.search(refused) and not pattern.search(allowed)
