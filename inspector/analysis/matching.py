"""Whether a piece of audio is part of a recording, whatever a codec, a gain or a resampler did to it.

Both become mel spectrograms on a scale of loudness, on which a gain is a factor and faint noise counts for little.
What is compared is their pattern: what remains without the mean spectrum and the envelope, which any two clips of
one voice or instrument share.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from inspector.analysis.mel import band_edges, filterbank, stft
from inspector.media.audio import Audio
from inspector.media.channels import for_speakers

SAMPLE_RATE, FFT_SIZE, HOP, BANDS = 16_000, 640, 160, 32
FRAME_RATE = SAMPLE_RATE // HOP
BLOCK_FRAMES = 3000
LOUDNESS = 0.15  # the power to which a band's power is raised
TELEPHONE_HERTZ = 4000  # every codec keeps what is below
MOST_DELAY_FRAMES = 30
EDGES = slice(1, -4)  # a codec pads its last frame
FEWEST_FRAMES, BRIEF_SECONDS = 6, 2

CERTAIN, POSSIBLE, FAINT = 0.8, 0.55, 0.3  # correlations; a faint one must also be far beyond chance
BEYOND_CHANCE = 3.5  # standard deviations above the best that a search finds in unrelated audio
# A pattern's share of its spectrogram. Below STEADY it is no more than a codec's errors; below TONE, next to none.
STEADY, TONE = 0.09, 0.04
SAME_SPECTRUM, SIMILAR_SPECTRUM = 0.85, 0.6
SILENT_DB, AUDIBLE_DB = -65, -35
WIDE_DB = -20  # a source is really stereo if its side is at least this loud against its mid
NARROWED_DB = 20  # a row that has lost this much of the side, or of one channel, has collapsed

MatchOutcome = Literal["same", "similar", "different", "featureless"]
ChannelFault = Literal["swapped", "collapsed"]


@dataclass(frozen=True, eq=False)
class Signature:
    views: np.ndarray  # [V, T, BANDS] float16 loudness of mid; then, for stereo, of left, right and side
    sample_rate: int  # of the audio

    @property
    def is_stereo(self) -> bool:
        return len(self.views) > 1


@dataclass(frozen=True)
class Resemblance:
    verdict: MatchOutcome  # "similar" may be a poor codec, or the same word said again
    score: float = 0.0  # a correlation
    start: float = 0.0  # seconds into the recording
    place: int = 0  # the same in frames, and below zero if the piece begins before the recording does
    stereo: bool = False  # both are stereo, and the recording's channels differ enough to tell a fault
    channel_fault: ChannelFault | None = None


def signature(audio: Audio) -> Signature:
    heard = for_speakers(audio).resampled(SAMPLE_RATE)
    frames = math.ceil(heard.num_samples / HOP)
    views = np.empty((1 if heard.channels == 1 else 4, frames, BANDS), np.float16)
    for first in range(0, frames, BLOCK_FRAMES):
        stop = min(first + BLOCK_FRAMES, frames)
        samples = heard.read((first - 1) * HOP + (HOP - FFT_SIZE) // 2, stop * HOP + (HOP + FFT_SIZE) // 2)
        spectra = [stft(channel, FFT_SIZE, HOP) for channel in samples]
        if len(spectra) == 2:
            spectra = [(spectra[0] + spectra[1]) / 2, *spectra, (spectra[0] - spectra[1]) / 2]
        for view, spectrum in zip(views, spectra, strict=True):
            power = np.abs(spectrum) ** 2 @ filterbank(SAMPLE_RATE, FFT_SIZE, BANDS).T / (1.5 * (FFT_SIZE / 4) ** 2)
            view[first:stop] = ((power[:-2] + power[1:-1] + power[2:]) / 3) ** LOUDNESS
    return Signature(views, audio.sample_rate)


def resemblance(piece: Signature, recording: Signature) -> Resemblance:
    """How alike they are, at the place in the recording that fits the piece best."""
    bands = telling_bands(piece, min(piece.sample_rate, recording.sample_rate))
    ours = piece.views[:, EDGES, :bands].astype(np.float32)
    frames = ours.shape[1]
    if frames < FEWEST_FRAMES:
        return Resemblance("featureless")
    after = max(MOST_DELAY_FRAMES, frames - recording.views.shape[1])
    theirs = np.pad(recording.views[:, :, :bands], [(0, 0), (MOST_DELAY_FRAMES, after), (0, 0)])
    view = 1 if piece.is_stereo and _decibels(ours[0]) < _decibels(ours[3]) - 20 else 0  # anti-phase has no mid
    verdict, score, at = search(ours[view], theirs[view if recording.is_stereo else 0])
    if verdict != "same":  # some pipelines keep only one channel
        by_channel = (search(ours[view], channel) for channel in theirs[1:3])
        verdict, score, at = next((found for found in by_channel if found[0] == "same"), (verdict, score, at))
    if verdict != "same" and _decibels(ours) < SILENT_DB:
        verdict = "different" if _is_audible_throughout(recording, frames) else "featureless"
    place = at - MOST_DELAY_FRAMES - EDGES.start
    start = max(0, place) / FRAME_RATE
    if verdict in ("same", "similar") and piece.is_stereo and recording.is_stereo:
        channels = _channels(ours, theirs[:, at : at + frames].astype(np.float32))
        return Resemblance(verdict, score, start, place, *channels)
    return Resemblance(verdict, score, start, place)


def telling_bands(piece: Signature, sample_rate: int) -> int:
    """How many bands to compare: those below 4 kHz, unless most of the sound is above that, as a bird's is."""
    tops = band_edges(SAMPLE_RATE, BANDS)[2:]
    narrow, wide = (int((tops <= min(hertz, sample_rate / 2)).sum()) for hertz in (TELEPHONE_HERTZ, math.inf))
    power = _power(piece.views[0]).sum(axis=0)
    return wide if power[narrow:wide].sum() > power[:narrow].sum() else narrow


