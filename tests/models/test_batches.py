"""A GPU's batches, formed on a CPU."""

import numpy as np
import pytest
import torch
import transformers

from inspector import Tokens
from inspector.jobs import UNWATCHED
from inspector.models.builtin import mimi, s3_tokenizer
from inspector.models.layers import wave_encoder
from inspector.models.runtime import batching
from inspector.models.runtime.runner import Runner
from inspector.models.windows import usual_length
from inspector.settings import Compute
from tests.models.conftest import close, spec_of
from tests.models.test_all_models import clip_of

LENGTHS = (16000, 15333, 16501, 9000, 12160, 12161, 150, 90, 420)


@pytest.fixture(scope="module")
def models(tiny, tmp_path_factory):
    models = dict(tiny)
    for norm in ("group", "layer"):
        folder = tmp_path_factory.mktemp(norm)
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
        style = {"feat_extract_norm": norm, "do_stable_layer_norm": norm == "layer", "conv_bias": True}
        transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(conv_dim=[8] * 7, **sizes, **style)).save_pretrained(
            folder
        )
        transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
        models[f"wav2vec2-{norm}"] = f"wav2vec2={folder}"
    return models


def batcher_of(model, monkeypatch=None, **options):
    """With `monkeypatch`, it is a GPU's. Also gives the lengths in each batch that it runs."""
    if monkeypatch:
        monkeypatch.setattr(batching, "is_accelerator", lambda _: True)
    batcher, batches = Runner(Compute(device="cpu")).batcher(spec_of(model, **options)), []
    run = batcher._run
    batcher._run = lambda batch, *rest: batches.append([it.data.shape[-1] for _, it in batch]) or run(batch, *rest)
    return batcher, batches


@pytest.mark.parametrize(
    "name",
    [
        "s3-tokenizer",
        "whisper-vq",
        "mimi",
        "wav2vec2-group",
        "wav2vec2-group as on CUDA",
        "wav2vec2-layer",
        "mert",
        "dac",
        "dac-vae",
    ],
)
def test_clips_of_unequal_length_share_a_batch_and_each_gets_its_own_result(models, monkeypatch, name):
    monkeypatch.setattr(mimi, "CONVOLVED_FRAMES", 9)  # so that clips end in different blocks
    name, on_cuda, _ = name.partition(" as on CUDA")
    clips = [clip_of(length * (2 if name == "dac-vae" else 1), seed=length) for length in LENGTHS]
    alone = batcher_of(models[name])[0].extract(clips, UNWATCHED)
    batcher, batches = batcher_of(models[name], monkeypatch)
    if on_cuda:
        network = batcher.model._network
        assert isinstance(network.feature_extractor, wave_encoder.BlockEncoder)
        network.feature_extractor = type(network).from_pretrained(models[name].partition("=")[2]).feature_extractor

    together = batcher.extract(clips, UNWATCHED)

    assert max(len(set(batch)) for batch in batches) >= 5
    for one, other in zip(alone, together, strict=True):
        assert list(one) == list(other)
        for key, track in one.items():
            close(
                other[key].values, track.values, 0 if isinstance(track, Tokens) else 1e-4 * np.abs(track.values).max()
            )


def test_batches_are_full_hold_little_padding_and_have_few_shapes(tiny, monkeypatch):
    monkeypatch.setattr(s3_tokenizer.S3Tokenizer, "run", lambda _, pieces: [{} for _ in pieces])
    whole = clip_of(28 * 16000)
    lengths = np.random.default_rng(0).lognormal(np.log(5.7), 0.65, 500).clip(1.5, 28) * 16000
    clips = [type(whole)("", "", whole.audio.cut(0, int(length)), None) for length in lengths]
    batcher, batches = batcher_of(tiny["s3-tokenizer"], monkeypatch)
    batcher.extract(clips, UNWATCHED)
    full = batcher.model.full_length
    sizes = [len(batch) * usual_length(max(batch), full) for batch in batches]
    assert sum(map(len, batches)) == 500 and max(sizes) <= 4 * full * 1.001
    assert np.mean(sizes) > 0.8 * 4 * full and sum(map(sum, batches)) > 0.9 * sum(sizes)
    assert len({usual_length(length, full) for length in range(1, full + 1, 97)}) == 73


def test_out_of_memory_shrinks_batches_that_are_sized_by_seconds(tiny, monkeypatch):
    run = s3_tokenizer.S3Tokenizer.run

    def limited(self, pieces):
        if len(pieces) > 5:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return run(self, pieces)

    monkeypatch.setattr(s3_tokenizer.S3Tokenizer, "run", limited)
    batcher, batches = batcher_of(tiny["s3-tokenizer"], monkeypatch)
    for _ in range(2):
        batches.clear()
        assert len(batcher.extract([clip_of(16000)] * 8, UNWATCHED)) == 8
    assert list(map(len, batches)) == [4, 4]


@pytest.mark.parametrize("name", ["s3-tokenizer", "whisper-vq", "mimi", "dac", "musicfm"])
@pytest.mark.parametrize("track", ["tokens", "embeddings"])
def test_a_track_that_nobody_wants_is_not_made(tiny, name, track):
    batcher, clip = batcher_of(tiny[name])[0], clip_of(8000)
    (everything,) = batcher.extract([clip], UNWATCHED)
    batcher.keep_only([track])
    with batcher.model.running():
        (made,) = batcher.model.run(list(batcher.model.cut(clip)))
    assert list(made) == [track]
    close(made[track].values, everything[track].values, 0)
