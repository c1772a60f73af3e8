"""DAC-VAE: DAC's convolutions around continuous latents, with a watermark added to what it decodes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from inspector.errors import InspectorError
from inspector.models.base import Setup
from inspector.models.builtin import dac_network
from inspector.models.builtin.dac import DacBase
from inspector.models.builtin.dac_network import Residual, Sizes, as_signal, convolution, folded
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.weights import Weights, checkpoint_file, read_weights
from inspector.models.windows import Piece
from inspector.tracks import Embeddings, Track

MESSAGE_BITS = 16
WATERMARK_GAIN = 0.25


class DacVae(DacBase):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        weights = folded(read_weights([checkpoint_file(setup, "*.pth", "*.safetensors")]))
        self.latent_width = weights["quantizer.out_proj.weight"].shape[1]
        sizes = Sizes.of(weights)
        if any(stride % 2 for stride in sizes.encoder_strides + sizes.decoder_strides):
            raise InspectorError(f"{weights.file}: has an odd stride, as no published DAC-VAE does. Use a plug-in.")
        blocks = len(sizes.decoder_strides)
        weights = weights.renamed(_renaming_rules(blocks))
        with torch.device("meta"):
            projections = {
                "in_proj": convolution(sizes.latent, 2 * self.latent_width, 1),
                "out_proj": convolution(self.latent_width, sizes.latent, 1),
            }
            parts = {"quantizer": nn.ModuleDict(projections), "watermark": _Watermark(weights, blocks)}
            network = dac_network.network(sizes, **parts)
        self._load(network, weights, sizes)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        means = self.network.quantizer.in_proj(self._latents(pieces))[:, : self.latent_width, 0]
        scale = self.setup.options["scale"]
        return [{"embeddings": Embeddings(each.T * scale, self._time)} for each in to_numpy(means)]

    def decode_batch(self, values: np.ndarray) -> np.ndarray:
        audio = self.unmarked(values)
        watermark = self.network.watermark(audio, self.setup.options["message"])
        return to_numpy((audio + WATERMARK_GAIN * watermark)[:, :, 0])

    def unmarked(self, values: np.ndarray) -> torch.Tensor:
        """[B, T, D] to the part of the audio that is the same in any window. The watermark starts afresh in each."""
        latents = torch.from_numpy(values / self.setup.options["scale"]).to(self.setup.device)
        return self.network.decoder.model(self.network.quantizer.out_proj(as_signal(latents.mT)))

    def _whole_frames(self, samples: np.ndarray) -> np.ndarray:
        missing = -samples.shape[1] % self._hop
        return np.pad(samples, [(0, 0), (0, missing)], "reflect" if missing < samples.shape[1] else "constant")


def _renaming_rules(blocks: int) -> list[tuple[str, str]]:
    """The file keeps the watermark's layers among the decoder's, and the decoder's last two among the watermark's."""
    shared = {
        "encoder_block.pre.0": f"decoder.model.{blocks + 1}",
        "encoder_block.pre.1": f"decoder.model.{blocks + 2}",
        "encoder_block.pre.3": "watermark.first",
        "encoder_block.post.0.lstm": "watermark.encoder_lstm",
        "encoder_block.post.2": "watermark.narrow",
        "msg_processor.msg_processor": "watermark.bits",
        "decoder_block.pre.0": "watermark.widen",
        "decoder_block.pre.1.lstm": "watermark.decoder_lstm",
        "decoder_block.post.1": "watermark.last",
    }
    rules = [(f"decoder.wm_model.{old}.", f"{new}.") for old, new in shared.items()]
    for block in range(blocks):
        own = f"decoder.model.{block + 1}.block"
        up, down = f"watermark.up.{block}", f"watermark.down.{blocks - 1 - block}"
        places = {4: f"{own}.2", 5: f"{own}.3", 8: f"{own}.4"}
        places |= {3: f"{up}.1", 6: f"{up}.2", 7: f"{down}.0", 11: f"{down}.2"}
        rules += [(f"{own}.{old}.", f"{new}.") for old, new in places.items()]
    return rules


class _Causal(nn.Conv2d):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(functional.pad(input, (self.kernel_size[1] - self.stride[1], 0)))


class _CausalTransposed(nn.ConvTranspose2d):
    def forward(self, input: torch.Tensor, output_size: list[int] | None = None) -> torch.Tensor:
        return super().forward(input)[..., : -self.stride[1]]


class _Watermark(nn.Module):
    def __init__(self, weights: Weights, blocks: int) -> None:
        super().__init__()

        def causal(name: str, strided: bool = False) -> nn.Module:
            outputs, inputs, _, kernel = weights[f"watermark.{name}.weight"].shape
            return _Causal(inputs, outputs, (1, kernel), (1, kernel // 2 if strided else 1))

        def unit(name: str) -> nn.Module:
            return Residual(nn.ELU(), causal(f"{name}.block.1"), nn.ELU(), causal(f"{name}.block.3"))

        def up(name: str) -> nn.Module:
            inputs, outputs, _, kernel = weights[f"watermark.{name}.1.weight"].shape
            upsampling = _CausalTransposed(inputs, outputs, (1, kernel), (1, kernel // 2))
            return nn.Sequential(nn.ELU(), upsampling, unit(f"{name}.2"))

        self.first, self.narrow, self.widen, self.last = map(causal, ("first", "narrow", "widen", "last"))
        down = [nn.Sequential(unit(f"down.{i}.0"), nn.ELU(), causal(f"down.{i}.2", True)) for i in range(blocks)]
        self.down = nn.Sequential(*down)
        self.up = nn.Sequential(*(up(f"up.{i}") for i in range(blocks)))
        narrow, wide = weights["watermark.narrow.weight"].shape[:2]
        self.encoder_lstm, self.decoder_lstm = (nn.LSTM(wide, wide, 2, batch_first=True) for _ in range(2))
        self.bits = nn.Embedding(2 * MESSAGE_BITS, narrow)

    def forward(self, audio: torch.Tensor, message: int) -> torch.Tensor:
        x = self.narrow(functional.elu(_residual_lstm(self.encoder_lstm, self.down(self.first(audio)))))
        rows = [2 * bit + (message >> bit & 1) for bit in range(MESSAGE_BITS)]  # each bit has a row for 0 and for 1
        x = x + self.bits.weight[rows].sum(dim=0)[:, None, None]
        return self.last(functional.elu(self.up(_residual_lstm(self.decoder_lstm, self.widen(x)))))


def _residual_lstm(lstm: nn.LSTM, x: torch.Tensor) -> torch.Tensor:
    with torch.autocast(x.device.type, enabled=False):  # not every device has a half-precision LSTM
        return x + as_signal(lstm(x[:, :, 0].mT.float())[0].mT)
