"""Find the blocks of a Snappy stream. Its writers compress 64 kB at a time, so a block can be decoded alone."""

from typing import Any

import numpy as np
from numba import njit

BLOCK_BYTES = 1 << 16


def block_edges(data: bytes, size: int) -> np.ndarray | None:
    """Where each block starts in `data`, and then its end. None if this writer did not work in such blocks."""
    edges = np.full(-(-size // BLOCK_BYTES) + 1, len(data), np.int64)
    return edges if _walk(np.frombuffer(data, np.uint8), size, edges) else None


@njit(nogil=True, boundscheck=True)
def _walk(data: np.ndarray, size: int, edges: np.ndarray) -> bool:
    at = 1
    while data[at - 1] >= 128:  # the stream begins with its size
        at += 1
    written = 0
    while written < size:
        inside = written % BLOCK_BYTES
        if inside == 0:
            edges[written // BLOCK_BYTES] = at
        tag: Any = np.int64(data[at])
        kind, length = tag & 3, (tag >> 2) + 1
        extra = max(0, length - 60) if kind == 0 else 1 << (kind - 1)  # bytes of the number after the tag
        number: Any = 0
        for place in range(extra):
            number |= np.int64(data[at + 1 + place]) << (8 * place)
        at += 1 + extra
        if kind == 0:  # literal bytes
            length = number + 1 if extra else length
            at += length
            number = 0
        elif kind == 1:  # a short copy. For any copy, `number` is how far it reaches back
            length = (tag >> 2 & 7) + 4
            number |= tag >> 5 << 8
        if number > inside or inside + length > BLOCK_BYTES:
            return False
        written += length
    return True
