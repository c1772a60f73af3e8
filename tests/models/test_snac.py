"""SNAC against its authors' package, on tiny random checkpoints; and its several rates from clip to store."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import inspector
from inspector import InspectorError
from inspector.concordance.search import Concordance, Hit
from inspector.models.builtin import snac as ours
from inspector.tracks import on_finest_frames
from tests.builders import noise, store, wav
from tests.models.conftest import close, tracks_of

SMALL = {"encoder_dim": 4, "decoder_dim": 64, "codebook_size": 64, "codebook_dim": 4}
SPEECH_RATES = {"encoder_rates": [2, 4, 8, 8], "decoder_rates": [8, 8, 4, 2], "vq_strides": [4, 2, 1]}
MUSIC_RATES = {"encoder_rates": [2, 3, 8, 8], "decoder_rates": [8, 8, 3, 2], "vq_strides": [8, 4, 2, 1]}
CONFIGS = {
    "speech": SMALL | SPEECH_RATES | {"sampling_rate": 24_000, "attn_window_size": None},
    "music": SMALL | MUSIC_RATES | {"sampling_rate": 32_000, "attn_window_size": 32},
}

PLUGIN = """
import snac

class Wrapped:
    sample_rate, frame_rate, codebook_size, context_frames = 24_000, 24_000 / 512, 64, 13
    codebook_strides = [4, 2, 1]

    def __init__(self, checkpoint):
        self.network = snac.SNAC.from_pretrained(checkpoint)

    def encode(self, audio):
        return self.network.encode(audio[None])

    def decode(self, codebooks):
        return self.network.decode([ids[None] for ids in codebooks])
