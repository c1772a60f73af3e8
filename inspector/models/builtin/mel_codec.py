"""A small codec with no neural network, so that the app works with no download.

Every 40 ms, four 64-band log-mel frames go through a 2-D DCT. The coefficients that vary most share 132 bits,
ordered coarse to fine and cut into 12 codes of 11 bits. Griffin-Lim makes up a phase to decode.

The bitstream is a stored format: a change to the analysis or to `mel_codec.json` needs a new version.
"""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import scipy.fft
from scipy.special import ndtr, ndtri

from inspector.analysis.mel import filterbank, hann, stft
from inspector.models.base import AudioExtractor, Decoder, DecoderOutput
from inspector.models.windows import AudioInput, Piece, Windows, padded
from inspector.tracks import Embeddings, Regular, Tokens, Track

SAMPLE_RATE = 24_000
FFT_SIZE = 960
MEL_HOP = 240
BANDS = 64
SUBFRAMES = 4
HOP = MEL_HOP * SUBFRAMES
EDGE = (FFT_SIZE - MEL_HOP) // 2  # samples that a window reaches beyond its own hop

CODEBOOKS = 12
CODE_BITS = 11
ITERATIONS = 32

FLOOR = 1e-3  # of a band's magnitude; about -105 dBFS
DYNAMIC_RANGE = 1e-3  # bands more than 60 dB below their frame's peak are not worth bits
SPREAD = np.sqrt(3)  # equal steps under a Gaussian this much wider give the least squared error

TABLE_FILE = Path(__file__).with_suffix(".json")


@dataclass(frozen=True, eq=False)
class Table:
    """Made by `python -m scripts.fit_mel_codec`."""

    mean: np.ndarray  # [256] of every coefficient
    coded: np.ndarray  # [D] the coefficients that get bits
    deviation: np.ndarray  # [D]
    owners: np.ndarray  # [132] which of the D each bit halves the range of


@functools.cache
def table() -> Table:
    return Table(**{key: np.array(value) for key, value in json.loads(TABLE_FILE.read_text(encoding="utf-8")).items()})


class MelCodec(AudioExtractor, Decoder):
    uses_torch = False
    input = AudioInput(SAMPLE_RATE)
    windows = Windows(750 * HOP, context=HOP, exact=True)

    fixed_output = DecoderOutput(SAMPLE_RATE, 1, Fraction(HOP))
    codebooks = CODEBOOKS
    codebook_size = 2**CODE_BITS
    takes_any_kind = True
    accepts_fewer_codebooks = True
    context_frames = 12

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        return [self._encode(piece.data[0]) for piece in pieces]

    def _encode(self, samples: np.ndarray) -> dict[str, Track]:
        stats = table()
        latents = (analyse(samples) - stats.mean)[:, stats.coded] / stats.deviation  # [T, D]
        time = Regular(Fraction(SAMPLE_RATE, HOP))
        return {
            "tokens": Tokens(quantise(latents), time, (2**CODE_BITS,) * CODEBOOKS),
            "embeddings": Embeddings(latents.astype(np.float32), time),
        }

    def decode(self, values: np.ndarray) -> np.ndarray:
        stats = table()
        coefficients = np.tile(stats.mean, (len(values), 1))
        latents = dequantise(values) if values.dtype.kind == "i" else values
        coefficients[:, stats.coded] += latents * stats.deviation
        return griffin_lim(magnitudes(coefficients))[None]


def analyse(samples: np.ndarray) -> np.ndarray:
    """Audio [N] to DCT coefficients [ceil(N / HOP), 256]."""
    spectrum = stft(np.pad(padded(samples, multiple_of=HOP), EDGE).astype(np.float64), FFT_SIZE, MEL_HOP)
    mel = np.sqrt(np.abs(spectrum) ** 2 @ filterbank(SAMPLE_RATE, FFT_SIZE, BANDS).T)
    mel = mel.reshape(-1, SUBFRAMES, BANDS)
    log_mel = np.log(mel + DYNAMIC_RANGE * mel.max(axis=(1, 2), keepdims=True) + FLOOR)
    return scipy.fft.dctn(log_mel, axes=(1, 2), norm="ortho").reshape(len(mel), -1)


def quantise(latents: np.ndarray) -> np.ndarray:
    """[T, D] to ids [T, 12]. Each bit says which half of its coefficient's remaining range it lies in."""
    position = ndtr(latents / SPREAD).clip(0, 1 - 1e-9)
    bits = np.empty((len(latents), CODEBOOKS * CODE_BITS), np.int32)
    for index, owner in enumerate(table().owners):
        bits[:, index], position[:, owner] = np.divmod(position[:, owner] * 2, 1)
    return bits.reshape(-1, CODEBOOKS, CODE_BITS) @ (1 << np.arange(CODE_BITS, dtype=np.int32)[::-1])


def dequantise(ids: np.ndarray) -> np.ndarray:
    """Ids [T, K] to [T, D]. With fewer codebooks the ranges are just wider."""
    bits = (ids[..., None] >> np.arange(CODE_BITS)[::-1] & 1).reshape(len(ids), -1)
    low, width = np.zeros((len(ids), len(table().coded))), np.ones(len(table().coded))
    for bit, owner in zip(bits.T, table().owners, strict=False):
        width[owner] /= 2
        low[:, owner] += bit * width[owner]
    a, b = ndtri(low) * SPREAD, ndtri(low + width) * SPREAD
    mass = np.where(a > 0, ndtr(-a) - ndtr(-b), ndtr(b) - ndtr(a))  # from the nearer tail, for precision
    return (np.exp(-(a**2) / 2) - np.exp(-(b**2) / 2)) / np.sqrt(2 * np.pi) / mass  # the range's centroid


def magnitudes(coefficients: np.ndarray) -> np.ndarray:
    """DCT coefficients [T, 256] to an STFT magnitude [4 T, bins]."""
    log_mel = scipy.fft.idctn(coefficients.reshape(-1, SUBFRAMES, BANDS), axes=(1, 2), norm="ortho")
    power = np.maximum(np.exp(log_mel.reshape(-1, BANDS)) - FLOOR, 0) ** 2
    bank = filterbank(SAMPLE_RATE, FFT_SIZE, BANDS)
    return np.sqrt(power / bank.sum(axis=1) @ bank).astype(np.float32)


def griffin_lim(magnitude: np.ndarray) -> np.ndarray:
    """Starts from zero phase and not a random one, so that a window decodes as the whole track does."""
    spectrum = magnitude * (-1) ** np.arange(magnitude.shape[1], dtype=np.float32)  # zero at the centre
    for _ in range(ITERATIONS):
        spectrum = stft(_overlap_add(spectrum), FFT_SIZE, MEL_HOP)
        spectrum *= magnitude / np.maximum(np.abs(spectrum), 1e-12)
    return _overlap_add(spectrum)[EDGE:-EDGE]


def _overlap_add(spectrum: np.ndarray) -> np.ndarray:
    overlap = FFT_SIZE // MEL_HOP
    window = hann(FFT_SIZE) * np.float32(8 / 3 / overlap)  # so that its overlapping squares sum to one
    frames = (scipy.fft.irfft(spectrum, FFT_SIZE) * window).reshape(-1, overlap, MEL_HOP)
    hops = np.zeros((len(frames) + overlap - 1, MEL_HOP), np.float32)
    for shift in range(overlap):
        hops[shift : shift + len(frames)] += frames[:, shift]
    return hops.ravel()
