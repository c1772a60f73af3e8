"""The check `corrupt`: damage inside a row that is otherwise its source."""

from dataclasses import dataclass

import numpy as np

from inspector.analysis.misfit import MisfitSpan
from inspector.audit.findings import AuditNotes, Example, describe_damage
from inspector.audit.pairing.audio_check import MatchesByRow
from inspector.audit.pairing.audio_match import FEWEST_TO_GENERALISE, MatchBaseline, SourceMatch
from inspector.audit.pairing.codebook_check import CodebookBaseline, FitsByRow
from inspector.audit.pairing.reencode import CodebookFit
from inspector.text import counted

TIMES_USUAL = 3.5  # a damaged second misfits at least so many times as much as the store's usual second
MOST_PLACES = 1000  # that a finding lists, for the timeline to mark


@dataclass(frozen=True)
class Damage:
    start: float  # seconds
    end: float
    codebooks: list[int]  # empty if it is not known which


class DamageCheck:
    def __init__(self, matches: MatchesByRow, baseline: MatchBaseline, fits: FitsByRow) -> None:
        """`matches` have been judged. `fits` are those of the rows that were encoded again."""
        self._matches, self._baseline, self._fits = matches, baseline, fits
        typical = [it.misfits.typical for it in matches.values() if it.misfits and self._is_source_by_ear(it)]
        self._bar = TIMES_USUAL * float(np.median(typical)) if len(typical) >= FEWEST_TO_GENERALISE else 0.0
        # If most rows are other audio, their agreement would hide what is usual for a right one.
        right = {row: each for row, each in fits.items() if not matches[row].is_doubted}
        self._codebooks = CodebookBaseline(right or fits) if fits else None
        self._judged: set[int] = set()  # rows with evidence enough to judge every codebook
        self.damaged = {row: found for row in matches if (found := self._damage_in(row))}

    def _is_source_by_ear(self, match: SourceMatch) -> bool:
        """Whether it is its source, at least outside the spans that stand out."""
        if match.verdict == "same":
            return True
        found = match.misfits
        return found is not None and self._baseline.accepts(SourceMatch(found.rest, found.rest_score))

    def _damage_in(self, row: int) -> list[Damage]:
        match, fits = self._matches[row], self._fits.get(row, [])
        is_source, codebooks = self._is_source_by_ear(match), list[int]()
        if fits and self._codebooks:
            is_source = is_source or self._codebooks.proves_source(fits)
            codebooks, is_judged = self._codebooks.judge(fits)
            if is_judged:
                self._judged.add(row)
        if not is_source:
            return []
        if codebooks:
            start, end = min(fits[at].start for at in codebooks), max(fits[at].end for at in codebooks)
            return [Damage(round(start, 2), round(end, 2), codebooks)]
        if match.misfits is None or (fits and all(fit.start == fit.end for fit in fits)):
            return []  # if the source gives the very same ids again, any misfit is the codec's own
        return [
            Damage(it.start, it.end, _codebooks_in(it, fits)) for it in match.misfits.spans if it.misfit >= self._bar
        ]

    def note(self, notes: AuditNotes, semantic_columns: int) -> None:
        heard = [it for it in self._matches.values() if it.misfits]
        if heard or self._judged:
            notes.ran("corrupt")
        elif any(it.fits or it.is_doubted or it.verdict == "featureless" for it in self._matches.values()):
            notes.skip("corrupt", reason="No row that was heard is a second long, so none can be judged in parts.")
        if in_parts := sum(it.in_excerpts for it in heard):
            reason = f"{counted(in_parts, 'long row')} heard only in excerpts. --listen all hears every second."
            notes.skip("corrupt", reason=reason, partly=True)
        if unjudged := len(self._fits.keys() - self._judged - self.damaged.keys()):
            reason = (
                f"{counted(unjudged, 're-encoded row')} with too few equal ids to judge every codebook: too short, "
                "other audio, or made with another gain, resampler or start."
            )
            notes.skip("corrupt", reason=reason, partly=bool(heard or self._judged))
        if self.damaged:
            self._note_damaged(notes, semantic_columns)

    def _note_damaged(self, notes: AuditNotes, semantic_columns: int) -> None:
        places = [
            Example(row=row, at=it.start, until=it.end, columns=[semantic_columns + at for at in it.codebooks] or None)
            for row, found in self.damaged.items()
            for it in found
        ]
        first = places[0]
        advice = "" if self._fits else " --reencode tells which codebooks."
        message = (
            f"{counted(len(self.damaged), 'row')} with damage inside, though otherwise the source. Row {first.row:,} "
            f"has {describe_damage(first, semantic_columns)}. Ids were probably overwritten, or codebooks were "
            f"written in another order.{advice}"
        )
        finding = notes.add("corrupt", np.array(list(self.damaged)), message)
        finding.examples = places[:MOST_PLACES]
        finding.columns = sorted({column for place in places for column in place.columns or ()}) or None


def _codebooks_in(span: MisfitSpan, fits: list[CodebookFit]) -> list[int]:
    """The codebooks that disagree with a fresh encoding through most of the span."""
    overlaps = (min(fit.end, span.end) - max(fit.start, span.start) for fit in fits)
    return [codebook for codebook, overlap in enumerate(overlaps) if overlap > (span.end - span.start) / 2]
