"""What the server makes of a link, for what needs no browser."""

import re
from importlib.resources import files

import pytest

from inspector.audit import run
from inspector.audit.results import current, saved
from inspector.audit.run import AuditPlan, audit
from inspector.datasets.audits import saved_findings
from inspector.jobs import UNWATCHED
from inspector.settings import LayoutOptions, Settings
from inspector.ui import sessions
from inspector.ui.links import KEYS
from inspector.ui.workspace import Workspace
from tests.builders import SPEECH, random_rows, store
from tests.ui.visitor import Visitor

UNKNOWN = [
    ("inspect", {"codex": "mimi"}, "no such key"),
    ("inspect", {"tab": "table"}, "no such tab"),
    ("inspect", {"t": "soon"}, "a number of seconds"),
    ("inspect", {"option.nope.layer": "1"}, "no such model"),
    ("inspect", {"option.mert.checkpoint": "a.pt"}, "no option 'checkpoint' that a visitor may set"),
    ("inspect", {"tokens.preset": "dia"}, "not tokens"),
    ("inspect", {"clip": "generations/slip", "tokens.preset": "nope"}, "Choose from none, "),
    ("inspect", {"clip": "generations/slip", "tokens.codec": "nope"}, "no such codec"),
    ("inspect", {"clip": "generations/slip", "tokens.columns": "99999"}, "at most 4096"),
    ("dataset", {"codec": "theirs.py:Codec"}, "no such codec"),
    ("dataset", {"layout.preset": "../a.layout.json"}, "orpheus"),
    ("dataset", {"layout.reader": "theirs.py:Reader"}, "no such field"),
    ("dataset", {"row": "-1"}, "whole number"),
    ("dataset", {"view": "wide"}, "Choose from table"),
    ("dataset", {"charts.scatter": "no"}, "Choose from off"),
    ("dataset", {"charts.stak": "voice"}, "no such key"),
    ("audit", {"audit": "20200101-000000-000"}, "no such audit"),
    ("audit", {"dataset": "own", "audit": "run"}, "only of a demo"),
    ("audit", {"audit.listen": "7"}, "Choose from 0, 50, 500, all"),
    ("audit", {"audit.codec": "nope"}, "no such codec"),
    ("map", {"map.model": "nope"}, "mel-codec"),
    ("map", {"map.layer": "3"}, "no layers"),
    ("map", {"map.points": "5"}, "Choose from 2000"),
    ("map", {"map.projection": "umap"}, "Choose from pca, tsne"),
]


def test_what_cannot_be_used_is_named_and_left_out_and_the_rest_is_shown(serve):
    store("own", random_rows([5]))
    url = serve()
    for tab, link, reason in UNKNOWN:
        key = list(link)[-1]
        reply, shown = Visitor(url).follow(tab, {"models": "none", **link})
        (problem,) = reply["problems"]
        assert f"“{key}={link[key]}” was left out" in problem and reason in problem
        assert reply["changes"][key] is None and shown["url"]
        assert "task" not in shown  # no audit has begun


def test_the_server_knows_each_key_of_the_charts():
    source = files("inspector").joinpath("ui/widgets/dataset/charts/view.js").read_text("utf-8")
    keys = set(re.findall(r'^  \w+: "(.+?)"', source, re.MULTILINE))
    assert "charts.stack" in keys and keys <= KEYS


def test_work_is_listed_with_a_link_to_the_corrected_dataset(serve):
    store("own", random_rows([20, 30]))
    visitor, link = Visitor(serve()), {"dataset": "own", "layout.frame_rate": "10"}
    reply, table = visitor.follow("dataset", link)
    visitor.finished(visitor.http.post(f"{table['url']}/scoring", json={}).json()["task"])
    audits = visitor.follow("audit", link)[1]["url"]
    visitor.finished(visitor.http.post(f"{audits}/diff", json={"other": "own"}).json()["url"])
    assert {work["title"]: work["link"] for work in visitor.http.get(reply["work"]).json()} == {
        "Scoring own": {"tab": "dataset", **link},
        "Comparing own with own": {"tab": "audit", **link, "diff": "own"},
    }


