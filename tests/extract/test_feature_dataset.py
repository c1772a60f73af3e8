"""Features for training loops."""

import itertools
import pickle
import re

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import inspector
from inspector import FeatureDataset, InspectorError
from inspector.models.runtime.runner import Runner
from tests.builders import noise, wav
from tests.conftest import ROOT
from tests.extract.conftest import plugin
from tests.models.conftest import CHECKPOINTS, GOLDEN

SIDES = {"sides": plugin("Sides")}
pytestmark = pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")


def samples(count, bad=()):
    return [{"id": n, "audio": None if n in bad else torch.full((2, 1920), n / 100)} for n in range(count)]


class Stream:
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


class SplitsItself(Stream, IterableDataset):
    def __iter__(self):
        worker = get_worker_info()
        return iter(self.items[worker.id :: worker.num_workers] if worker else self.items)


def test_the_documented_features_come_at_25_hz_and_equal_those_that_are_inspected():
    example = next(
        it
        for it in re.findall(r"```python\n(.*?)```", (ROOT / "docs/extraction.md").read_text(), re.S)
        if "FeatureDataset" in it
    )
    models = {name: f"{name}={GOLDEN / CHECKPOINTS[name]}" for name in ("dac-vae", "mert", "musicfm")}
    for name, model in models.items():
        example = example.replace(f'"model": "{name}"', f'"model": {model!r}')
    stereo, mono = noise(48000, 2), noise(19300, seed=1)
    scope = {"samples": [{"audio": torch.from_numpy(stereo), "text": "a"}, {"audio": mono[0]}]}
    exec(example, scope)

    first, second = scope["dataset"]

    assert first["text"] == "a" and "latents" not in scope["samples"][0]
    for sample, audio, frames in ((first, stereo, 25), (second, mono, 11)):
        for key, name, options in (
            ("latents", "dac-vae", {}),
            ("mert", "mert", {"rate": 25}),
            ("musicfm", "musicfm", {}),
        ):
            wanted = (
                inspector.run(wav("a.wav", audio, 48000), models[name], options=options).tracks["embeddings"].values
            )
            assert sample[key].shape == (wanted.shape[1], frames) and not sample[key].is_inference()
            scale = 0.4 if key == "latents" else 1
            np.testing.assert_allclose(sample[key].T[: len(wanted)], wanted * scale, atol=1e-4)


@pytest.mark.parametrize(("kind", "workers"), [(list, 0), (Stream, 0), (list, 2), (Stream, 2), (SplitsItself, 2)])
def test_ranks_and_workers_share_out_every_sample_once_and_count_the_skipped(monkeypatch, kind, workers):
    seen, skipped = [], 0
    for rank in range(2):
        monkeypatch.setenv("RANK", str(rank))
        monkeypatch.setenv("WORLD_SIZE", "2")
        # The last worker of the last rank gets nothing but bad samples.
        dataset = FeatureDataset(kind(samples(11, bad=(3, 7))), SIDES, batch_size=2)
        seen += DataLoader(dataset, batch_size=None, num_workers=workers)
        skipped += dataset.skipped
    assert sorted(sample["id"] for sample in seen) == [0, 1, 2, 4, 5, 6, 8, 9, 10] and skipped == 2
    assert all(sample["sides"].flatten().tolist() == pytest.approx([sample["id"] / 100] * 2) for sample in seen)


def test_a_spawned_worker_keeps_the_rank_of_the_process_group(monkeypatch):
    dataset = FeatureDataset(samples(7), SIDES)
    assert len(list(dataset)) == len(list(dataset)) == 7
    with monkeypatch.context() as patch:
        for name, value in {"is_initialized": True, "get_rank": 1, "get_world_size": 3}.items():
            patch.setattr(torch.distributed, name, lambda value=value: value)
        sent = pickle.dumps(dataset)
        assert len(list(FeatureDataset(samples(7), SIDES, split=False))) == 7
    assert [sample["id"] for sample in pickle.loads(sent)] == [1, 4]


def test_each_bad_sample_is_reported_and_takes_no_other_with_it(caplog):
    good = {"audio": noise(4410), "sample_rate": 44100}
    bad = [
        np.zeros((2, 0)),
        np.full(999, np.nan),
        np.zeros((999, 2)),
        np.zeros(999, np.int16),
        "gone.wav",
        np.full(9999, 3.0),
    ]
    dataset = FeatureDataset(iter([good, *bad, wav("a.wav", noise(3200))]), {"ids": plugin("Level")})
    assert [(it["ids"].dtype, it["ids"].shape) for it in dataset] == [(torch.int64, (1, 2)), (torch.int64, (1, 5))]
    assert dataset.skipped == 6 and "Skipped 6 of 8" in caplog.text
    assert list(dataset) == []  # the iterator is spent, which is no fault
    assert "Sample 2: holds NaN" in caplog.text and "Sample 6 (ValueError: too loud)" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "workers", "reason"),
    [
        (itertools.repeat({"wave": 0}), 0, "100 samples in a row .* has no 'audio'"),
        (samples(3, bad=range(3)), 0, "Every sample was skipped"),
        (samples(3, bad=range(3)), 2, "Every sample was skipped"),
        (itertools.repeat(np.ones(999)), 0, "the device is lost"),
    ],
)
def test_a_fault_that_hits_every_sample_raises(source, workers, reason):
    with pytest.raises(InspectorError, match=reason):
        list(DataLoader(FeatureDataset(source, {"ids": plugin("Wearing")}), batch_size=None, num_workers=workers))


def test_two_tracks_of_one_model_cost_one_run(monkeypatch):
    loaded, batcher = [], Runner.batcher
    monkeypatch.setattr(Runner, "batcher", lambda *arguments: loaded.append(arguments) or batcher(*arguments))
    (sample,) = FeatureDataset(samples(1), {"x": "mel-codec", "ids": {"model": "mel-codec", "track": "tokens"}})
    assert (sample["x"].shape, sample["ids"].shape, len(loaded)) == ((70, 1), (12, 1), 1)
    assert list(FeatureDataset([], SIDES)) == []
