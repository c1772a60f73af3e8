"""The 128-band log-mel of Whisper-large, which the speech tokenizers share."""

import numpy as np
from scipy.sparse import csr_array

from inspector.analysis.mel import band_edges, filterbank, stft

SAMPLE_RATE = 16_000
FFT_SIZE = 400
HOP = 160
BANDS = 128
EDGE = FFT_SIZE // 2  # samples that the first and last windows reach beyond the signal
RANGE = 8  # decades under the loudest value

_EDGES = band_edges(SAMPLE_RATE, BANDS)
# Of unit area. Sparse, as a dense product wakes BLAS threads that then compete with torch's.
_FILTERS = csr_array(filterbank(SAMPLE_RATE, FFT_SIZE, BANDS).T * 2 / (_EDGES[2:] - _EDGES[:-2]))
FREQUENCIES = tuple(_EDGES[1:-1].tolist())


def log_mel(samples: np.ndarray) -> np.ndarray:
    """[N + 2 * EDGE] to log10 power [N // HOP, BANDS]."""
    power = np.abs(stft(samples.astype(np.float64), FFT_SIZE, HOP)[:-1]) ** 2
    return np.log10(np.maximum(power @ _FILTERS, 1e-10))


def normalised(mel: np.ndarray, loudest: float) -> np.ndarray:
    return ((np.maximum(mel, loudest - RANGE) + 4) / 4).astype(np.float32)
