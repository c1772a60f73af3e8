"""The checks that decode: `mismatch`, `channels` and `source-missing`."""

from collections import Counter

import numpy as np

from inspector.audit.findings import EXAMPLES, NEARLY_ALL, AuditNotes, Example, Finding, Severity, spans, spread
from inspector.audit.pairing.audio_match import (
    FEWEST_TO_GENERALISE,
    NO_SOURCE,
    SOURCE_MISSING,
    UNDECODABLE,
    MatchBaseline,
    SourceMatch,
    SourceMatcher,
)
from inspector.audit.pairing.shifts import Stretch, records_of
from inspector.text import counted

LISTENING_CHECKS = ("mismatch", "channels", "source-missing")
JUDGED = ("same", "similar", "different", UNDECODABLE)
TRIES = 32  # for a row with a source, in each part of the store

AudioCheck = dict[int, SourceMatch]  # by row


def choose_rows(listener: SourceMatcher, usable: np.ndarray, pairing: list[Stretch], count: int | None) -> np.ndarray:
    """A spread of rows, each moved on to one that names a source if it does not."""
    records = records_of(pairing, usable)
    usable, records = usable[records >= 0], records[records >= 0]
    if count is None or count >= len(usable):
        return usable
    starts = spread(len(usable), count).tolist()
    chosen = []
    for start, stop in zip(starts, [*starts[1:], starts[-2] if count > 1 else len(usable)], strict=True):
        part = range(start, stop, 1 if start < stop else -1)
        tries = part[:: max(1, len(part) // TRIES)]
        chosen.append(next((at for at in tries if not listener.lacks_source(int(records[at]))), start))
    return usable[np.unique(chosen)]


def matching(heard: AudioCheck) -> AudioCheck:
    """The rows that are their sources."""
    judged = _having(heard, *JUDGED)
    fitting = [hearing for hearing in judged.values() if hearing.fits]
    usual = MatchBaseline.of(fitting if 2 * len(fitting) >= len(judged) else [])  # or they may all be look-alikes
    return {row: hearing for row, hearing in judged.items() if usual.accepts(hearing)}


def note_hearings(
    notes: AuditNotes, listener: SourceMatcher, heard: AudioCheck, whole: Stretch, lengths_agree: bool
) -> int:
    """Returns how many rows were compared with their sources."""
    judged = _having(heard, *JUDGED)
    if judged:
        notes.ran("mismatch")
    if _having(heard, "same", "similar", "different", "featureless"):
        notes.ran("source-missing")
    right = matching(heard)
    wrong = {row: hearing for row, hearing in judged.items() if row not in right}
    if len(judged) >= FEWEST_TO_GENERALISE and len(wrong) >= NEARLY_ALL * len(judged):
        _note_all_wrong(notes, wrong, len(judged), whole, lengths_agree)
    else:
        _note_wrong(notes, listener, wrong, list(judged))
    _note_channels(notes, {row: it for row, it in judged.items() if it.stereo and row not in wrong})
    if missing := _having(heard, SOURCE_MISSING):
        advice = " If the data has moved, see --rewrite." * (len(missing) > len(judged))
        message = f"The source of {counted(len(missing), 'row')} cannot be read. {_first_why(missing)}{advice}"
        notes.add("source-missing", np.array(list(missing)), message).examples = []
    _note_unheard(notes, heard, bool(judged))
    return len(judged)


def _having(heard: AudioCheck, *verdicts: str) -> AudioCheck:
    return {row: hearing for row, hearing in heard.items() if hearing.verdict in verdicts}


def _first_why(heard: AudioCheck) -> str:
    return next(iter(heard.values())).why


def _add(notes: AuditNotes, kind: str, heard: AudioCheck, message: str, severity: Severity = "error") -> Finding:
    worst = sorted(heard, key=lambda row: heard[row].score)
    finding = notes.add(kind, np.array(worst), message, severity)
    finding.examples = [Example(row=row, at=heard[row].at) for row in worst[:EXAMPLES]]
    return finding


def _note_all_wrong(notes: AuditNotes, wrong: AudioCheck, judged: int, whole: Stretch, lengths_agree: bool) -> None:
    pairing = "the metadata is from another run or split, or in another order"
    decoding = "the codec or its checkpoint is the wrong one, or the column order or layout is"
    if undecodable := _having(wrong, UNDECODABLE):
        causes = f"Probably {decoding}. {_first_why(undecodable)}"
    elif lengths_agree:
        causes = f"The lengths agree with the durations, so probably {decoding}. Otherwise {pairing}."
    else:
        causes = f"Either {pairing}; or {decoding}."
    message = f"Nearly every row fails: {len(wrong):,} of the {judged:,} heard are not their sources. {causes}"
    _add(notes, "mismatch", wrong, message).rows = [(whole.first, whole.last)]


def _note_wrong(notes: AuditNotes, listener: SourceMatcher, wrong: AudioCheck, judged: list[int]) -> None:
    if undecodable := _having(wrong, UNDECODABLE):
        message = f"{counted(len(undecodable), 'row')} that the codec cannot decode. {_first_why(undecodable)}"
        _add(notes, "mismatch", undecodable, message)
    if others := _having(wrong, "different", "similar"):
        found = ((row, record) for (row, record), it in listener.heard.items() if it.verdict == "same")
        twin = next((f" Row {row:,} is the source of record {record:,}." for row, record in found if row in others), "")
        cause = "Rows were probably written in the order in which workers finished, or sources have been replaced"
        if len(others) >= FEWEST_TO_GENERALISE and len(spans(np.searchsorted(judged, list(others)))) == 1:
            cause = "They follow each other, so they may be shifted by more than the --neighbours that were tried"
        count = f"{counted(len(others), 'row')}, of {len(judged):,} heard,"
        message = f"{count} with other audio than the source.{twin} {cause}."
        _add(notes, "mismatch", others, message)


def _note_channels(notes: AuditNotes, stereo: AudioCheck) -> None:
    if not stereo:
        reason = "No row that was heard is stereo both in its source and as the codec decodes it."
        return notes.skip("channels", reason=reason)
    notes.ran("channels")
    faults = {
        "swapped": "left and right swapped. Check the order of the channels, and of their codebooks",
        "collapsed": "one signal where the source has two. It was probably mixed down before it was encoded",
    }
    for fault, meaning in faults.items():
        if rows := {row: hearing for row, hearing in stereo.items() if hearing.channel_fault == fault}:
            _add(notes, "channels", rows, f"{counted(len(rows), 'row')}, of {len(stereo):,} in stereo, with {meaning}.")


def _note_unheard(notes: AuditNotes, heard: AudioCheck, partly: bool) -> None:
    whys = Counter(hearing.why for hearing in _having(heard, NO_SOURCE).values())
    if whys:
        causes = ", or ".join(why for why, _ in whys.most_common(EXAMPLES))
        reason = f"{counted(whys.total(), 'row')} with nothing to compare with: the record {causes}."
        notes.skip("mismatch", "source-missing", reason=reason, partly=len(heard) > whys.total())
    if count := len(_having(heard, SOURCE_MISSING)):
        notes.skip("mismatch", reason=f"{counted(count, 'row')} whose source cannot be read.", partly=partly)
    if count := len(_having(heard, "featureless")):
        reason = f"{counted(count, 'row')} too short, quiet or steady to be recognised."
        notes.skip("mismatch", reason=reason, partly=partly)
