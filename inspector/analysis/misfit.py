"""How far each second of a piece of audio is from the same second of its recording.

A misfit is the distance between the two loudness spectrograms, as a share of the recording's loudness.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from inspector.analysis.matching import EDGES, FRAME_RATE, MatchOutcome, Signature, search, telling_bands

WINDOW = 80  # frames; a little under a second, so that one window lies wholly inside a second of damage
MARGIN = 10  # frames on either side of damage that a decoder may smear it over
FEWEST_REST = 60  # frames outside the damage, from which the recording can be recognised
BLUR_BANDS = 5  # a codec smears a pure tone over its neighbours
COLOURING = (0.7, 1.4)  # the factors by which a codec may change one band throughout
NOTICEABLE = 0.28  # a lower misfit is never damage
EDGE_MISFIT = 0.35  # of the frames at which damage begins and ends
STANDS_OUT = 2  # times the piece's own best windows; audio that a codec finds hard misfits throughout
MOST_SPANS = 8


@dataclass(frozen=True)
class MisfitSpan:
    start: float  # seconds into the row
    end: float
    misfit: float  # of its worst window


@dataclass(frozen=True)
class Misfits:
    typical: float  # the median window's
    spans: tuple[MisfitSpan, ...] = ()  # that stand out, in order of time
    rest: MatchOutcome = "different"  # how the audio outside the spans resembles the recording
    rest_score: float = 0.0


def misfits(pieces: Sequence[tuple[float, Signature]], recording: Signature, lags: Collection[int]) -> Misfits | None:
    """Each piece comes with its start in the row. `lags` are frames of the recording at which the row may begin.

    None if no window of the row lies inside the recording.
    """
    aligned = [found for at, piece in pieces if (found := _best_alignment(piece, at, recording, lags))]
    if not aligned:
        return None
    windows = np.concatenate([each.curve for each in aligned])
    typical, best = np.percentile(windows, [50, 10]).tolist()
    spans, ours, theirs = [], [], []
    bands = min(each.ours.shape[1] for each in aligned)
    for each in aligned:
        is_rest = np.ones(len(each.ours), bool)
        for first, stop, misfit in _peaks(each, best):
            start, end = (round(each.start + frame / FRAME_RATE, 2) for frame in (first, stop))
            spans.append(MisfitSpan(start, end, round(misfit, 3)))
            is_rest[max(0, first - MARGIN) : stop + MARGIN] = False
        ours.append(each.ours[is_rest, :bands])
        theirs.append(each.theirs[is_rest, :bands])
    worst = sorted(spans, key=lambda span: -span.misfit)[:MOST_SPANS]
    kept = tuple(span for span in spans if span in worst)
    if not spans or sum(map(len, ours)) < max(FEWEST_REST, len(windows) // 4):
        return Misfits(round(typical, 4), kept)
    rest, score, _ = search(np.concatenate(ours), np.concatenate(theirs))
    return Misfits(round(typical, 4), kept, rest, score)


@dataclass(frozen=True, eq=False)
class _Alignment:
    start: float  # seconds into the row
    ours: np.ndarray  # [T, F]
    theirs: np.ndarray  # [T, F]
    curve: np.ndarray  # [T - WINDOW + 1] the misfit of each window
    frames: np.ndarray  # [T] and of each frame


def _best_alignment(piece: Signature, at: float, recording: Signature, lags: Collection[int]) -> _Alignment | None:
    """A mono row may have been made from one channel, and anti-phase stereo has no mid, so each view is tried."""
    bands = telling_bands(piece, min(piece.sample_rate, recording.sample_rate))
    views = [(0, 0)]
    if recording.is_stereo:
        views += [(0, 1), (0, 2)]
        if piece.is_stereo and piece.views[0].mean(dtype=np.float32) < piece.views[3].mean(dtype=np.float32):
            views.append((1, 1))
    found = []
    for lag in lags:
        place = lag + round(at * FRAME_RATE)
        first = max(EDGES.start, -place)
        stop = min(piece.views.shape[1], recording.views.shape[1] - place) + EDGES.stop
        for our_view, their_view in views if stop - first >= WINDOW else ():
            ours = piece.views[our_view, first:stop, :bands].astype(np.float32)
            theirs = recording.views[their_view, place + first : place + stop, :bands].astype(np.float32)
            found.append(_Alignment(at + first / FRAME_RATE, ours, theirs, *_curves(ours, theirs)))
    return min(found, key=lambda each: float(each.curve.mean()), default=None)


def _curves(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ours, theirs = (scipy.ndimage.uniform_filter1d(each, BLUR_BANDS, axis=1) + 1e-6 for each in (ours, theirs))
    level = theirs.mean(axis=1)
    loud = level >= np.median(level)
    loud &= level >= 0.1 * level.max()  # in a row that is mostly silence, only the sound can give the gain
    # Damage must not set the gain, so that comes from the loud frames whose spectra have the right shape.
    gains = ours.mean(axis=1) / level
    shape = scipy.ndimage.uniform_filter1d(np.abs(ours / gains[:, None] - theirs).mean(axis=1) / level, WINDOW // 4)
    sound = loud & (shape <= np.median(shape[loud]))
    ours = ours / np.median(gains[sound])
    ours = ours * np.median(theirs[sound] / ours[sound], axis=0).clip(*COLOURING)
    distance = np.sqrt(((ours - theirs) ** 2).mean(axis=1))
    window = np.full(WINDOW, 1 / WINDOW)
    # A pause is measured against the sound around it, as a codec's faint noise there is no fault.
    floor = 0.5 * max(float(np.percentile(level, 90)), float(np.median(level[loud])))
    by_window = np.convolve(distance, window, "valid") / np.maximum(np.convolve(level, window, "valid"), floor)
    return by_window, distance / np.maximum(level, floor)


def _peaks(aligned: _Alignment, best: float) -> list[tuple[int, int, float]]:
    """The first frame, the stop and the worst misfit of each stretch that stands out.

    Windows tell whether there is damage, and the frames in those windows tell where it begins and ends.
    """
    stands_out = aligned.curve >= max(NOTICEABLE, STANDS_OUT * best)
    if not stands_out.any():
        return []
    covered = np.convolve(stands_out, np.ones(WINDOW)) > 0  # [T]
    peaks = []
    for first, stop in np.flatnonzero(np.diff(covered, prepend=False, append=False)).reshape(-1, 2).tolist():
        worst = float(aligned.curve[first : stop - WINDOW + 1].max())
        frames = scipy.ndimage.median_filter(aligned.frames[first:stop], 2 * MARGIN + 1)
        inside = first + np.flatnonzero(frames >= min(EDGE_MISFIT, frames.max()))
        peaks.append((int(inside[0]), int(inside[-1]) + 1, worst))
    return peaks
