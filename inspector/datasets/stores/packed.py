"""Many rows in one array, so that a pass over a store spends no Python time on each."""

from dataclasses import dataclass

import numpy as np

FLAT, IRREGULAR = 0, -1
BLOCK_BYTES = (1 << 20, 8 << 20)  # read at a time: few enough to stay in a core's cache; or many, from a server


@dataclass(frozen=True, eq=False)
class Packed:
    """Consecutive rows as they are stored. Row i is `values[starts[i]:][: sizes[i]]`."""

    values: np.ndarray  # flat
    starts: np.ndarray  # [n]
    sizes: np.ndarray  # [n]
    lines: np.ndarray  # [n] the length of the row's first axis; or FLAT; or IRREGULAR if it must be read on its own

    def __len__(self) -> int:
        return len(self.starts)

    @classmethod
    def irregular(cls, count: int) -> "Packed":
        zeros = np.zeros(count, np.int64)
        return cls(zeros[:0], zeros, zeros, np.full(count, IRREGULAR))
