"""What the Map tab works out from its points."""

import shutil
from pathlib import Path

import pytest

import inspector
from inspector import InspectorError
from inspector.datasets.row_audio import RowAudio
from inspector.jobs import UNWATCHED
from inspector.maps.collection import Opener
from inspector.maps.embedders import choose_embedder
from inspector.maps.points import embed
from inspector.models.runtime.runner import Runner
from inspector.models.specs import resolve_model
from inspector.settings import ASSETS, LayoutOptions, Settings
from inspector.ui.map.state import MapView
from tests.builders import noise, random_rows, store, tone, wav
from tests.models.conftest import GOLDEN


def view_of(location, model=None, codec=None):
    collection = Opener(LayoutOptions(), inspector.open_dataset, UNWATCHED).open(str(location))
    spec, codec = (it and resolve_model(it, Settings()) for it in (model, codec))
    embedder = choose_embedder(RowAudio(Runner(), collection.dataset, codec), spec, [], UNWATCHED)
    return MapView(embed(collection, embedder, UNWATCHED), "")


def by_name(view, found):
    return {
        view.points.entries[point].name: score for point, score in zip(found["points"], found["scores"], strict=True)
    }


def test_text_ranks_the_points_as_the_model_scores_their_clips():
    model = f"pe-av={GOLDEN / 'pe-av'}"
    files = [wav(f"clips/{name}.wav", it) for name, it in {"low": tone(200, 0.3), "hiss": noise(4800)}.items()]
    shutil.copy(GOLDEN / "pe-av/silent.webm", "clips")
    view = view_of("clips", model)
    found = by_name(view, view.list_for_text("rain", UNWATCHED))
    scores = {
        Path(it).stem: inspector.run(it, model, prompts=["rain"]).tracks["audio_scores"].values[0, 0] for it in files
    }
    assert found == pytest.approx(scores, abs=1e-4)
    assert list(found) == sorted(scores, key=scores.get, reverse=True)
    assert view.description["takesText"] and "silent: has no audio track" in view.points.skipped[0]


def test_a_clip_is_found_among_token_histograms_through_the_codec():
    source, view = str(ASSETS / "demo/sources/music-003.opus"), view_of(ASSETS / "demo", codec="mel-codec")
    assert next(iter(by_name(view, view.list_near_clip(source, "mine.opus", UNWATCHED)))) == "music-003"
    with pytest.raises(InspectorError, match="no text side"):
        view.list_for_text("rain", UNWATCHED)
    with pytest.raises(InspectorError, match=r"mine\.opus: cannot be compared .* Choose a model"):
        view_of(ASSETS / "demo").list_near_clip(source, "mine.opus", UNWATCHED)


def test_points_are_coloured_by_what_the_audit_found(cli):
    rows = random_rows([50, 60, 70, 80, 90, 100])
    rows[4] = rows[1]
    path = store(".", rows)

    def legend():
        return {it["name"]: it["count"] for it in view_of(path).colours.describe("finding")["legend"]}

    assert legend() == {"not audited": 6}
    cli("audit", path)
    assert legend() == {"Identical rows": 2, "no finding": 4}