def search(piece: np.ndarray, recording: np.ndarray) -> tuple[MatchOutcome, float, int]:
    """Looks for a piece [T, F] in a recording [N, F]. Returns the verdict, the score and the best frame."""
    recording = recording.astype(np.float32)
    frames, pattern = len(piece), _pattern(piece)
    by_level, by_pattern = _best_places(piece, pattern, recording)
    window = recording[by_level : by_level + frames]
    if (score := cosine(pattern, _pattern(window))) >= CERTAIN:
        return "same", score, by_level
    share = float(np.linalg.norm(pattern) / (np.linalg.norm(piece) + 1e-12))
    by_chance = math.sqrt(2 * math.log(len(recording) - frames + 1))
    for at in (by_pattern, by_level):
        other = _pattern(recording[at : at + frames])
        faint = cosine(pattern, other)
        if faint >= FAINT and _deviations(pattern, other) >= by_chance + BEYOND_CHANCE:
            # Noise has so little pattern that a codec's errors are much of it. Another bar of a song has more.
            return "same" if share * math.sqrt(max(0, 1 - faint**2)) <= STEADY else "similar", faint, at
    if share < STEADY:
        spectrum = cosine(piece - piece.mean(), window - window.mean())
        if spectrum >= SAME_SPECTRUM and share < TONE:
            return "same", spectrum, by_level
        if spectrum >= (SAME_SPECTRUM if frames > BRIEF_SECONDS * FRAME_RATE else SIMILAR_SPECTRUM):
            return "featureless", score, by_level
    return "similar" if score >= POSSIBLE else "different", score, by_level


def _best_places(piece: np.ndarray, pattern: np.ndarray, recording: np.ndarray) -> list[int]:
    """Where the piece has its highest cosine with the recording, and where its pattern has with the recording's."""
    frames, size = len(piece), scipy.fft.next_fast_len(len(recording), real=True)
    spectrum = scipy.fft.rfft(recording, size, axis=0)

    def sums(values: np.ndarray) -> np.ndarray:
        totals = np.cumsum(np.pad(values, [(1, 0), (0, 0)]), axis=0, dtype=np.float64)
        return totals[frames:] - totals[:-frames]

    def best(wanted: np.ndarray, energy: np.ndarray) -> int:
        products = scipy.fft.irfft((spectrum * scipy.fft.rfft(wanted, size, axis=0).conj()).sum(axis=1), size)
        return int((products[: len(energy)] / np.sqrt(np.abs(energy) + 1e-6 * energy.max() + 1e-12)).argmax())

    level = recording - recording.mean(axis=1, keepdims=True)
    whole, centred = (sums((each**2).sum(axis=1, keepdims=True))[:, 0] for each in (recording, level))
    return [best(piece, whole), best(pattern, centred - (sums(level) ** 2).sum(axis=1) / frames)]


def _pattern(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(axis=0)
    return values - values.mean(axis=1, keepdims=True)


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12))


def _deviations(a: np.ndarray, b: np.ndarray) -> float:
    """Fisher's z of their correlation. Neighbouring values are alike, so Bartlett's formula counts the free ones."""
    ours, theirs = (np.abs(scipy.fft.fft2(each)).astype(np.float64) ** 2 for each in (a, b))
    return math.atanh(min(cosine(a, b), 0.999)) * math.sqrt(ours.sum() * theirs.sum() / (ours * theirs).sum())


def _power(loudness: np.ndarray) -> np.ndarray:
    return loudness.astype(np.float64) ** (1 / LOUDNESS)


def _decibels(loudness: np.ndarray) -> float:
    """The level of the loudest band in its loudest frame."""
    return 10 / LOUDNESS * math.log10(float(loudness.max()) + 1e-6)


def _is_audible_throughout(recording: Signature, frames: int) -> bool:
    """Whether the recording has no pause from which a silent piece of so many frames could come."""
    audible = np.flatnonzero(recording.views.max(axis=(0, 2)) > 10 ** (AUDIBLE_DB * LOUDNESS / 10))
    return bool(len(audible) and np.diff([0, *audible, recording.views.shape[1]]).max() < frames / 2)


def _channels(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, ChannelFault | None]:
    """Compares two aligned stereo signatures. Returns whether a fault could show, and the fault if there is one."""
    mid, left, right, side = 10 * np.log10(_power(theirs).sum(axis=(1, 2)) + 1e-20)
    our_mid, our_left, our_right, our_side = 10 * np.log10(_power(ours).sum(axis=(1, 2)) + 1e-20)
    if side - mid < WIDE_DB:
        return False, None
    narrowed = (side - mid) - (our_side - our_mid) > NARROWED_DB
    if narrowed or abs(our_left - our_right) - abs(left - right) > NARROWED_DB:
        return True, "collapsed"
    return True, "swapped" if cosine(ours[1] - ours[2], theirs[1] - theirs[2]) < -FAINT else None
