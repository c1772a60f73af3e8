"""Shared by the codecs whose codebooks have several rates."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from fractions import Fraction

import numpy as np

from inspector.models.base import Decoder
from inspector.models.windows import Piece


class StridedDecoder(Decoder, ABC):
    """It is told where each window begins, as that may be inside a slow codebook's id."""

    strides: tuple[int, ...] | None  # frames that an id of each codebook lasts; None if one in all

    @abstractmethod
    def decode_from(self, values: np.ndarray, first: int) -> np.ndarray:
        """As `decode`, for a window that begins at this frame."""


def keeping_padding(piece: Piece, block: Fraction) -> Piece:
    """A clip's last piece keeps its frames up to a multiple of `block` seconds. The codec decodes only whole blocks."""
    return replace(piece, keep=(piece.keep[0], math.ceil(piece.keep[1] / block) * block))
