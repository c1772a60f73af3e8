"""The checks that decode: `mismatch`, `channels` and `source-missing`. `corrupt` has a module of its own."""

from collections import Counter

import numpy as np

from inspector.audit.findings import EXAMPLES, NEARLY_ALL, AuditNotes, Example, Finding, Kind, spans, spread
from inspector.audit.pairing.audio_match import (
    FEWEST_CODEC_FRAMES,
    FEWEST_TO_GENERALISE,
    SourceMatch,
    SourceMatcher,
    Verdict,
)
from inspector.audit.pairing.shifts import Stretch, records_of
from inspector.text import counted

LISTENING_CHECKS: tuple[Kind, ...] = ("mismatch", "corrupt", "channels", "source-missing")
TRIES = 32  # rows tried in each part of the store, to find one that names a source

MatchesByRow = dict[int, SourceMatch]


def choose_rows(matcher: SourceMatcher, usable: np.ndarray, pairing: list[Stretch], count: int | None) -> np.ndarray:
    """`count` evenly spread rows. One that names no source is replaced by a nearby one that does."""
    records = records_of(pairing, usable)
    usable, records = usable[records >= 0], records[records >= 0]
    if count is None or count >= len(usable):
        return usable
    starts = spread(len(usable), count).tolist()
    stops = [*starts[1:], starts[-2] if count > 1 else len(usable)]  # from the last row, the search goes backwards
    chosen = []
    for start, stop in zip(starts, stops, strict=True):
        part = range(start, stop, 1 if start < stop else -1)
        tries = part[:: max(1, len(part) // TRIES)]
        chosen.append(next((at for at in tries if not matcher.lacks_source(int(records[at]))), start))
    return usable[np.unique(chosen)]


def note_matches(
    notes: AuditNotes, matcher: SourceMatcher, matches: MatchesByRow, whole: Stretch, lengths_agree: bool
) -> int:
    """`matches` have been through `SourceMatcher.judge`. Returns how many rows were compared with their sources."""
    wrong = _having(matches, "similar", "different", "undecodable")
    judged = _having(matches, "same", "similar", "different", "undecodable")
    if judged:
        notes.ran("mismatch")
    if _having(matches, "same", "similar", "different", "featureless"):
        notes.ran("source-missing")
    if len(judged) >= FEWEST_TO_GENERALISE and len(wrong) >= NEARLY_ALL * len(judged):
        _note_all_wrong(notes, wrong, len(judged), whole, lengths_agree)
    else:
        _note_wrong(notes, matcher, wrong, list(judged))
    if unsure := {row: match for row, match in matches.items() if match.unsure}:
        message = (
            f"{counted(len(unsure), 'row')} of the right length, but unlike the source. With under "
            f"{FEWEST_CODEC_FRAMES} frames, such rows are too short to be sure: a codec can garble them."
        )
        _add(notes, "mismatch", unsure, message).severity = "warning"
    _note_channels(notes, {row: it for row, it in judged.items() if it.stereo})
    if missing := _having(matches, "source-missing"):
        message = f"The source of {counted(len(missing), 'row')} cannot be read. {_first_why(missing)}"
        if len(missing) > len(judged):
            message += " If the data has moved, see --rewrite."
        notes.add("source-missing", np.array(list(missing)), message).examples = []
    _note_unheard(notes, matches, bool(judged))
    return len(judged) + len(unsure)


def _having(matches: MatchesByRow, *verdicts: Verdict) -> MatchesByRow:
    return {row: match for row, match in matches.items() if match.verdict in verdicts}


def _first_why(matches: MatchesByRow) -> str:
    return next(iter(matches.values())).why


def _add(notes: AuditNotes, kind: Kind, matches: MatchesByRow, message: str) -> Finding:
    worst = sorted(matches, key=lambda row: matches[row].score)
    finding = notes.add(kind, np.array(worst), message)
    finding.examples = [Example(row=row, at=matches[row].at) for row in worst[:EXAMPLES]]
    return finding


def _note_all_wrong(notes: AuditNotes, wrong: MatchesByRow, judged: int, whole: Stretch, lengths_agree: bool) -> None:
    pairing = "the metadata is from another run or split, or in another order"
    decoding = "the codec or its checkpoint is the wrong one, or the column order or layout is"
    if undecodable := _having(wrong, "undecodable"):
        causes = f"Probably {decoding}. {_first_why(undecodable)}"
    elif lengths_agree:
        causes = f"The lengths agree with the durations, so probably {decoding}. Otherwise {pairing}."
    else:
        causes = f"Either {pairing}; or {decoding}."
    message = f"Nearly every row fails: {len(wrong):,} of the {judged:,} heard are not their sources. {causes}"
    _add(notes, "mismatch", wrong, message).rows = [(whole.first, whole.last)]


def _note_wrong(notes: AuditNotes, matcher: SourceMatcher, wrong: MatchesByRow, judged: list[int]) -> None:
    if undecodable := _having(wrong, "undecodable"):
        message = f"{counted(len(undecodable), 'row')} that the codec cannot decode. {_first_why(undecodable)}"
        _add(notes, "mismatch", undecodable, message)
    if others := _having(wrong, "different", "similar"):
        found = ((row, record) for (row, record), it in matcher.matches.items() if it.verdict == "same")
        twin = next((f" Row {row:,} is the source of record {record:,}." for row, record in found if row in others), "")
        cause = "Rows were probably written in the order in which workers finished, or sources have been replaced"
        if len(others) >= FEWEST_TO_GENERALISE and len(spans(np.searchsorted(judged, list(others)))) == 1:
            cause = "They follow each other, so they may be shifted by more than the --neighbours that were tried"
        count = f"{counted(len(others), 'row')}, of {len(judged):,} heard,"
        message = f"{count} with other audio than the source.{twin} {cause}."
        _add(notes, "mismatch", others, message)


def _note_channels(notes: AuditNotes, stereo: MatchesByRow) -> None:
    if not stereo:
        reason = "No row that was heard is stereo both in its source and as the codec decodes it."
        return notes.skip("channels", reason=reason)
    notes.ran("channels")
    faults = {
        "swapped": "left and right swapped. Check the order of the channels, and of their codebooks",
        "collapsed": "one signal where the source has two. It was probably mixed down before it was encoded",
    }
    for fault, meaning in faults.items():
        if rows := {row: match for row, match in stereo.items() if match.channel_fault == fault}:
            _add(notes, "channels", rows, f"{counted(len(rows), 'row')}, of {len(stereo):,} in stereo, with {meaning}.")


def _note_unheard(notes: AuditNotes, matches: MatchesByRow, partly: bool) -> None:
    whys = Counter(match.why for match in _having(matches, "no-source").values())
    if whys:
        causes = ", or ".join(why for why, _ in whys.most_common(EXAMPLES))
        reason = f"{counted(whys.total(), 'row')} with nothing to compare with: the record {causes}."
        notes.skip("mismatch", "source-missing", reason=reason, partly=len(matches) > whys.total())
    if count := len(_having(matches, "source-missing")):
        notes.skip("mismatch", reason=f"{counted(count, 'row')} whose source cannot be read.", partly=partly)
    if count := sum(not match.unsure for match in _having(matches, "featureless").values()):
        reason = f"{counted(count, 'row')} too short, quiet or steady to be recognised."
        notes.skip("mismatch", reason=reason, partly=partly)
