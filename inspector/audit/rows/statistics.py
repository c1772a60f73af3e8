"""How much a store holds, and how well it uses its codebooks."""

import math
from itertools import pairwise

import numpy as np

from inspector.audit.findings import AuditNotes, Finding, Severity
from inspector.audit.results import ColumnUse, Statistics
from inspector.audit.rows.kernel import STILL
from inspector.audit.rows.scan import Groups, Scan
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import Layout, column_names
from inspector.jobs import Job

MOST_GROUPS = 24
LENGTH_STEPS = 40
FEWEST_IDS = 250  # that a column must hold to be judged
COLLAPSED_PERPLEXITY = 1.5
COLLAPSED_SHARE, UNUSED_SHARE = 0.005, 0.1  # of the ids that would occur if all were equally likely


def groups_of(dataset: Dataset, rows: np.ndarray, job: Job) -> Groups:
    fields = dataset.fields(job)
    if fields is None or (name := fields.find("dataset")) is None:
        return Groups.single(len(rows))
    labels, of_record = fields.categories(name, MOST_GROUPS)
    of_record = np.append(np.where(of_record < 0, len(labels), of_record), len(labels)).astype(np.uint8)
    return Groups([*map(str, labels), "(other or none)"], of_record.take(rows, mode="clip"))


def statistics(scan: Scan, layout: Layout, frame_rate: float) -> tuple[Statistics, dict[str, Statistics]]:
    """For all the rows, and for each value of their `dataset` field. A row that was never written has length 0."""
    frames = scan.summaries["frames"] * scan.written
    longest = max(1, int(frames.max()))

    def of(lengths: np.ndarray, counts: np.ndarray) -> Statistics:
        shortest, median, most = (np.percentile(lengths, [0, 50, 100]) / frame_rate).tolist()
        return Statistics(
            rows=len(lengths),
            hours=int(lengths.sum(dtype=np.int64)) / frame_rate / 3600,
            padding=1 - float(lengths.mean()) / layout.max_frames if layout.max_frames else None,
            shortest_s=shortest,
            median_s=median,
            longest_s=most,
            lengths=np.histogram(lengths, LENGTH_STEPS, (0, longest))[0].tolist(),
            codebooks=[] if layout.holds_floats else _use(counts, scan.rules.bins, layout),
        )

    by_dataset = {}
    if len(scan.groups.names) > 1:
        for index, name in enumerate(scan.groups.names):
            if len(own := frames[scan.groups.of_row == index]):
                by_dataset[name] = of(own, scan.counts[index])
    return of(frames, scan.counts.sum(axis=0)), by_dataset


def _use(counts: np.ndarray, bins: np.ndarray, layout: Layout) -> list[ColumnUse]:
    uses, strides = [], layout.column_strides
    for column, ((first, stop), size) in enumerate(zip(pairwise(bins), layout.vocabulary, strict=True)):
        seen = counts[first:stop][counts[first:stop] > 0]
        shares = seen / max(1, seen.sum())
        uses.append(
            ColumnUse(
                column=column,
                semantic=column < layout.semantic_columns,
                vocabulary=size,
                ids=math.ceil(int(seen.sum()) / strides[column]),
                used=len(seen),
                perplexity=math.exp(-shares @ np.log(shares)) if len(seen) else 0,
            )
        )
    return uses


def note_codebooks(notes: AuditNotes, scan: Scan, uses: list[ColumnUse]) -> None:
    judged = [use for use in uses if use.ids >= FEWEST_IDS]
    if len(judged) < len(uses):
        reason = f"A column needs {FEWEST_IDS} ids to be judged, and these rows hold too few."
        notes.skip("codebook", reason=reason, partly=bool(judged))
    if judged:
        notes.ran("codebook")
    collapsed = [use for use in judged if _is_collapsed(use)]
    unused = [use for use in judged if use not in collapsed and use.used < UNUSED_SHARE * _expected(use)]
    # Neither is a fault: silence encodes to one id, and a speech tokenizer hears no words in music.
    excused = scan.having(STILL).sum() > scan.written.sum() / 2 or all(use.semantic for use in collapsed)
    faults: list[tuple[list[ColumnUse], Severity, str, str]] = [
        (collapsed, "warning" if excused else "error", "Collapsed", "Its quantiser is dead, or it was never filled"),
        (unused, "warning", "Nearly unused", "The codebook size may be overstated, or the quantiser poorly trained"),
    ]
    semantic = sum(use.semantic for use in uses)
    for chosen, severity, state, cause in faults:
        if chosen:
            worst = min(chosen, key=lambda use: use.perplexity)
            columns = [use.column for use in chosen]
            expected = f", where even use would show {_expected(worst):,.0f}" if worst.vocabulary else ""
            message = (
                f"{state}: {column_names(columns, semantic)}. In {worst.ids:,} frames, "
                f"{column_names([worst.column], semantic)} has {worst.used:,} distinct "
                f"(perplexity {worst.perplexity:.1f}){expected}. {cause}."
            )
            rows = [(int(scan.rows[0]), int(scan.rows[-1]))]
            notes.findings.append(
                Finding(kind="codebook", severity=severity, rows=rows, message=message, columns=columns)
            )


def _is_collapsed(use: ColumnUse) -> bool:
    if use.vocabulary is not None and use.vocabulary <= 2:
        return use.used < use.vocabulary
    return use.perplexity < COLLAPSED_PERPLEXITY or use.used <= COLLAPSED_SHARE * _expected(use)


def _expected(use: ColumnUse) -> float:
    """How many distinct ids the column would hold if all were equally likely; 0 if the vocabulary is unknown."""
    return use.vocabulary * -math.expm1(-use.ids / use.vocabulary) if use.vocabulary else 0
