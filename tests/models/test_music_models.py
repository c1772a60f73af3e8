import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import inspector
from inspector import InspectorError
from tests.models.conftest import GOLDEN, close, expected, tracks_of

MUSIC = GOLDEN / "mert/input.flac"


@pytest.mark.parametrize(
    ("size", "layer"), [("95m", 0), ("95m", 7), ("95m", 12), ("330m", 0), ("330m", 23), ("330m", 24)]
)
def test_mert_matches_upstream(size, layer, device):
    track = tracks_of(MUSIC, f"mert={GOLDEN}/mert/{size}", device=device, layer=layer)["embeddings"]
    close(track.values, expected(f"mert/{size}")["hidden_states"][layer], 2e-4)
    assert track.rate == 75


@pytest.mark.parametrize("size", ["95m", "330m"])
def test_mert_at_25_hz_with_k_means_tokens(size, device):
    tracks = tracks_of(
        MUSIC, f"mert={GOLDEN}/mert/{size}", device=device, rate=25, centroids=GOLDEN / "mert" / size / "centroids.npy"
    )
    close(tracks["embeddings"].values, expected(f"mert/{size}")["layer7_25hz"], 2e-4)
    close(tracks["tokens"].values[:, 0], expected(f"mert/{size}")["tokens"], 0)


def test_new_centroids_in_the_same_file_give_new_tokens(tiny):
    for count in (3, 5):
        np.save("k.npy", np.load(GOLDEN / "mert/95m/centroids.npy")[:count])
        assert tracks_of(MUSIC, tiny["mert"], centroids="k.npy")["tokens"].vocabulary == (count,)


def test_mert_refuses_what_it_would_get_wrong(tiny):
    np.save("wide.npy", np.zeros((4, 768)))
    np.save("pickled.npy", np.array([{}]))
    for options, reason in [
        ({"centroids": "wide.npy"}, r"\[K, 32\]"),
        ({"centroids": "pickled.npy"}, "not a .npy array"),
        ({"layer": 13}, "0 to 12"),
    ]:
        with pytest.raises(InspectorError, match=reason):
            inspector.run(MUSIC, tiny["mert"], options=options)
    config = Path(shutil.copytree(GOLDEN / "mert/95m", "deep")) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"deepnorm": True}))
    with pytest.raises(InspectorError, match="sets deepnorm"):
        inspector.run(MUSIC, "mert=deep")


@pytest.mark.parametrize("layer", [0, 7, 12])
def test_musicfm_matches_upstream(tiny, layer, device):
    options, wanted = {"layer": layer, "predicted": layer == 7}, expected("musicfm")
    tracks = tracks_of(GOLDEN / "musicfm/input.flac", tiny["musicfm"], device=device, **options)
    close(tracks["embeddings"].values, wanted["hidden_states"][layer], 2e-4)
    for name in tracks.keys() - {"embeddings"}:
        close(tracks[name].values[:, 0], wanted[name], 0)
    assert len(tracks) == 2 + options["predicted"]
