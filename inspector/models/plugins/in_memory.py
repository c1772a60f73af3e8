"""A codec that the caller already has in memory, perhaps in the middle of its training."""

import inspect
import math
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import torch

from inspector.errors import InspectorError
from inspector.models.hf_config import codebook_size_of, output_rate_of
from inspector.models.info import ModelInfo
from inspector.models.plugins.adapter import PluginModel
from inspector.models.specs import ModelSpec


def borrowed_codec(codec: Any) -> ModelSpec:
    """Takes an instance of a plug-in's class, a codec from transformers, or a SNAC."""
    if inspect.isclass(codec) or not callable(getattr(codec, "decode", None)):
        given = codec.__name__ if inspect.isclass(codec) else f"of the type {type(codec).__name__}"
        raise InspectorError(
            f"The codec is {given}. Name one, such as 'mimi', or give an object with a method decode(codes)."
        )
    name = type(codec).__name__
    wrapper = _Borrowed
    if hasattr(codec, "config") and "audio_codes" in inspect.signature(codec.decode).parameters:
        wrapper = _FromTransformers
    elif hasattr(codec, "vq_strides"):
        wrapper = _FromSnac
    info = ModelInfo(
        name,
        lambda setup: PluginModel(lambda: wrapper(codec), setup),  # type: ignore[arg-type]
        gives="A codec in memory",
        verified="not verified by Inspector",
        options=None,
        extracts=False,
        decodes=True,
        embeds=False,
        uses_torch=False,  # so that it stays on its own device, and out of the pool of loaded models
        version=secrets.token_hex(8),  # its weights may have changed, so no earlier result may be reused
    )
    return ModelSpec(name, info)


class _Borrowed:
    """Decodes on the codec's own device, and leaves the codec as it was."""

    def __init__(self, codec: Any) -> None:
        self._codec = codec

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._codec, name)
        if isinstance(value, torch.Tensor | torch.nn.Module):  # such as the weights called `codebooks`
            raise AttributeError(name)
        return value

    def decode(self, codes: torch.Tensor | list[torch.Tensor]) -> Any:
        """A codec with `codebook_strides` gets a list, with the ids of each codebook."""
        # Tensors that a module caches in inference mode would break its next backward pass.
        with torch.inference_mode(False), torch.no_grad(), _evaluating(self._codec):
            weight = next(self._codec.parameters(), None) if isinstance(self._codec, torch.nn.Module) else None
            device = None if weight is None else weight.device
            if isinstance(codes, list):
                return self._decode([ids.to(device, copy=True) for ids in codes])
            return self._decode(codes.to(device, copy=True))

    def _decode(self, codes: Any) -> Any:
        return self._codec.decode(codes)


class _FromTransformers(_Borrowed):
    accepts_fewer_codebooks = True

    def __init__(self, codec: Any) -> None:
        super().__init__(codec)
        self.sample_rate, self.codebook_size = output_rate_of(codec.config), codebook_size_of(codec.config)

    def _decode(self, codes: torch.Tensor) -> Any:
        arguments: dict[str, Any] = {"audio_codes": codes.T[None]}  # [1, K, T]
        if "audio_scales" in inspect.signature(self._codec.decode).parameters:  # it takes a list of chunks
            arguments = {"audio_codes": codes.T[None, None], "audio_scales": [None]}
        output = self._codec.decode(**arguments)
        return output["audio_values"] if isinstance(output, Mapping) else output[0]


class _FromSnac(_Borrowed):
    def __init__(self, codec: Any) -> None:
        super().__init__(codec)
        self.sample_rate, self.codebook_strides = codec.sampling_rate, codec.vq_strides
        self.frame_rate = Fraction(codec.sampling_rate, int(codec.hop_length))

    def _decode(self, codes: list[torch.Tensor]) -> Any:
        """Its attention needs whole windows."""
        strides = self.codebook_strides
        frames = len(codes[0]) * strides[0]
        spare = -frames % math.lcm(*strides, self._codec.attn_window_size or 1)
        padded = [torch.cat([ids, ids[-1:].repeat(spare // by)])[None] for ids, by in zip(codes, strides, strict=True)]
        return self._codec.decode(padded)[..., : frames * self._codec.hop_length]


@contextmanager
def _evaluating(codec: Any) -> Iterator[None]:
    """Each part gets its own mode back, as some may be frozen while others train."""
    modes = {part: part.training for part in codec.modules()} if isinstance(codec, torch.nn.Module) else {}
    try:
        for part in modes:
            part.training = False
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode
