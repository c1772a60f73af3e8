"""The whole job. Each step can be cut short at any moment, and the same request then goes on from there."""

import json
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from inspector.datasets.listing import Listing
from inspector.datasets.stores.locate import UNFINISHED
from inspector.errors import InspectorError
from inspector.extract.agreement import save_agreements
from inspector.extract.finishing import ERRORS, LAYOUT, finish, write_errors
from inspector.extract.inputs import absolute, list_inputs
from inspector.extract.output_folder import LOCK, Folder, open_folder
from inspector.extract.plan import ExtractionPlan, make_plan
from inspector.extract.progress import ProgressMeter
from inspector.extract.request import ExtractionRequest
from inspector.extract.resume import (
    JOB_FILE,
    PARTS,
    WORK,
    FrozenJob,
    Totals,
    finished_shards,
    freeze_job,
    has_frozen_job,
    read_frozen_job,
    read_receipt,
)
from inspector.extract.workers import Workers
from inspector.extract.writers import UnfitIds
from inspector.jobs import Job
from inspector.storage.atomic import is_partial
from inspector.storage.locations import shown

ADVICE = "`inspector extract` has not finished here. Wait for it, or run the same command again to resume.\n"


@dataclass(frozen=True)
class Summary:
    plan: ExtractionPlan
    total: Totals
    agreement: dict[str, Any]  # by model, as `made_by` records it; empty in float32


def extract(request: ExtractionRequest, workers: Workers, job: Job) -> Summary:
    folder = open_folder(absolute(request.output))
    _refuse_to_overwrite(folder)  # also before locking, so that no lock file is put among someone else's files
    with folder.locked():
        _refuse_to_overwrite(folder)
        inputs = None if has_frozen_job(folder) else list_inputs(request.source, request.stated, job)
        with workers.loaded(request, job) as models:
            plan, agreements = make_plan(request, models, job), models.agreements
            del models  # on Ray it is not needed again
            if inputs is None:
                frozen_job = read_frozen_job(plan, folder)
            else:
                frozen_job = _begin(inputs, plan, folder, workers.gpus(request), job)
            if LAYOUT not in folder.sizes():
                _remove_partials(folder)
                save_agreements(folder, agreements)
                total = _make_parts(plan, frozen_job, folder, workers, job)
                finish(plan, folder, frozen_job.shards, total, job)
        _tidy(folder, request.keep_shards)
        made_by = json.loads(folder.read(LAYOUT))["made_by"]
    total = Totals(**{key: made_by[key] for key in ("files", "skipped", "warned", "rows", "seconds")})
    return Summary(plan, total, made_by.get("agreement", {}))


def _refuse_to_overwrite(folder: Folder) -> None:
    names = {name for name in folder.sizes() if name != LOCK and not is_partial(name)}
    has_just_begun = UNFINISHED in names and names <= {UNFINISHED, WORK, PARTS, ERRORS}
    if names and not (has_just_begun or has_frozen_job(folder)):
        holds = "already holds a dataset" if LAYOUT in names else "is not empty"
        raise InspectorError(f"{folder.location}: {holds}, and nothing is overwritten. Name a new folder.")


def _begin(inputs: Listing, plan: ExtractionPlan, folder: Folder, gpus: int, job: Job) -> FrozenJob:
    folder.write(UNFINISHED, ADVICE.encode())
    for name in (WORK, PARTS, ERRORS):
        folder.remove(name)
    return freeze_job(inputs, plan, folder, gpus, job)


def _make_parts(plan: ExtractionPlan, frozen_job: FrozenJob, folder: Folder, workers: Workers, job: Job) -> Totals:
    finished = finished_shards(folder)
    if shards := [shard for shard in range(frozen_job.shards) if shard not in finished]:
        done = Totals.of(finished.values())
        progress = ProgressMeter(frozen_job, done)
        job.step(f"{'Resuming' if finished else 'Starting'}: {len(shards):,} of {frozen_job.shards:,} shards to do")
        try:
            with closing(workers.run(plan, frozen_job.name, shards)) as updates:
                for totals in updates:
                    done.add(totals)
                    job.step(progress.text, progress.share)
        except UnfitIds:
            if not finished_shards(folder):  # so that the corrected command is not refused
                folder.remove(JOB_FILE)
            raise
        finished = finished_shards(folder)
    if len(finished) < frozen_job.shards:
        raise InspectorError(f"{folder.location}/{PARTS}: lacks parts that were written. Run the command again.")
    total = Totals.of(finished.values())
    if total.skipped:
        write_errors(folder, frozen_job.shards)
    if not total.rows:
        first = read_receipt(folder, 0).errors[0]["error"]
        folder.remove(JOB_FILE)  # so that the next run tries the files again
        raise InspectorError(
            f"{shown(plan.request.source)}: every input was skipped; see {folder.location}/{ERRORS}. The first: {first}"
        )
    return total


def _tidy(folder: Folder, keep_shards: bool) -> None:
    """The job's file goes last: until then, the same command finishes the tidying."""
    folder.remove(UNFINISHED)
    _remove_partials(folder)
    if not keep_shards:
        folder.remove(PARTS)
    for name in folder.sizes(WORK):
        if f"{WORK}/{name}" != JOB_FILE:
            folder.remove(f"{WORK}/{name}")
    folder.remove(WORK)


def _remove_partials(folder: Folder) -> None:
    for inside in ("", f"{PARTS}/"):
        for name in filter(is_partial, folder.sizes(inside)):
            folder.remove(inside + name)
