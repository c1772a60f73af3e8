import re
from fractions import Fraction

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import Embeddings, InspectorError, Regular, Tokens
from inspector.models.builtin.dac_network import as_signal, convolution
from inspector.models.layers import block_convolution
from inspector.models.layers.block_convolution import BlockConvolution
from inspector.models.runtime.runner import Runner
from inspector.models.windows import Piece
from inspector.settings import Compute
from tests.builders import SPEECH, noise, random_rows, store, wav
from tests.models.conftest import GOLDEN, close, expected, spec_of, tracks_of

TIME = Regular(Fraction(25))


def tokens_of(codes):
    return Tokens(codes.T, TIME, (None,) * len(codes))


def loaded(model, **options):
    return Runner(Compute(device="cpu")).decoder(spec_of(model, **options))()


@pytest.mark.parametrize("folder", ["dac-mono", "dac-stereo"])
def test_dac_matches_upstream(folder, device):
    model, wanted = f"dac={GOLDEN / folder}/weights.pth", expected(folder)
    tracks = tracks_of(GOLDEN / folder / "input.flac", model, device=device)
    close(tracks["embeddings"].values.T, wanted["encoder_out"], 1e-4)
    assert (wanted["codes"] == tracks["tokens"].values.T).mean() >= 0.99
    close(inspector.decode(tokens_of(wanted["codes"]), model, device=device).read(), wanted["audio"], 1e-4)
    close(inspector.decode(tokens_of(wanted["codes"][:3]), model, device=device).read(), wanted["audio_first3"], 1e-4)


@given(st.sampled_from([1, 3, 9]), st.integers(1, 4000), st.integers(1, 2))
def test_the_block_convolution_equals_the_direct_one(dilation, steps, batch):
    torch.manual_seed(steps)
    direct = convolution(192, 192, 7, dilation).requires_grad_(False)
    signal = as_signal(torch.randn(batch, 192, steps))
    close(BlockConvolution(direct)(signal), direct(signal), 1e-5)


def test_dac_matches_upstream_with_block_convolutions_too(monkeypatch):
    monkeypatch.setattr(block_convolution, "NARROWEST", 1)
    model, wanted = loaded(f"dac={GOLDEN}/dac-stereo/weights.pth"), expected("dac-stereo")
    assert any(isinstance(layer, BlockConvolution) for layer in model.network.decoder.modules())
    close(model.decode(wanted["codes"].T.astype(np.int64)), wanted["audio"], 1e-4)


def test_dac_opens_a_transformers_folder_and_matches_it(device):
    torch.manual_seed(0)
    sizes = {"encoder_hidden_size": 2, "decoder_hidden_size": 32, "n_codebooks": 4, "codebook_size": 64}
    config = transformers.DacConfig(downsampling_ratios=[2, 4, 5, 8], sampling_rate=16000, **sizes)
    network = transformers.DacModel(config).eval()
    for parameter in network.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    network.save_pretrained("folder")
    samples = noise(320 * 40)
    with torch.inference_mode():
        codes = network.encode(torch.from_numpy(samples)[None]).audio_codes
        audio = network.decode(audio_codes=codes).audio_values
    tokens = tracks_of(wav("a.wav", samples), "dac=folder", device=device, codebooks=3)["tokens"]
    assert (codes[0, :3].numpy() == tokens.values.T).mean() >= 0.99
    close(inspector.decode(tokens_of(codes[0].numpy()), "dac=folder", device=device).read(), audio.numpy(), 1e-4)


def test_a_bare_dac_state_dict_needs_its_rate():
    torch.save(torch.load(GOLDEN / "dac-mono/weights.pth")["state_dict"], "bare.pth")
    with pytest.raises(InspectorError, match=r"--set dac\.sample_rate="):
        inspector.run(SPEECH, "dac=bare.pth")
    assert inspector.run(SPEECH, "dac=bare.pth", options={"sample_rate": 25600}).tracks["tokens"].rate == 50


def test_dac_vae_matches_upstream_with_its_scale_and_its_watermark(tiny, device):
    wanted = expected("dac-vae")
    options = {"scale": 0.4, "message": sum(int(bit) << at for at, bit in enumerate(wanted["message"]))}
    latents = tracks_of(GOLDEN / "dac-vae/input.flac", tiny["dac-vae"], device=device, **options)["embeddings"]
    close(latents.values.T, 0.4 * wanted["mean"], 1e-4)
    close(inspector.decode(latents, tiny["dac-vae"], options=options, device=device).read(), wanted["audio"], 1e-4)
    with pytest.raises(InspectorError, match=r"not float latents \[T, 8\]"):
        inspector.decode(tokens_of(np.zeros((8, 5), int)), tiny["dac-vae"])


