"""wav2vec 2.0 and HuBERT on a padded batch, where each clip gets the result that it would get alone.

Their attention mask is not enough: the group norm after the first convolution would count the padding too.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from inspector.models.layers.batches import is_padding
from inspector.models.layers.wave_encoder import BlockEncoder


def run_masked(network: Any, waves: torch.Tensor, lengths: Sequence[int], **options: Any) -> Any:
    """`waves` is [B, N]. The frames of a clip's padding hold nothing of use."""
    if min(lengths) == waves.shape[1]:
        return network(waves, **options)
    front = network.feature_extractor
    is_sound = ~is_padding(torch.tensor(lengths, device=waves.device), waves.shape[1])[:, 0]
    network.feature_extractor = _MaskedFront(front, lengths)
    try:
        return network(waves, attention_mask=is_sound.long(), **options)
    finally:
        network.feature_extractor = front


class _MaskedFront(nn.Module):
    def __init__(self, front: Any, lengths: Sequence[int]) -> None:
        super().__init__()
        self._front, self._lengths = front, lengths

    def forward(self, waves: torch.Tensor) -> torch.Tensor:
        """[B, N] to [B, C, T]."""
        first, *others = self._front.conv_layers
        if not isinstance(getattr(first, "layer_norm", None), nn.GroupNorm):
            return self._front(waves)  # a layer norm sees one frame at a time
        if isinstance(self._front, BlockEncoder):  # it takes one clip at a time anyway
            frames = self._frames(waves.shape[1], self._front.conv_layers)
            alone = [self._front(wave[None, :length]) for wave, length in zip(waves, self._lengths, strict=True)]
            return torch.cat([functional.pad(each, (0, frames - each.shape[2])) for each in alone])
        x = first.conv(waves[:, None]).float()
        counts = torch.tensor([self._frames(length, [first]) for length in self._lengths], device=x.device)
        padding, counts, norm = is_padding(counts, x.shape[2]), counts[:, None, None], first.layer_norm
        x = x.masked_fill_(padding, 0)
        x = (x - x.sum(dim=2, keepdim=True) / counts).masked_fill_(padding, 0)
        scale = norm.weight[:, None] * (x.square().sum(dim=2, keepdim=True) / counts + norm.eps).rsqrt()
        x = first.activation(torch.addcmul(norm.bias[:, None], x, scale))
        for layer in others:
            x = layer(x)
        return x

    @staticmethod
    def _frames(length: int, layers: Any) -> int:
        for layer in layers:
            length = (length - layer.conv.kernel_size[0]) // layer.conv.stride[0] + 1
        return length
