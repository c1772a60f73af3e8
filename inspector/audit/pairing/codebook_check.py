"""Judge each codebook of a row by how well it agrees with a fresh encoding, against what is usual for the store."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple

import numpy as np
import scipy

from inspector.audit.journal import LineJournal
from inspector.audit.pairing.audio_match import SourceMatch
from inspector.audit.pairing.reencode import CodebookFit, codebook_fits
from inspector.datasets.dataset import Dataset
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.clip import Clip
from inspector.media.spans import open_span
from inspector.tracks import Extraction

BATCH = 8  # rows that are encoded together
ELSEWHERE_SECONDS = 0.3  # a row that was heard to begin nearer than this to its offset is only delayed
COLLAPSE = 0.2  # a damaged codebook has less than this share of the agreement that is expected of it
MARGIN, BY_CHANCE = 0.6, 1e-4  # and even at this share of it, so few equal ids would be this unlikely
INTACT = 0.8  # of its usual agreement: such a codebook was made from this source

FitsByRow = dict[int, list[CodebookFit]]


class Reencoder:
    def __init__(
        self,
        dataset: Dataset,
        encode: Callable[[Sequence[Clip]], list[Extraction]],
        journal: LineJournal,
        count: int | None,
    ) -> None:
        """`count` rows are to be encoded again, or all that are heard if it is None."""
        self.count = count
        self._dataset, self._encode, self._journal = dataset, encode, journal
        self._fits = {(row, record): [CodebookFit(*it) for it in fits] for row, record, fits in journal.restore()}
        self.failures: list[str] = []  # for each row that could not be compared, why

    def run(self, heard: Sequence[tuple[int, int, SourceMatch]], job: Job) -> FitsByRow:
        """Takes each row with its record, and with what listening found."""
        wanted = [each for each in heard if each[:2] not in self._fits]
        for start in range(0, len(wanted), BATCH):
            job.step("Encoding the sources again", start / len(wanted))
            self._compare(wanted[start : start + BATCH], job)
        return {row: self._fits[row, record] for row, record, _ in heard if (row, record) in self._fits}

    def _compare(self, batch: Sequence[tuple[int, int, SourceMatch]], job: Job) -> None:
        try:
            encodings = self._encode([self._source(*each, job) for each in batch])
            fits = [codebook_fits(self._dataset[each[0]], it) for each, it in zip(batch, encodings, strict=True)]
        except InspectorError as error:
            if len(batch) == 1:
                return self.failures.append(str(error))
            for each in batch:  # to find the one at fault
                self._compare([each], job)
            return
        for (row, record, _), found in zip(batch, fits, strict=True):
            self._fits[row, record] = found
            self._journal.keep([row, record, [astuple(each) for each in found]])

    def _source(self, row: int, record: int, match: SourceMatch, job: Job) -> Clip:
        assert self._dataset.metadata is not None
        source = self._dataset.field_names.source(self._dataset.metadata[record])
        is_elsewhere = match.verdict == "same" and abs(match.start - source.offset) > ELSEWHERE_SECONDS
        start = match.start if is_elsewhere else source.offset
        seconds = min(source.duration, self._dataset[row].duration)
        return open_span(source.location, start, seconds, job, source.channels)


class CodebookBaseline:
    """A store's usual agreement in each codebook. Another resampler or device lowers it, in deep codebooks most."""

    def __init__(self, fits: Mapping[int, list[CodebookFit]]) -> None:
        shares = np.full((len(fits), max(map(len, fits.values()))), np.nan)
        for line, row in zip(shares, fits.values(), strict=True):
            line[: len(row)] = [each.share for each in row]
        usual = np.nanmedian(shares, axis=0)
        # A codebook that is damaged in most rows would set its own bar. The deeper ones show what it could reach.
        deeper = np.maximum.accumulate(usual[::-1])[::-1]
        self.usual = np.where(usual < 0.1 * deeper, deeper, usual)

    def judge(self, fits: list[CodebookFit]) -> tuple[list[int], bool]:
        """The damaged codebooks, and whether there was evidence enough to judge every codebook.

        A row that went through another resampler loses agreement little by little, from one codebook to the next.
        Damage is a sudden fall. So each codebook is held to the standing of the last sound one before it.
        """
        standings = self._standings(fits)
        standing, damaged, is_judged = float(standings.max()), [], True
        for codebook, fit in enumerate(fits):
            expected = standing * self.usual[codebook]
            is_judged &= _is_beyond_chance(0, fit.trials, expected)
            if fit.share < COLLAPSE * expected and _is_beyond_chance(fit.share, fit.trials, expected):
                damaged.append(codebook)
            elif fit.share >= COLLAPSE * expected:
                standing = float(standings[codebook])
        return damaged, is_judged

    def proves_source(self, fits: list[CodebookFit]) -> bool:
        """Whether some codebook agrees too well for the row to be other audio."""
        intact = self._standings(fits) >= INTACT
        return any(is_intact and fit.share * fit.trials >= 10 for is_intact, fit in zip(intact, fits, strict=True))

    def _standings(self, fits: list[CodebookFit]) -> np.ndarray:
        """[K] each codebook's agreement, as a share of its usual one."""
        return np.minimum([each.share for each in fits] / np.maximum(self.usual[: len(fits)], 0.01), 1)


def _is_beyond_chance(share: float, trials: int, expected: float) -> bool:
    return bool(scipy.special.bdtr(round(share * trials), trials, MARGIN * expected) < BY_CHANCE)
