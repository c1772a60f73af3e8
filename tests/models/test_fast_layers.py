"""The faster ways that some layers run on a CPU: each gives torch's result, and each is really used."""

import platform
from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode
from transformers import HubertConfig, HubertModel

from inspector.models.layers import linear_layers
from inspector.models.layers.wave_encoder import encode_in_blocks
from tests.models.conftest import spec_of
from tests.models.test_all_models import CPU, clip_of

IS_X86 = platform.machine() in ("x86_64", "AMD64")


class Operations(TorchFunctionMode):
    """Watches what torch is asked to compute."""

    used_onednn = False
    longest_convolution = 0  # output steps

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function is torch.ops.mkldnn._linear_pointwise:
            self.used_onednn = True
        if function in (torch.conv1d, torch.conv2d):
            self.longest_convolution = max(self.longest_convolution, result.shape[-1])
        return result


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(300,), (0, 300), (7, 300), (2, 3, 5, 300)])
def test_onednn_gives_what_torch_does_in_any_shape_and_keeps_gradients(shape, bias):
    torch.manual_seed(0)
    layer = torch.nn.Linear(300, 400, bias)
    x = torch.randn(*shape, 2)[..., 0]  # not contiguous
    wanted = layer(x).detach()
    linear_layers.use_onednn(SimpleNamespace(network=torch.nn.Sequential(layer)))
    with torch.inference_mode(), Operations() as seen:
        torch.testing.assert_close(layer(x), wanted)
    assert seen.used_onednn == (IS_X86 and x.numel() > 0)
    assert layer(x).grad_fn is not None


@pytest.mark.parametrize("samples", [400, 719, 64_399, 64_400, 200_001])
@torch.no_grad()
def test_the_wave_encoder_in_blocks_equals_one_pass(samples):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    network = HubertModel(HubertConfig(**sizes, conv_dim=[8] * 7, conv_bias=True)).eval()
    for parameter in network.feature_extractor.conv_layers[0].parameters():
        parameter.normal_()
    waves = torch.randn(2, samples) * torch.linspace(0, 1, samples) + 0.3
    with Operations() as one_pass:
        wanted = network(waves).last_hidden_state
    encode_in_blocks(network, "cpu", "float32")
    with Operations() as in_blocks:
        torch.testing.assert_close(network(waves).last_hidden_state, wanted, rtol=0, atol=1e-4)
    assert in_blocks.longest_convolution < min(one_pass.longest_convolution, 6500)  # 200 frames are 6,400 steps


def test_a_model_that_is_loaded_on_a_cpu_uses_both(tiny, monkeypatch):
    monkeypatch.setattr(linear_layers, "FEWEST_WEIGHTS", 1)
    with Operations() as seen:
        CPU.extract_all(spec_of(tiny["mert"], layer=1, window=10), [clip_of(240_000, 24_000)])
    assert seen.used_onednn == IS_X86
    assert 0 < seen.longest_convolution < 6500
