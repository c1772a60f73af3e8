"""Where a row's ids go wrong, and what the page does about it. In the page, a row always plays."""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

import numpy as np
from fastapi import APIRouter

from inspector.audit.findings import describe_damage
from inspector.audit.results import damage_by_row
from inspector.datasets.dataset import Dataset
from inspector.datasets.row import Fault, Row
from inspector.datasets.streams.loops import STUCK_SECONDS, find_loop
from inspector.datasets.streams.rows import holds_generations
from inspector.jobs import Job
from inspector.ui.http import TASK, ThisSession
from inspector.ui.wording import for_page

MOST_FAULTS = 100
MOST_SILENCES = 5000

Remedy = Literal["silence", "resync"]

router = APIRouter(prefix=TASK)


@dataclass
class BadIds:
    """A session's choice. It holds for every row, in both tabs."""

    remedy: Remedy = "silence"


class FaultDescription(TypedDict):
    at: float
    message: str


class FaultsDescription(TypedDict):
    first: list[FaultDescription]
    count: int
    silences: list[list[float]]  # the start and end of each, in seconds
    damage: list[list[float]]  # the same for each span that an audit found damaged
    remedy: str | None  # None if the frames are in step, so that there is nothing to choose


def playable_row(dataset: Dataset, index: int, remedy: Remedy, job: Job) -> Row:
    """A generation's longest loop is listed among its faults. One frame that repeats is only silence."""
    row = dataset.row(index, job=job, on_invalid=remedy)
    if not (row.tracks and holds_generations(dataset.store)):
        return row
    rate = row.codes.rate
    loop = find_loop(row.codes.values, round(STUCK_SECONDS * rate))
    if loop is None or loop.period == 1:
        return row
    first, stop, period = (frames / rate for frames in loop)
    message = f"a phrase of {period:.2f} s is said again and again, from {first:.1f} s to {stop:.1f} s"
    faults = sorted([*row.faults, Fault("stuck", loop.first, first, message)], key=lambda fault: fault.at)
    return replace(row, faults=tuple(faults))


def with_damage(dataset: Dataset, row: Row) -> Row:
    """Adds the places in which the dataset's audits found this row damaged."""
    semantic = dataset.layout.semantic_columns if row.tracks else 0
    found = [
        Fault(
            "corrupt", int(it.at * row.codes.rate), it.at, f"the audit found {describe_damage(it, semantic)}", it.until
        )
        for it in damage_by_row(dataset).get(row.index, ())
    ]
    return replace(row, faults=tuple(sorted([*row.faults, *found], key=lambda fault: fault.at))) if found else row


def describe_faults(row: Row | None, start: float = 0, end: float = math.inf) -> FaultsDescription | None:
    """The faults between two times, timed from `start`."""
    faults = [fault for fault in row.faults if start <= fault.at <= end] if row else []
    if row is None or not faults:
        return None
    edges = np.flatnonzero(np.diff(row.silent_frames, prepend=False, append=False))
    silences = (edges.reshape(-1, 2) / row.codes.rate).clip(start, end)
    is_out_of_step = any(fault.kind in ("slip", "stray") for fault in faults)
    return {
        "first": [{"at": fault.at - start, "message": for_page(f"{fault.message}.")} for fault in faults[:MOST_FAULTS]],
        "count": len(faults),
        "silences": (silences[:MOST_SILENCES] - start).tolist(),
        "damage": [[it.at - start, min(it.until, end) - start] for it in faults if it.until is not None],
        "remedy": row.on_invalid if is_out_of_step else None,
    }


@router.post("/remedy/{remedy}")
async def choose_remedy(session: ThisSession, remedy: Remedy) -> None:
    """The viewer then asks its tab for the scene again."""
    session.state(BadIds).remedy = remedy