"""


def save_snac(folder, kind="speech", **changes):
    """Under the older names of weight norm, which the package reads too."""
    torch.manual_seed(0)
    network = ours.SNAC(**CONFIGS[kind] | changes).eval().requires_grad_(False)
    for name, tensor in network.named_parameters():
        if name.endswith("bias"):
            tensor.zero_()  # so that the ids follow the audio
        elif name.endswith("original0"):
            tensor.fill_(0.8)
    tensors = {
        key.replace("parametrizations.weight.original0", "weight_g").replace(
            "parametrizations.weight.original1", "weight_v"
        ): it
        for key, it in network.state_dict().items()
    }
    Path(folder).mkdir()
    Path(folder, "config.json").write_text(json.dumps(CONFIGS[kind] | changes))
    torch.save(tensors, Path(folder, "pytorch_model.bin"))
    return network


def save_noise(name, samples, rate=24_000, seed=0):
    wav(Path(name), noise(samples, seed=seed), rate)
    return torch.from_numpy(inspector.open_clip(name).audio.read())[None]


@pytest.mark.parametrize("kind", CONFIGS)
def test_windows_give_the_ids_and_the_audio_of_the_package(kind, monkeypatch):
    monkeypatch.setattr(ours, "WINDOW_SECONDS", 1)
    monkeypatch.setattr("inspector.models.decoding.WINDOW_SECONDS", (0.7, 0.7))
    network = save_snac("model", kind)
    wanted = network.encode(save_noise("a.wav", 90_001, network.sampling_rate))
    tokens = tracks_of("a.wav", "snac=model")["tokens"]
    assert tokens.rate == network.sampling_rate / network.hop_length and len(wanted[0].unique()) > 5
    assert [tokens.codebook(column).tolist() for column in range(len(wanted))] == [ids[0].tolist() for ids in wanted]

    state = torch.get_rng_state()
    audio = inspector.decode(tokens, "snac=model", device="cpu")
    late = audio.read(50_000, 60_000)  # so that the windows begin inside ids
    close(late, inspector.decode(tokens, "snac=model", device="cpu").read()[:, 50_000:60_000], 1e-5)
    assert torch.equal(state, torch.get_rng_state())

    def same_noise(shape, **_):
        steps_in_frame = shape[2] // len(tokens)
        return torch.from_numpy(np.random.RandomState(steps_in_frame).standard_normal(shape)).float()

    assert (network.decode(wanted)[0] - torch.from_numpy(audio.read())).abs().max() > 1e-2
    monkeypatch.setattr(torch, "randn", same_noise)
    close(audio.read(), network.decode(wanted)[0], 1e-4)
    assert inspector.decode(tokens.first_columns(1), "snac=model").num_samples == audio.num_samples


def test_a_plugin_gets_and_gives_each_codebook_at_its_own_rate(monkeypatch):
    monkeypatch.setattr("inspector.models.decoding.WINDOW_SECONDS", (0.7, 0.7))
    save_snac("model", noise=False)
    save_noise("a.wav", 49_300)
    Path("wrapped.py").write_text(PLUGIN)
    plugin = "wrapped.py:Wrapped=model"
    theirs, built_in = (tracks_of("a.wav", model)["tokens"] for model in (plugin, "snac=model"))
    assert theirs.strides == (4, 2, 1) and theirs.values.tolist() == built_in.values.tolist()
    close(*(inspector.decode(theirs, model).read() for model in (plugin, "snac=model")), 1e-4)
    excerpts = (inspector.decode(theirs.frames(5, 98), model).read() for model in (plugin, "snac=model"))
    close(*(samples[:, 8000:-8000] for samples in excerpts), 1e-4)
    Path("wrong.py").write_text(PLUGIN.replace("[4, 2, 1]", "[2, 2, 1]"))
    with pytest.raises(InspectorError, match=r"\[25, 50, 100\] ids, which do not fit codebook_strides"):
        tracks_of("a.wav", "wrong.py:Wrapped=model")


@pytest.mark.parametrize("kind", CONFIGS)
def test_the_list_that_encode_returns_is_decoded_by_a_name_or_an_object(kind):
    network = save_snac("model", kind, noise=False)
    codes = network.encode(save_noise("a.wav", 9000, network.sampling_rate))

    class Wrapped:
        sample_rate, frame_rate = network.sampling_rate, network.sampling_rate / network.hop_length
        codebook_strides = network.vq_strides

        def decode(self, codebooks):
            return network.decode([ids[None] for ids in codebooks])

    for codec in ("snac=model", network, Wrapped()):
        close(inspector.decode(codes, codec).read(), network.decode(codes)[0], 1e-4)
    with pytest.raises(InspectorError, match="have lengths as 1 : 2 : 4"):
        inspector.decode(codes[::-1], network)
    with pytest.raises(InspectorError, match="are a batch"):
        inspector.decode([ids.repeat(2, 1) for ids in codes], network)


@pytest.mark.parametrize("flags", [[], ["--max-frames", "100"]])
def test_a_store_keeps_the_rates_and_passes_the_audit(cli, flags):
    save_snac("model")
    Path("clips").mkdir()
    for number in range(6):
        save_noise(f"clips/{number}.wav", 24_600 + 8200 * number, seed=number)
    assert cli("extract", "clips", "-m", "snac=model", "-o", "out", *flags).returncode == 0
    dataset = inspector.open_dataset("out")
    row, wanted = dataset[0], tracks_of("clips/0.wav", "snac=model")["tokens"]
    assert row.tracks["acoustic"].strides == (4, 2, 1) and not row.warnings
    assert row.tracks["acoustic"].values.tolist() == wanted.values.tolist()
    audit = json.loads(cli("audit", "out", "--listen", "0", "--json").stdout)
    assert not audit["findings"]
    first, _, last = (use["ids"] for use in audit["statistics"]["codebooks"])
    assert last == 4 * first == sum(each.frames for each in dataset)

    search = Concordance(dataset, 0, " ".join(map(str, wanted.codebook(0)[2:6])))
    search.search()
    assert search.hits[0] == Hit(0, 8, 24)


@pytest.mark.parametrize("block", [8, 32])
def test_the_audit_allows_for_the_padding_to_whole_blocks_and_no_more(cli, block):
    random, strides = np.random.default_rng(0), (8, 4, 2, 1)
    seconds = random.uniform(1, 4, 40)
    rows = np.full((40, 400, 4), 4096, np.uint16)
    for row, frames in zip(rows, np.ceil(seconds * 83.3 / block).astype(int) * block, strict=True):
        row[:frames] = on_finest_frames([random.integers(0, 4096, frames // stride) for stride in strides], strides)
    seconds[17] -= 0.2 + block / 83.3
    path = store(Path("data"), rows, [{"id": number, "duration": each} for number, each in enumerate(seconds)])
    flags = ["--strides", "8,4,2,1", "--frame-rate", "83.3", "--max-frames", "400", "--columns", "4"]
    findings = json.loads(cli("audit", path, *flags, "--listen", "0", "--json").stdout)["findings"]
    assert [(each["kind"], each["rows"]) for each in findings] == [("duration", [[17, 17]])]


def test_rows_may_not_end_inside_an_id(cli):
    save_snac("model")
    Path("clips").mkdir()
    save_noise("clips/a.wav", 9000)
    result = cli("extract", "clips", "-m", "snac=model", "-o", "out", "--max-frames", "101")
    assert result.returncode == 2 and "such as 104" in result.stderr


def test_the_codec_tells_a_store_its_strides_and_ids_that_break_them_are_named():
    ids = np.random.default_rng(0).integers(0, 4096, (1, 40, 3))
    np.save("codes.npy", ids)
    row = inspector.open_dataset("codes.npy", codec="snac", semantic_columns=0)[0]
    assert row.tracks["acoustic"].rate == 46.875
    assert "codebook 0 should repeat each id for 4 frames, but changes at frame 1" in row.warnings[0]
