"""Messages in the page name its controls, and not flags."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest

import inspector
from inspector.ui.wording import CONTROLS, FLAG, LAYOUT_LABELS, START_FLAGS, for_page
from tests.builders import random_rows, store
from tests.ui.visitor import Visitor

PACKAGE = Path(inspector.__file__).parent
# The page runs none of these, or they speak to whoever starts the app.
NOT_IN_THE_PAGE = ("cli", "extract", "curate/cleaning.py", "curate/copying.py", "scoring/outputs.py", "ui")


def sentences(path):
    """Each string of a module but the docstrings, with 7 for every value that is put in."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            skipped |= set(map(id, node.values))
            yield "".join(part.value if isinstance(part, ast.Constant) else "7" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in skipped:
            yield node.value


def test_every_flag_in_a_message_has_a_control_or_is_given_at_the_start():
    paths = [it for it in PACKAGE.rglob("*.py") if not it.relative_to(PACKAGE).as_posix().startswith(NOT_IN_THE_PAGE)]
    messages = [text for path in paths for text in sentences(path) if FLAG.search(text) and not text.startswith("--")]
    assert len(messages) > 50
    left = {found[0]: text for text in messages for found in FLAG.finditer(for_page(text))}
    others_commands = {"--win_duration", "--local-dir", "--revision"}
    assert {flag: text for flag, text in left.items() if flag not in {*START_FLAGS, *others_commands}} == {}


def test_every_control_that_is_named_is_in_the_page():
    files = [*PACKAGE.glob("ui/*/*.py"), *PACKAGE.glob("ui/widgets/**/*.js")]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    labels = [*LAYOUT_LABELS.values(), *re.findall("“(.*?)”", "".join(CONTROLS.values()))]
    assert [label for label in labels if f'"{label}' not in source] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Add --listen N, or --listen all.", "Choose some rows under “Compare with their sources”."),
        ("Give --max-frames and --columns.", "Give “Max frames” and “Columns”. See Layout in the Dataset tab."),
        ("So give --preset orpheus.", "So choose orpheus as “Preset”. See Layout in the Dataset tab."),
        ("Try --device cpu.", "Try --device cpu. Flags are given when Inspector is started."),
        ("If it is a model, give it with -m.", "If it is a model, start Inspector with -m MODEL=FILE."),
        ("Pick one in the Dataset tab, or give --codec.", "Choose one in the Dataset tab."),  # the map has no such menu
        (
            "--listen all hears every second.",
            "Choose all rows under “Compare with their sources” to hear every second.",
        ),
        ("It is late (see --delays).", "It is late (see “Delays”). See Layout in the Dataset tab."),
        ("a--meta.wav, --rows.wav: are missing.", "a--meta.wav, --rows.wav: are missing."),
    ],
)
def test_a_message_is_reworded(message, shown):
    assert for_page(message) == shown


def test_the_page_is_sent_the_controls_name(serve):
    np.arange(1001, dtype=np.uint16).tofile("a.bin")
    visitor = Visitor(serve(datasets=["a.bin"]))
    _, shown = visitor.follow("audit", {"dataset": "a.bin"})
    assert "“Columns”" in shown["error"] and "--" not in shown["error"]

    store("own", random_rows([20]), [{"id": "a"}])
    _, table = visitor.follow("dataset", {"dataset": "own"})
    (line,) = visitor.http.get(f"{table['url']}/rows?first=0&count=1").json()
    assert "name the right one with “Source field”), so" in line["warnings"][0]
