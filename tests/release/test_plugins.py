"""Plug-ins written for the first release still run. The classes are in samples/plugins.py."""

import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch

import inspector
from tests.conftest import ROOT

IDS = inspector.Tokens(np.arange(30).reshape(10, 3), inspector.Regular(Fraction(25)), (100,) * 3)
SOUND_OF_IDS = np.repeat(np.arange(0, 30, 3) / 2048, 320)[None]


def test_a_module_gets_its_checkpoint_and_options_and_both_encodes_and_decodes(project, cli):
    # Latent 0 is the first sample of each frame on the left, and decodes to a flat frame on the right.
    weights = {"encoder.weight": torch.zeros(8, 2, 640), "decoder.weight": torch.zeros(8, 2, 640)}
    weights["encoder.weight"][0, 0, 0] = weights["decoder.weight"][0, 1] = 1
    torch.save(weights, "vae.pt")
    model = "plugins.py:StereoVae=vae.pt"

    assert cli("run", "media/first.flac", "-m", model, "-o", "plain.npz").returncode == 0
    assert cli("run", "media/first.flac", "-m", model, "--set", "StereoVae.scale=2", "-o", "twice.npz").returncode == 0
    plain, twice = (inspector.load_tracks(name)[0].tracks["embeddings"] for name in ("plain.npz", "twice.npz"))
    assert (plain.values.shape, plain.rate) == ((30, 8), 25) and plain.values[:, 0].any()
    np.testing.assert_allclose(twice.values, 2 * plain.values, atol=1e-6)

    decoded = inspector.decode(twice, model, options={"scale": 2})
    assert decoded.sample_rate == 16_000
    np.testing.assert_allclose(decoded.read(), [np.zeros(30 * 640), plain.values[:, 0].repeat(640)], atol=1e-6)


def test_a_dictionary_of_arrays_becomes_named_tracks(project):
    released = inspector.load_tracks("tracks/tracks.npz")[1].tracks
    tracks = inspector.run("media/first.flac", "plugins.py:Level").tracks
    assert tracks["tokens"].vocabulary == (64,) and isinstance(tracks["peaks"], inspector.Embeddings)
    for name in ("tokens", "peaks"):
        np.testing.assert_array_equal(tracks[name].values, released[name].values)


def test_a_decoder_that_declares_nothing_is_measured_or_told_by_options(project):
    measured = inspector.decode(IDS, "plugins.py:DecodeOnly")
    assert measured.sample_rate == 320 * 25
    np.testing.assert_array_equal(measured.read(), SOUND_OF_IDS)
    assert inspector.decode(IDS, "plugins.py:DecodeOnly", options={"sample_rate": 16_000}).sample_rate == 16_000


def test_a_decoders_declarations_count(project):
    decoded = inspector.decode(IDS.first_columns(2), "plugins.py:Declared", device="cpu")
    np.testing.assert_array_equal(decoded.read(), SOUND_OF_IDS)
    too_large = inspector.Tokens(IDS.values + 90, IDS.time, (None,) * 3)
    too_wide = inspector.Tokens(np.zeros((10, 4), int), IDS.time, (None,) * 4)
    for tokens in (too_large, too_wide):
        with pytest.raises(inspector.InspectorError):
            inspector.decode(tokens, "plugins.py:Declared", device="cpu").read()


def test_a_package_offers_a_plugin_by_its_entry_point():
    package = Path("site/ours-1.0.dist-info")
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: ours\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[inspector.models]\nours = our_codec:Codec\n")
    Path("site/our_codec.py").write_text('class Codec:\n    """Our codec"""\n    def decode(self, ids): ...\n')
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), "site"])}
    listing = subprocess.check_output([sys.executable, "-m", "inspector", "models"], env=environment, text=True)
    assert "ours: Our codec" in listing
