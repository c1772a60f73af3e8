"""Each kind of track is handled as itself, and a kind that nobody knows is refused."""

import json
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import inspector
from inspector import Embeddings, Extraction, InspectorError, Regular, Scores, Spectrogram, Tokens
from inspector.scene import Scene
from inspector.tracks import Track, decodable_track, main_track
from inspector.ui.viewer.payload import ViewerPayload
from inspector.ui.viewer.summaries import summarise

TIME = Regular(Fraction(2))
FLOATS = np.array([[1, 0], [1, 0], [0, 0], [1, 0]], np.float32)
KNOWN = [
    Tokens(FLOATS.astype(np.int32), TIME, (2, 2)),
    Embeddings(FLOATS, TIME),
    Spectrogram(FLOATS, TIME, (100.0, 200.0)),
    Scores(FLOATS, TIME, ("a dog", "a cat"), 0.5),
]


@dataclass(frozen=True, eq=False)
class Pitch(Track):
    pass


def extraction(track):
    return Extraction("model", {"track": track}, {"checkpoint": None, "device": "cpu"})


def described(track):
    return ViewerPayload(Scene("clip", extractions=(extraction(track),)), 1).description["tracks"][0]


def plotted(track):
    return track._repr_png_()


def saved(track):
    inspector.save_tracks("tracks.json", [extraction(track)])


@pytest.mark.parametrize("use", [described, summarise, plotted, saved])
def test_a_new_kind_of_track_is_refused_by_name(use):
    with pytest.raises(InspectorError, match="kind Pitch cannot be"):
        use(Pitch(FLOATS, TIME))
    assert not Path("tracks.json").exists()


@pytest.mark.parametrize("track", KNOWN, ids=lambda track: type(track).__name__)
def test_each_known_kind_is_handled_as_itself(track):
    assert json.loads(json.dumps(described(track)))["kind"] == type(track).__name__
    assert plotted(track).startswith(b"\x89PNG")


def test_a_file_with_an_unknown_kind_of_track_is_refused():
    saved(KNOWN[1])
    path = Path("tracks.json")
    path.write_text(path.read_text("utf-8").replace('"embeddings"', '"pitch"'), "utf-8")
    with pytest.raises(InspectorError, match=r"tracks\.json: .*model\.track is of the unknown kind 'pitch'"):
        inspector.load_tracks(path)


def test_spans_are_the_runs_above_the_threshold():
    spans = KNOWN[3].spans(end=1.75)
    assert spans["a dog"].tolist() == [[0, 1], [1.5, 1.75]] and spans["a cat"].shape == (0, 2)


@pytest.mark.parametrize(
    ("names", "main", "decodable"),
    [
        (["embeddings", "tokens"], "tokens", "tokens"),
        (["latents", "embeddings"], "embeddings", "latents"),
        (["audio", "video"], "audio", "audio"),
    ],
)
def test_the_main_track(names, main, decodable):
    tracks = dict.fromkeys(names, KNOWN[1])
    assert (main_track(tracks), decodable_track(tracks)) == (main, decodable)
    assert main_track(tracks, prefer=["missing", names[1]]) == names[1]
