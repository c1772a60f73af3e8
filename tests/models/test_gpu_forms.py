"""What only a GPU would run, run on the CPU: DAC's form for CUDA, its compiled Snake, and the windows and batches."""

import threading
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pytest
import torch

from inspector import InspectorError, Tokens, open_clip
from inspector.extract.feature_dataset import FeatureDataset
from inspector.models import decoding
from inspector.models.base import BatchDecoder, DecoderOutput, Setup
from inspector.models.builtin import dac_tuning
from inspector.models.builtin.dac_tuning import GpuForm, WholeSnake, snake
from inspector.models.decoding import DecodedAudio, decode_together
from inspector.models.layers import fused
from inspector.models.layers.fused import Fused
from inspector.models.runtime.runner import Runner
from inspector.settings import Compute
from tests.models.conftest import GOLDEN, close, expected, spec_of
from tests.models.test_codecs import TIME, loaded, tokens_of

PLAIN, LAST = torch.contiguous_format, torch.channels_last


class Backend:
    """A compiler that takes no time, and counts. Its kernel's results are off by `error`."""

    def __init__(self, error=0.0, before=lambda: None):
        self.error, self.before, self.compiled, self.ran = error, before, 0, 0

    def __call__(self, graph, inputs):
        self.before()
        self.compiled += 1

        def kernel(*arguments):
            self.ran += 1
            return [each + self.error for each in graph(*arguments)]

        return kernel


@pytest.fixture
def fusing(monkeypatch):
    def use(backend):
        torch.compiler.reset()
        monkeypatch.setattr(fused, "WORTH_COMPILING", 1)
        monkeypatch.setattr(dac_tuning, "FUSED_SNAKE", Fused(snake, backend))
        return dac_tuning.FUSED_SNAKE

    return use


def snake_of(layer, steps=50):
    x = torch.linspace(-3, 3, 2 * 4 * steps).view(2, 4, 1, steps)
    with torch.inference_mode():
        return layer(x.clone()), x + torch.sin(2 * x) ** 2 / 2


def layer(exact):
    return WholeSnake(torch.nn.Parameter(torch.full((1, 4, 1, 1), 2.0), requires_grad=False), True, exact)


@pytest.mark.parametrize("form", [GpuForm(PLAIN, LAST, True), GpuForm(LAST, LAST, True), GpuForm(PLAIN, PLAIN, False)])
@pytest.mark.parametrize("folder", ["dac-mono", "dac-stereo", "dac-vae"])
def test_each_gpu_form_of_dac_matches_upstream(monkeypatch, form, folder):
    monkeypatch.setattr(dac_tuning, "gpu_form", lambda device, dtype: form)
    wanted, runner = expected(folder), Runner(Compute(device="cpu"))
    if folder == "dac-vae":
        message = sum(int(bit) << at for at, bit in enumerate(wanted["message"]))
        spec = spec_of(f"dac-vae={GOLDEN / folder}/weights.pth", message=message)
    else:
        spec = spec_of(f"dac={GOLDEN / folder}/weights.pth")
    layouts = []
    network = runner.model(spec).network
    for half in (network.encoder, network.decoder.model):
        last_snake = [each for each in half.modules() if isinstance(each, WholeSnake)][-1]
        last_snake.register_forward_hook(lambda _, x, y: layouts.append(PLAIN if y.is_contiguous() else LAST))
    (result,) = runner.extract_all(spec, [open_clip(str(GOLDEN / folder / "input.flac"))])
    latents = result.tracks["embeddings"]
    close(latents.values.T, wanted["mean" if folder == "dac-vae" else "encoder_out"], 1e-4)
    if folder != "dac-vae":
        assert (wanted["codes"] == result.tracks["tokens"].values.T).mean() >= 0.99
    codes = latents if folder == "dac-vae" else tokens_of(wanted["codes"])
    close(DecodedAudio(runner.decoder(spec), codes, "codes").read(), wanted["audio"], 1e-4)
    assert layouts == [form.encoder_layout, form.decoder_layout]


@pytest.mark.slow
def test_one_kernel_serves_every_layer_and_length_of_a_decoder(monkeypatch, fusing):
    monkeypatch.setattr(dac_tuning, "gpu_form", lambda device, dtype: GpuForm(PLAIN, LAST, True))
    kernels = fusing(backend := Backend())
    model, wanted = loaded(f"dac={GOLDEN}/dac-stereo/weights.pth"), expected("dac-stereo")
    codes = wanted["codes"].T.astype(np.int64)
    with model.running():
        model.decode(codes[:9])
        assert kernels.wait() == [True]
        backend.ran = 0
        close(model.decode(codes), wanted["audio"], 1e-4)
    snakes = sum(isinstance(each, WholeSnake) for each in model.network.decoder.modules())
    assert (backend.compiled, backend.ran) == (1, snakes)


def test_a_training_loop_starts_no_compile(monkeypatch, fusing):
    monkeypatch.setattr(dac_tuning, "gpu_form", lambda device, dtype: GpuForm(PLAIN, LAST, True))
    kernels = fusing(backend := Backend())
    features = {"codes": f"dac={GOLDEN}/dac-stereo/weights.pth"}
    (sample,) = FeatureDataset([np.full(4800, 0.1, np.float32)], features, device="cpu")
    assert sample["codes"].numel() and kernels.wait() == [] and backend.compiled == 0
    snake_of(layer(False))
    assert kernels.wait() == [True]


