"""import-linter sees only import statements, so no module may reach another layer by a name in a string."""

import ast
import re
import subprocess
import sys

import pytest

from tests.conftest import ROOT

IMPORTERS = {"import_module", "__import__", "resolve_name", "run_module"}


def hidden_imports(source, layer):
    """The lines that import by name, unless the name plainly begins in the module's own layer."""
    lines = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in IMPORTERS:
            name = ast.unparse(node.args[0]) if node.args else ""
            if not re.match(rf"""f?["']+inspector\.{layer}\.""", name):
                lines.append(node.lineno)
        elif isinstance(node, ast.alias) and node.name in IMPORTERS and node.asname:
            lines.append(node.lineno)
        elif isinstance(node, ast.Call | ast.Subscript):
            target = node.func if isinstance(node, ast.Call) else node.value
            if ast.unparse(target) in ("sys.modules", "sys.modules.get") and "'inspector." in ast.unparse(node):
                lines.append(node.lineno)
    return lines


def test_no_import_dodges_the_layer_check():
    package = ROOT / "inspector"
    found = {}
    for path in package.rglob("*.py"):
        name = path.relative_to(package)
        found[name.as_posix()] = hidden_imports(path.read_text("utf-8"), layer=name.parts[0])
    assert "tracks.py" in found
    assert not {name: lines for name, lines in found.items() if lines}, "Use an import statement."


@pytest.mark.parametrize(
    ("source", "refused"),
    [
        ('importlib.import_module("inspector.plots")', True),
        ("import_module(name)", True),
        ('__import__("inspector.ui.app")', True),
        ("from importlib import import_module as load", True),
        ('sys.modules["inspector.plots"]', True),
        ('importlib.import_module(f"inspector.models.builtin.{name}")', False),
        ('sys.modules.get("torch")', False),
    ],
)
def test_the_rule_tells_right_from_wrong(source, refused):
    assert bool(hidden_imports(source, layer="models")) == refused


def test_a_track_shows_in_a_notebook_that_imported_nothing_else():
    script = """
import sys, numpy
from inspector.tracks import Regular, Tokens
assert "inspector.plots" not in sys.modules
assert Tokens(numpy.zeros((2, 1), int), Regular(1), (2,))._repr_png_().startswith(b"\\x89PNG")
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