def test_dac_vae_windows_are_exact_but_for_the_watermark(tiny):
    model = loaded(tiny["dac-vae"])
    latents, context = np.tile(expected("dac-vae")["mean"].T, (4, 1)), model.context_frames
    whole = model.unmarked(latents[None])[0, :, 0]
    close(model.unmarked(latents[None, :27])[0, :, 0], expected("dac-vae")["audio_base"], 1e-4)
    window = model.unmarked(latents[None, 40 - context : 60 + context])[0, :, 0]
    close(window[:, context * 1920 : -context * 1920], whole[:, 40 * 1920 : 60 * 1920], 1e-4)
    assert inspector.decode(Embeddings(latents, TIME), tiny["dac-vae"]).read().shape == whole.shape


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["dac-mono", "dac-stereo"])
def test_dac_windows_equal_one_pass_both_ways(folder):
    name = f"dac={GOLDEN / folder}/weights.pth"
    model = loaded(name)
    rate, channels = model.input.sample_rate, model.input.channels
    samples = noise(23 * rate + 77, channels)
    clip = inspector.open_clip(wav("a.wav", samples, rate))
    assert len(list(model.cut(clip))) == 3
    tracks = tracks_of(clip, name)
    (whole,) = model.run([Piece(samples, 0, (0, 99))])
    close(tracks["embeddings"].values, whole["embeddings"].values, 1e-4)
    audio = inspector.decode(tracks["tokens"], name, device="cpu")
    audio.read(7 * rate, 7 * rate + 1)
    assert audio.decoded_spans() == [pytest.approx((7, 9), abs=0.1)]
    close(audio.read(), model.decode(tracks["tokens"].values.astype(np.int64)), 1e-4)


@pytest.mark.parametrize("name", ["encodec", "mimi"])
def test_windows_of_a_transformers_codec_equal_its_whole_decode(name, checkpoints, tiny, monkeypatch, device):
    monkeypatch.setattr(f"inspector.models.builtin.{name}.BLOCK_FRAMES", 30)
    network = transformers.AutoModel.from_pretrained(checkpoints[name])
    samples = inspector.open_clip(SPEECH).audio.resampled(24000).read()
    ids = torch.randint(64, (1, 5, 400), generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        if name == "encodec":
            codes = network.encode(torch.from_numpy(samples)[None], bandwidth=24.0).audio_codes[0, 0, :8]
            whole = network.decode(ids[None], [None]).audio_values[0]
        else:
            codes = network.encode(torch.from_numpy(samples)[None]).audio_codes[0, :8]
            whole = network.decode(ids).audio_values[0]
    close(tracks_of(wav("a.wav", samples, 24000), tiny[name], device=device)["tokens"].values.T, codes.numpy(), 0)
    audio = inspector.decode(tokens_of(ids[0].numpy()), tiny[name], device=device)
    audio.read(60_000, 60_001)
    assert len(audio.decoded_spans()) == 1 and audio.decoded_spans()[0][0] > 2
    close(audio.read(), whole.numpy(), 1e-4 * min(1, whole.std().item()))


def test_the_reference_store_decodes_with_a_stereo_dac(cli):
    size = len(torch.load(GOLDEN / "dac-stereo/weights.pth")["state_dict"]["quantizer.quantizers.0.codebook.weight"])
    path = store(".", random_rows([50], size=size))
    assert cli("decode", path, "--codec", f"dac={GOLDEN}/dac-stereo/weights.pth", "-o", "out").returncode == 0
    audio = inspector.open_clip("out/0-no-id-decoded.wav").audio
    assert (audio.sample_rate, audio.channels, audio.num_samples) == (48000, 2, 50 * 1920 - 8)


def test_a_store_takes_its_codecs_frame_rate_unless_one_is_stated(cli, tiny):
    records = [{"path": wav("a.wav", noise(16000 * 9))}] * 5
    path = store(".", random_rows([150, 31, 42, 53, 64], 150, 8, 0, size=64), records)
    flags = ["decode", path, "--columns", 8, "--codec", tiny["encodec"], "--rows", 0, "-o", "out"]
    assert "frames a second" not in cli(*flags).stderr
    assert inspector.open_clip("out/0-no-id-source.wav").duration == 2
    assert re.search("runs at 75 frames a second, but the layout says 50", cli(*flags, "--frame-rate", 50).stderr)