def test_nobody_waits_for_a_slow_compile_or_compiles_for_an_unfit_input(fusing):
    started, may_finish = threading.Event(), threading.Event()
    kernels = fusing(backend := Backend(before=lambda: (started.set(), may_finish.wait(60))))
    try:
        close(*snake_of(layer(False)), 1e-6)
        assert started.wait(60)
        close(*snake_of(layer(False)), 1e-6)
        assert backend.compiled == 0
    finally:
        may_finish.set()
    kernels.wait()
    backend.ran = 0
    close(*snake_of(layer(False), 77), 1e-6)
    with torch.inference_mode():
        unfit = torch.ones(6, 5).T, torch.ones(5, 1), torch.ones(5, 1)
        close(kernels(*unfit, exact=False), snake(*unfit), 0)
    assert (backend.compiled, backend.ran) == (1, 1)


@pytest.mark.parametrize("backend", [Backend(before=lambda: 1 / 0), Backend(error=0.01)], ids=["fails", "is wrong"])
def test_a_bad_compile_leaves_the_plain_path_running(fusing, caplog, backend):
    kernels = fusing(backend)
    snake_of(layer(False))
    assert kernels.wait() == [] and "cannot be compiled" in caplog.text
    close(*snake_of(layer(False)), 1e-6)


def test_a_kernel_that_rounds_otherwise_decodes_but_makes_no_ids_and_is_dropped_if_it_fails(fusing, caplog):
    kernels = fusing(backend := Backend(error=2e-6))
    before, _ = snake_of(layer(True))
    assert kernels.wait() == [False]
    assert torch.equal(snake_of(layer(True))[0], before) and not torch.equal(snake_of(layer(False))[0], before)
    backend.error = None
    assert torch.equal(snake_of(layer(False))[0], before) and kernels.wait() == [] and "kernel failed" in caplog.text


class Recorder(BatchDecoder):
    """A decoder on CUDA in name. Each frame is one sample, and a lower precision adds `error` of it."""

    fixed_output, context_frames, takes_any_kind = DecoderOutput(25, 1, Fraction(1)), 0, True

    def __init__(self, error=0.0, dtype="float32", most_frames=10**6):
        super().__init__(Setup("codec", None, {}, "cuda", dtype))
        self.error, self.most_frames, self.calls = error, most_frames, []

    @contextmanager
    def running(self, dtype=None):
        self.arithmetic = dtype or self.setup.dtype
        yield

    def decode_batch(self, values):
        if values.shape[1] > self.most_frames:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        self.calls.append((values.shape[1] / 25, self.arithmetic))
        return values.mT.astype(np.float32) * (1 if self.arithmetic == "float32" else 1 + self.error)


def row_of(decoder, seconds=240, value=1):
    return DecodedAudio(lambda: decoder, Tokens(np.full((25 * seconds, 1), value), TIME, (None,)), "Row 0")


@pytest.mark.parametrize(("error", "chosen"), [(10 ** (-61 / 20), "tf32-convolutions"), (10 ** (-59 / 20), "float32")])
def test_on_cuda_a_first_sound_is_short_and_exact_and_the_rest_is_long_and_60_db_clean(error, chosen):
    audio = row_of(decoder := Recorder(error))
    for second in (0, 2, 200):
        audio.read(25 * second, 25 * second + 1)
    trial = [(2, "float32"), (2, "tf32-convolutions")]
    assert decoder.calls == [(2, "float32"), *trial, (60, chosen), (2, "float32")]
    decoder.calls.clear()
    close(row_of(decoder).read(), np.ones((1, 6000)), 1e-3)
    assert decoder.calls == [(60, chosen)] * 4


def test_a_silent_row_proves_nothing_about_a_precision():
    row_of(decoder := Recorder(0.5), value=0).read()
    close(row_of(decoder).read(), np.ones((1, 6000)), 0)


def test_a_precision_that_was_asked_for_is_reported_or_refused(caplog):
    close(row_of(Recorder(0.01, "float16")).read(0, 1), [[1.01]], 1e-6)
    assert "in float16, its audio has an error of -40 dB" in caplog.text
    for error in (0.9, np.nan):
        with pytest.raises(InspectorError, match=r"decodes to nonsense in bfloat16 on cuda .*--precision float32"):
            row_of(Recorder(error, "bfloat16")).read(0, 1)


def test_windows_shrink_until_they_fit_in_memory():
    close(row_of(decoder := Recorder(most_frames=400)).read(), np.ones((1, 6000)), 0)
    assert decoder.calls[-1][0] == 15
    with pytest.raises(InspectorError, match="Row 0: codec ran out of memory"):
        row_of(Recorder(most_frames=10)).read()


@pytest.mark.parametrize("name", ["dac", "encodec"])
def test_rows_of_unequal_length_decode_in_batches_as_they_do_alone(monkeypatch, tiny, name):
    decoder, random = loaded(tiny[name]), np.random.default_rng(0)
    tracks = [tokens_of(random.integers(16, size=(3, frames))) for frames in (60, 23, 95, 4, 60)]
    alone = [DecodedAudio(lambda: decoder, track, "row").read() for track in tracks]
    monkeypatch.setattr(decoding, "is_on_cuda", lambda _: True)
    sizes, decode_batch = [], decoder.decode_batch
    monkeypatch.setattr(decoder, "decode_batch", lambda values: sizes.append(len(values)) or decode_batch(values))
    rows = [DecodedAudio(lambda: decoder, track, "row") for track in tracks]
    decode_together(rows)
    for row, wanted in zip(rows, alone, strict=True):
        close(row.read(), wanted, 1e-4 * min(1, wanted.std()))
    assert sizes == [4, 4, 1]  # the rows, their ends, and the row that is shorter than its context
