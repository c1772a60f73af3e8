"""Arrays, tensors and codec objects, as a training loop has them."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

import inspector
from inspector import InspectorError
from tests.builders import tone
from tests.conftest import ROOT

RATE = 24000
STEREO = (np.round(np.stack([tone(440, 1).ravel(), tone(900, 1).ravel()]) * 2**15) / 2**15).astype(np.float32)


class Codec(torch.nn.Module):
    """Each id of the first codebook becomes ten samples of its own value."""

    sample_rate, frame_rate, codebook_size = 8000, 800, 16

    def __init__(self):
        super().__init__()
        self.codebooks = torch.nn.Parameter(torch.arange(16.0) / 16)
        self.dropout, self.frozen = torch.nn.Dropout(), torch.nn.Dropout().eval()
        self.cached = None

    def decode(self, codes):
        self.cached = torch.ones(1) if self.cached is None else self.cached
        return self.dropout(self.codebooks[codes[:, 0]] * self.cached).repeat_interleave(10)[None]


@pytest.mark.parametrize(
    "samples",
    [
        STEREO,
        STEREO.T.astype(np.float64),
        (STEREO * 2**15).astype(np.int16),
        (STEREO * 2**31).astype(np.int32),
        torch.tensor(STEREO[None], requires_grad=True),
    ],
)
def test_an_array_gives_the_tokens_of_its_file(samples):
    clip = inspector.open_clip(samples, sample_rate=RATE)
    assert np.array_equal(clip.audio.read(), STEREO) and clip.audio.sample_rate == RATE
    clip.audio.save("tones.wav")
    expected = inspector.run("tones.wav", "mel-codec").tracks["tokens"].values
    for result in inspector.run(samples, "mel-codec", sample_rate=RATE), inspector.run(clip.audio, "mel-codec"):
        assert np.array_equal(pickle.loads(pickle.dumps(result)).tracks["tokens"].values, expected)


def test_the_same_samples_at_another_rate_are_another_clip():
    slow, fast = (inspector.run(STEREO[0], "mel-codec", sample_rate=rate) for rate in (RATE, 2 * RATE))
    assert slow.tracks["tokens"].end == pytest.approx(2 * fast.tracks["tokens"].end, abs=0.1)


@pytest.mark.parametrize(
    ("samples", "rate", "said"),
    [
        (STEREO, None, "Give sample_rate"),
        (STEREO, 24.0, "whole number of hertz"),
        (np.zeros((16, RATE)), RATE, r"shape \[16, 24000\]. Give one clip"),
        (np.zeros((2, 1, RATE)), RATE, "Give one clip"),
        (np.zeros(0), RATE, "has no samples"),
        (np.arange(100), RATE, "For ids, use decode"),
        ({"array": STEREO}, RATE, "from this dict"),
        ((STEREO, RATE), None, "from this tuple"),
        ("tones.wav", RATE, "only for an array"),
    ],
)
def test_what_is_not_one_clip_is_refused(samples, rate, said):
    with pytest.raises(InspectorError, match=said):
        inspector.run(samples, "mel-codec", sample_rate=rate)


def test_a_codec_in_training_decodes_at_once_and_is_left_as_it_was():
    codec, ids = Codec(), np.arange(16)[:, None]
    audio = inspector.decode(inspector.Tokens(ids, inspector.Regular(800), (16,)), codec)
    assert codec.training and codec.dropout.training and not codec.frozen.training
    codec.decode(torch.tensor(ids)).sum().backward()
    codec.codebooks.data.zero_()
    assert audio.sample_rate == 8000 and np.array_equal(audio.read()[0], np.arange(16).repeat(10) / 16)
    with pytest.raises(InspectorError, match=r"End its name in \.wav"):
        audio.save("out.mp3")
    with pytest.raises(InspectorError, match="The codec is Codec"):
        inspector.decode(inspector.open_dataset("demo")[0], Codec)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["Mimi", "Encodec", "Dac"])
def test_a_codec_from_transformers_decodes_as_it_does_itself(family):
    import transformers

    sizes = {
        "Mimi": {"num_filters": 2, "num_hidden_layers": 1, "intermediate_size": 8, "num_quantizers": 2},
        "Encodec": {"num_filters": 2, "hidden_size": 8, "target_bandwidths": [1.5]},
        "Dac": {"encoder_hidden_size": 2, "decoder_hidden_size": 16, "n_codebooks": 2},
    }
    config = getattr(transformers, f"{family}Config")(codebook_size=1024, **sizes[family])
    codec, ids = getattr(transformers, f"{family}Model")(config).eval(), torch.randint(1024, (1, 2, 20))
    for name, buffer in codec.named_buffers():
        if "embed" in name:
            buffer.normal_()
    arguments = {"audio_codes": ids[None], "audio_scales": [None]} if family == "Encodec" else {"audio_codes": ids}
    expected = codec.decode(**arguments).audio_values.detach().reshape(1, -1)
    audio = inspector.decode(inspector.Tokens(ids[0].T.numpy(), inspector.Regular(50), (None, None)), codec)
    assert audio.sample_rate == config.sampling_rate and expected.std() > 0
    np.testing.assert_allclose(audio.read(), expected, atol=1e-6)


@pytest.mark.slow
def test_audit_returns_the_findings_of_the_command(cli):
    findings = inspector.audit("demo-faults")
    assert findings and findings == json.loads(cli("audit", "demo-faults", "--json").stdout)["findings"]
    assert inspector.audit(inspector.open_dataset("demo"), rows="0-3", listen=1) == []
    with pytest.raises(InspectorError, match="listen"):
        inspector.audit("demo", listen=-1)


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_audit_is_the_function_whatever_was_imported_first(order):
    steps = ["from inspector.audit import findings; import inspector.audit.results", "from inspector import audit"]
    check = "assert inspector.audit is audit is inspector.api.audit and findings.CHECKS"
    subprocess.run([sys.executable, "-c", "\n".join([*steps[::order], check])], cwd=ROOT, check=True)