def test_a_link_starts_only_the_usual_audit_of_a_demo(serve, monkeypatch):
    plans = []
    monkeypatch.setattr(run, "audit", lambda dataset, plan, *_: plans.append((dataset.layout.pad, plan)))
    store("own", random_rows([5]))
    visitor = Visitor(serve())
    costly = {"audit.against": "own", "audit.reencode": "all", "audit.codec": "dac", "codec": "dac", "layout.pad": "7"}
    for extra in ({}, costly):
        reply, shown = visitor.follow("audit", {"dataset": "demo-faults", "audit": "run", **extra})
        assert visitor.finished(shown["task"])["error"] is None
        assert reply["changes"] == dict.fromkeys(["audit", *extra])
    assert len(plans) == 2 and plans[0] == plans[1]


def test_a_link_starts_no_audit_of_the_operators_store_that_is_called_demo(serve):
    store("demo", random_rows([5]))
    reply, shown = Visitor(serve(datasets=["demo"])).follow("audit", {"dataset": "demo", "audit": "run"})
    assert "only of a demo" in reply["problems"][0] and "task" not in shown


def test_an_upload_is_shared_by_one_browsers_pages_and_goes_with_the_last(serve, monkeypatch):
    url = serve()
    first, reloaded, stranger = Visitor(url, "mine"), Visitor(url, "mine"), Visitor(url, "theirs")
    label = first.upload("a.flac", SPEECH.read_bytes()).json()["label"]
    mark = first.follow("inspect", {"clip": label, "models": "none"})[0]["changes"]["upload"]
    assert stranger.upload("a.flac", SPEECH.read_bytes()).json()["label"] == label
    assert "a link does not carry its file" in stranger.open(label, upload=mark)  # and not their own of that name
    assert reloaded.open(label, upload=mark) == "a.flac"

    monkeypatch.setattr(sessions, "MOST_SESSIONS", 1)
    reloaded.open("examples/speech.flac")
    assert reloaded.open(label, upload=mark) == "a.flac"
    stranger.open("examples/speech.flac")
    assert "no longer on the server" in first.open(label, upload=mark)


def test_two_logins_in_one_browser_do_not_share_uploads(serve):
    url = serve(login=[("ada", "a"), ("bo", "b")])
    ada, bo = Visitor(url, "same"), Visitor(url, "same")
    ada.http.post("login", data={"username": "ada", "password": "a"})
    bo.http.post("login", data={"username": "bo", "password": "b"})
    label = ada.upload("a.flac", SPEECH.read_bytes()).json()["label"]
    assert ada.open(label) == "a.flac" and "no such file" in bo.open(label)


def test_the_map_is_drawn_again_only_when_its_store_or_layout_has_changed(serve):
    store("own", random_rows([20, 30, 40]))
    visitor = Visitor(serve())

    def draw(**link):
        url = visitor.follow("map", {"dataset": "own", **link})[1]["url"]
        return url, visitor.finished(url)["result"]["count"]

    url, points = draw()
    assert points == 3 and draw(row=2) == (url, 3)
    store("own", random_rows([20, 30, 40, 50]))
    assert "The store has changed" in visitor.http.get(f"{url}/map/colours?by=verdict").json()["detail"]
    assert draw()[1] == 4
    assert draw(**{"layout.frame_rate": 0.5})[1] > 4  # rows are now longer than a window


@pytest.mark.parametrize("corrections", [{"pad": 7}, {"offsets": "1"}, {"frame_rate": 10}, {"source_field": "other"}])
def test_an_audit_counts_only_for_the_layout_that_it_was_made_with(corrections):
    store("own", random_rows([200, 300])[[0, 1, 0]])
    workspace = Workspace(Settings())
    plain, corrected = (workspace.open_dataset("own", LayoutOptions(**it), UNWATCHED) for it in ({}, corrections))
    audit(plain, AuditPlan(), workspace.runner, UNWATCHED)
    assert "duplicate" in saved_findings(plain).kinds and len(current(plain)) == 1
    assert len(saved(corrected)) == 1 and not current(corrected) and not saved_findings(corrected).kinds
    with_codec = workspace.with_codec(plain, workspace.models.codec_named("mel-codec"), UNWATCHED)
    assert len(current(with_codec)) == 1
