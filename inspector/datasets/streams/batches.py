"""Generations as a script has them: one, or a batch, with a row for each."""

import os
from typing import Any

import numpy as np

from inspector.datasets.dataset import Dataset
from inspector.datasets.streams.presets import with_preset
from inspector.datasets.streams.store import STANDARD_INPUT, TokenTextStore
from inspector.datasets.streams.token_text import as_ids, looks_like_tokens
from inspector.errors import InspectorError
from inspector.settings import LayoutOptions, NamedDataset
from inspector.storage import cache
from inspector.tracks import on_finest_frames

NAME = "The tokens"


class BatchStore(TokenTextStore):
    def __init__(self, generations: Any, stated: NamedDataset) -> None:
        self._generations = [as_ids(each, f"Generation {row}") for row, each in enumerate(generations)]
        super().__init__(self._generations[0], NAME, stated)
        self.rows = len(self._generations)
        self.version = cache.digest([ids.tolist() for ids in self._generations])

    def read(self, row: int) -> np.ndarray:
        return self._generations[row]


def is_token_text(text: str) -> bool:
    """Whether a string holds ids, and is not the name of a file."""
    # Unlike Path.exists, this does not raise for a string that is too long to be a name.
    return looks_like_tokens(text[: 1 << 16]) and not os.path.exists(text)  # noqa: PTH110


def open_generations(ids: Any, stated: LayoutOptions) -> Dataset:
    if not isinstance(ids, str) and not (_shape(ids) or (0,))[0]:
        raise InspectorError(f"{NAME}: this {type(ids).__name__} holds no ids. Give a list, an array or a tensor.")
    named = with_preset(NamedDataset(path=STANDARD_INPUT).overridden_by(stated))
    store = BatchStore(ids, named) if _is_batch(ids, named) else TokenTextStore(ids, NAME, named)
    return Dataset(named, store=store)


def has_several_lengths(ids: Any) -> bool:
    return isinstance(ids, list | tuple) and len(set(map(_shape, ids))) > 1


def frames_of_codebooks(codebooks: Any, strides: tuple[int, ...], codec: str) -> np.ndarray:
    """[T, K] at the finest rate, from a list with the ids of each codebook, as SNAC's `encode` gives."""
    parts = [as_ids(ids, f"Codebook {column}") for column, ids in enumerate(codebooks)]
    if any(ids.ndim > 1 for ids in parts):
        raise InspectorError(f"{NAME}: are a batch. Give one generation of it, such as [ids[0] for ids in codes].")
    lengths = [len(ids) for ids in parts]
    if len(parts) != len(strides) or len(set(np.multiply(lengths, strides))) > 1:
        wanted = " : ".join(str(max(strides) // stride) for stride in strides)
        raise InspectorError(
            f"{NAME}: its codebooks have {lengths} ids, but those of {codec} have lengths as {wanted}. Check the codec."
        )
    return on_finest_frames(parts, strides)


def _is_batch(ids: Any, stated: LayoutOptions) -> bool:
    """Two axes are frames and codebooks, unless the layout has offsets, which make each generation a flat list."""
    shape = _shape(ids)
    if len(shape) != 2:
        return len(shape) > 2
    return bool(stated.offsets) and stated.axes != "codebook-major" and shape[1] not in (1, len(stated.offsets or ()))


def _shape(ids: Any) -> tuple[int, ...]:
    """Of nested lists, by their first items, as the others may have other lengths."""
    if isinstance(ids, list | tuple):
        return (len(ids), *(_shape(ids[0]) if ids else ()))
    return tuple(getattr(ids, "shape", ()))
