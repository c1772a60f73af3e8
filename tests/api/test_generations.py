"""Bare ids, as a validation hook has them."""

import json

import numpy as np
import pytest
import torch

import inspector
from inspector import InspectorError
from inspector.datasets.streams.pasted import EXAMPLES, open_tokens
from inspector.datasets.streams.presets import load_preset
from inspector.models.loading import hub
from inspector.settings import LayoutOptions, Settings
from inspector.ui.dataset.tab import _about, _in_use
from inspector.ui.inspect.generations import _own_codec
from inspector.ui.workspace import Workspace

TEXTS = {example.name: example.text for example in EXAMPLES}
CLEAN, SLIP = json.loads(TEXTS["clean"]), json.loads(TEXTS["slip"])
CODES = np.reshape(CLEAN[1:-1], (-1, 12)) - (60000 + 2048 * np.arange(12))  # [T, K]


@pytest.fixture(scope="module")
def expected():
    return inspector.decode(inspector.Tokens(CODES, inspector.Regular(25), (2048,) * 12), "mel-codec").read()


@pytest.mark.parametrize("ids", [CLEAN, torch.tensor([CLEAN]), TEXTS["clean"]], ids=["list", "tensor", "text"])
def test_ids_decode_through_their_presets_codec(ids, expected):
    assert np.array_equal(inspector.decode(ids, preset="demo").read(), expected)


@pytest.mark.parametrize("ids", [CODES, torch.tensor(CODES.T[None])])
def test_plain_codes_need_no_preset(ids, expected):
    assert np.array_equal(inspector.decode(ids, "mel-codec").read(), expected)


def test_a_slip_is_refused_silenced_or_mended(expected):
    with pytest.raises(InspectorError, match="is missing"):
        inspector.decode(SLIP, preset="demo")
    silenced, mended = (inspector.decode(SLIP, preset="demo", on_invalid=it).read() for it in ("silence", "resync"))
    assert not silenced[:, -24000:].any() and silenced[:, :24000].any()
    assert mended.shape == expected.shape and mended[:, -24000:].std() == pytest.approx(expected[:, -24000:].std(), 0.2)


@pytest.mark.parametrize(
    ("ids", "given", "said"),
    [
        (CODES, {}, "Give codec"),
        ([], {"preset": "demo"}, "holds no ids"),
        (None, {"preset": "demo"}, "holds no ids"),
        ([CLEAN, SLIP], {"preset": "demo"}, "has 2 rows"),
        (CLEAN, {"preset": "demo", "on_invalid": "skip"}, "Choose from stop, silence, resync"),
    ],
)
def test_what_cannot_be_decoded_is_refused(ids, given, said):
    with pytest.raises(InspectorError, match=said):
        inspector.decode(ids, **given)


@pytest.mark.slow
def test_an_audit_of_a_batch_names_the_broken_generation():
    assert inspector.audit(CLEAN, preset="demo") == []
    findings = inspector.audit([torch.tensor(CLEAN), SLIP], preset="demo")
    assert [(each["kind"], each["rows"]) for each in findings] == [("slip", [[1, 1]])]


@pytest.mark.slow
def test_a_snac_in_memory_decodes_the_ids_of_orpheus():
    from inspector.models.builtin.snac import SNAC

    sizes = {"encoder_dim": 2, "decoder_dim": 16, "encoder_rates": [2, 4, 8, 8], "decoder_rates": [8, 8, 4, 2]}
    codec = SNAC(sampling_rate=24000, vq_strides=[4, 2, 1], attn_window_size=None, noise=False, **sizes).eval()
    frames = torch.randint(4096, (5, 7))
    expected = codec.decode([frames[:, slots].reshape(1, -1) for slots in ([0], [1, 4], [2, 3, 5, 6])])
    audio = inspector.decode((frames + 128266 + 4096 * torch.arange(7)).ravel(), codec, preset="orpheus")
    assert audio.sample_rate == 24000
    np.testing.assert_allclose(audio.read(), expected[0].detach(), atol=1e-6)


def test_the_app_offers_every_presets_codec_without_asking_the_hub(monkeypatch):
    monkeypatch.setattr(hub, "small_file", lambda *_: pytest.fail("The Hub was asked."))
    workspace = Workspace(Settings())
    for codec in filter(None, (load_preset(name).codec for name in workspace.presets)):
        assert workspace.models.codec_named(codec) in workspace.models.codecs.values()
    with pytest.raises(InspectorError, match="no such preset"):
        workspace.preset_named("folder/layout.json")


def test_the_operators_checkpoint_decodes_pastes_whose_preset_names_that_model_or_none():
    workspace = Workspace(Settings(), layout=LayoutOptions(codec="snac=folder"))
    found = [_own_codec(workspace, open_tokens(CLEAN, LayoutOptions(preset=it))) for it in ("orpheus", "yue", "demo")]
    assert [codec.label for codec in found] == ["snac (folder)", "snac (folder)", "mel-codec"]


def test_the_dataset_tab_names_the_preset_and_the_rates_that_its_slots_give():
    dataset = open_tokens(128266 + 4096 * np.arange(7), LayoutOptions(preset="orpheus"))
    assert "Preset orpheus" in _about(dataset) and _in_use(dataset, "strides").startswith("4,2,1")
    assert _in_use(dataset, "columns") == "7, inferred"


@pytest.mark.parametrize("frames", [8, 9, 16, 17, 32, 33])
def test_frames_are_not_taken_for_columns_when_their_number_fits_too(frames):
    codes = np.random.default_rng(0).integers(1, 2048, (frames, 32))
    for preset, given, wanted in [("csm", codes, codes), ("moshi", codes[:, :8].T, codes[:, :8])]:
        assert inspector.open_dataset(given, preset=preset)[0].tracks["acoustic"].values.tolist() == wanted.tolist()
