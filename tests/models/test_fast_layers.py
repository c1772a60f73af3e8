"""The faster ways that some layers run on a CPU."""

from types import SimpleNamespace

import pytest
import torch
from transformers import HubertConfig, HubertModel

from inspector.models.layers.linear_layers import use_onednn
from inspector.models.layers.wave_encoder import encode_in_blocks


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(300,), (0, 300), (7, 300), (2, 3, 5, 300)])
def test_onednn_gives_what_torch_does_in_any_shape_and_keeps_gradients(shape, bias):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(300, 400, bias), torch.randn(shape[::-1]).permute(*range(len(shape))[::-1])
    wanted = layer(x)
    use_onednn(SimpleNamespace(network=torch.nn.Sequential(layer)))
    with torch.inference_mode():
        torch.testing.assert_close(layer(x), wanted.detach())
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
    wanted = network(waves).last_hidden_state
    encode_in_blocks(network, "cpu", "float32")
    torch.testing.assert_close(network(waves).last_hidden_state, wanted, rtol=0, atol=1e-4)
