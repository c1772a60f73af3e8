"""What the folder chooser lists, and what it refuses to."""

from pathlib import Path

import pytest

from inspector import InspectorError
from inspector.ui.app.access import Folders
from inspector.ui.folders import PAGE, list_folder


def make(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


@pytest.fixture
def folders():
    make("mine/a.wav", "mine/.secret/b.wav", "mine/inner/c.wav", "theirs/d.wav")
    return Folders([Path("mine")])


def kinds(page):
    return {entry["name"]: entry["opensAs"] for entry in page["entries"]}


def test_the_walk_starts_at_the_operators_folders_and_its_trail_stops_there(folders):
    (mine,) = list_folder(folders, "clip", "")["entries"]
    assert (mine["name"], mine["path"], mine["isFolder"]) == ("mine", str(Path("mine").resolve()), True)
    page = list_folder(folders, "clip", f"{mine['path']}/inner/../inner")
    assert page["trail"] == [("mine", mine["path"]), ("inner", str(Path("mine/inner").resolve()))]


def test_hidden_files_and_links_to_elsewhere_are_not_listed(folders):
    for name, target in {"out": "../theirs", "out.wav": "../theirs/d.wav", "in.wav": "a.wav", "loop": "loop"}.items():
        Path("mine", name).symlink_to(target)
    assert list(kinds(list_folder(folders, "clip", "mine"))) == ["inner", "a.wav", "in.wav"]


@pytest.mark.parametrize(
    "path", ["theirs", "mine/..", "mine/../theirs", "mine/out", "mine/.secret", "mine/a#member=/../../theirs", "mine\0"]
)
def test_no_other_folder_is_listed(folders, path):
    Path("mine/out").symlink_to("../theirs")
    with pytest.raises(InspectorError, match="outside the folders"):
        list_folder(folders, "clip", path)


@pytest.mark.parametrize("name", ["gone", "a.wav"])
def test_what_is_no_folder_is_named_in_the_error(folders, name):
    with pytest.raises(InspectorError, match=f"{name}: cannot be listed"):
        list_folder(folders, "clip", f"mine/{name}")


def test_what_can_be_opened_depends_on_the_menu(folders):
    make("mine/codes.bin", "mine/list.jsonl", "mine/notes.md", "mine/run/layout.json", "mine/src/main.py")
    make("mine/shards/000.tar")
    marked = {
        wanted: {name: kind for name, kind in kinds(list_folder(folders, wanted, "mine")).items() if kind}
        for wanted in ("clip", "dataset")
    }
    assert marked == {
        "clip": {"a.wav": "media"},
        "dataset": {"inner": "media", "run": "store", "shards": "data", "codes.bin": "store", "list.jsonl": "table"},
    }


def test_a_large_folder_comes_in_pages_and_narrows_over_all_its_names(folders):
    names = [f"Take-{number}.wav" for number in range(PAGE + 50)]
    make(*(f"mine/many/{name}" for name in names))
    first = list_folder(folders, "clip", "mine/many")
    rest = list_folder(folders, "clip", "mine/many", start=first["next"])
    assert ([*kinds(first), *kinds(rest)], first["total"], rest["next"]) == (names, len(names), None)
    assert list(kinds(list_folder(folders, "clip", "mine/many", f"{PAGE + 49} take"))) == names[-1:]
