"""Write a store without its faulty rows. The format of the folder is described in docs/clean.md."""

import hashlib
import json
import posixpath
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from inspector.curate.copying import CODES_FIELD, PARQUET, copy_rows, output_name, stored_in
from inspector.curate.drops import KEPT, REASONS, Drops, choose_drops, true_records
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.file import VERSION_KEY, LayoutFile, write_layout_file
from inspector.datasets.metadata.field_names import ROOT_FIELD
from inspector.datasets.review.exports import save_layout
from inspector.datasets.stores.locate import UNFINISHED
from inspector.errors import InspectorError
from inspector.extract.finishing import LAYOUT, METADATA
from inspector.extract.inputs import absolute
from inspector.extract.output_folder import LOCK, Folder, open_folder
from inspector.extract.resume import PARTS, WORK, json_lines
from inspector.jobs import Job
from inspector.models.runtime.runner import Runner
from inspector.storage import cache
from inspector.storage.atomic import is_partial
from inspector.storage.files import is_folder, parent
from inspector.storage.locations import is_url, shown
from inspector.text import listed

VERSION = 1
DROPPED, PLAN_FILE = "dropped.jsonl", "clean.json"
ADVICE = b"`inspector clean` has not finished here. Wait for it, or run the same command again to resume.\n"
SOURCES_TRIED = 100  # records, to learn which folder relative sources are under


def clean(
    dataset: Dataset, output: str | None, where: str, keep: Sequence[str], runner: Runner, job: Job
) -> dict[str, Any]:
    """Returns what `inspector clean --json` prints. With no `output`, nothing is written."""
    if not dataset.has_codes:
        raise InspectorError(
            f"{dataset.store.name}: holds only audio, so there is no store to clean. Export a keep-list in the app, "
            "or make a store with `inspector extract`."
        )
    folder = None if output is None else open_folder(absolute(output))
    if folder:
        _refuse_to_overwrite(folder, dataset)  # before the scan, and before a lock file is put among other files
    drops = choose_drops(dataset, where, keep, runner, job)
    summary = {
        "inspector_clean": VERSION,
        "path": shown(absolute(dataset.path)),
        "audit": drops.audit.finished.isoformat(),
        "where": where,
        "keep": list(keep),
        "rows": len(dataset),
        "kept": len(drops.kept),
        "paired_anew": drops.paired_anew,
        "dropped": drops.counts,
    }
    if folder and not summary["kept"]:
        raise InspectorError(
            f"{dataset.store.name}: every row would be dropped ({listed(drops.counts)}). Check the layout and "
            "--where, or name a kind with --keep."
        )
    if folder:
        with folder.locked():
            _refuse_to_overwrite(folder, dataset)
            _write(dataset, drops, summary, folder, job)
    return summary | {"output": folder and folder.location, "warnings": [*drops.warnings, *_changes(dataset)]}


def _refuse_to_overwrite(folder: Folder, dataset: Dataset) -> None:
    names = {name for name in folder.sizes() if name != LOCK and not is_partial(name)}
    if names and not (UNFINISHED in names and folder.read(UNFINISHED) == ADVICE):
        raise InspectorError(f"{folder.location}: is not empty, and nothing is overwritten. Name a new folder.")
    inside, original = (each if is_url(each) else Path(each).resolve() for each in (folder.location, dataset.path))
    if Path(inside).is_relative_to(original) and is_folder(dataset.path):
        raise InspectorError(f"{folder.location}: is inside the store, and would become part of it. Name another.")


def _write(dataset: Dataset, drops: Drops, summary: dict[str, Any], folder: Folder, job: Job) -> None:
    """`layout.json` comes after the data, and the mark of an unfinished folder is removed last of all."""
    folder.write(UNFINISHED, ADVICE)
    choices = hashlib.sha256(drops.records.tobytes() + (drops.reasons == KEPT).tobytes()).hexdigest()
    plan = json_lines([{"version": VERSION, "plan": cache.digest(drops.audit.dataset_version, choices)}])
    if PLAN_FILE in folder.sizes(WORK) and folder.read(f"{WORK}/{PLAN_FILE}") != plan:
        raise InspectorError(
            f"{folder.location}: was begun with other rows, as the store, its audit, its verdicts or the flags have "
            "changed. Delete it, or name another folder."
        )
    if LAYOUT not in folder.sizes():
        folder.write(f"{WORK}/{PLAN_FILE}", plan)
        copy_rows(dataset, drops.kept, folder, job)
        if dataset.metadata:
            with folder.writing(METADATA) as file:
                for batch in true_records(dataset.metadata, drops.records[drops.kept]):
                    job.step("Writing the records")
                    texts = zip(batch["json"].to_pylist(), batch["fault"].to_pylist(), strict=True)
                    file.write("".join("{}\n" if fault else _one_line(text) for text, fault in texts).encode())
        with folder.writing(DROPPED) as file:
            for line in _dropped(dataset, drops, job):
                file.write(json_lines([line]))
        folder.write(LAYOUT, _layout(dataset, summary))
    for name in [*filter(is_partial, folder.sizes()), PARTS, WORK, UNFINISHED]:
        folder.remove(name)


def _one_line(text: str) -> str:
    """In valid JSON, a line break is only spacing."""
    return text.strip().replace("\r", " ").replace("\n", " ") + "\n"


def _dropped(dataset: Dataset, drops: Drops, job: Job) -> Iterator[dict[str, Any]]:
    rows, reasons = np.flatnonzero(drops.reasons != KEPT), list(REASONS)
    for done, row in enumerate(map(int, rows)):
        job.step("Listing the dropped rows", done / len(rows))
        reason = reasons[drops.reasons[row]]
        record = None if reason == "shift" else dataset.record(int(drops.records[row]), job)
        name = record and dataset.field_names.label(record)
        yield {"row": row, "id": name, "reason": reason, "message": REASONS[reason], "inspector_clean": VERSION}


def _changes(dataset: Dataset) -> Iterator[str]:
    store = stored_in(dataset)
    kind = store.kind
    if output_name(dataset) == PARQUET and kind != "Parquet":
        yield f"Inspector only reads this kind of store ({kind}), so the clean one is Parquet, with the same numbers."
    if store.other_arrays:
        yield (
            f"Only each row's codes are copied, and not {listed(store.other_arrays)}. To add those, join the "
            "clean store to the original by original_row."
        )
    if dataset.codec and not _portable_codec(dataset):
        yield "A layout file may not name a plug-in or a checkpoint, so open the clean store with --codec."


def _portable_codec(dataset: Dataset) -> str | None:
    codec = dataset.codec or ""
    return None if "=" in codec or ".py:" in codec else dataset.codec


def _layout(dataset: Dataset, summary: dict[str, Any]) -> bytes:
    """The original's layout, with the new files in it."""
    made_by = (dataset.stated.made_by or {}) | {"rows": summary["kept"], "cleaned": summary}
    made_by.pop("seconds", None)
    name, stored = output_name(dataset), stored_in(dataset).layout
    files = {"store": name, "meta": METADATA if dataset.metadata else None, "root": _root(dataset), "made_by": made_by}
    shape: dict[str, Any] = {"codes_field": CODES_FIELD, "max_frames": None}
    if name != PARQUET:
        shape = {"dtype": stored.dtype, "max_frames": stored.max_frames}
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary, LAYOUT)
        save_layout(path, dataset, _portable_codec(dataset))
        values = json.loads(path.read_bytes())
        del values[VERSION_KEY]
        write_layout_file(path, LayoutFile.model_validate(values | files | shape))
        return path.read_bytes()


def _root(dataset: Dataset) -> str | None:
    """Records are copied unchanged, so the layout says which folder their relative sources were under."""
    if dataset.stated.root:
        return shown(absolute(dataset.stated.root))
    if dataset.metadata is None:
        return None
    for record in dataset.metadata.first(SOURCES_TRIED):
        listed_root = str(record.fields.get(ROOT_FIELD) or "")
        if is_url(listed_root) or Path(listed_root).is_absolute():  # a root in the layout would replace it
            return None
        with suppress(ValueError):
            written = posixpath.join(listed_root, str(dataset.field_names.named_source(record)))
            found, ending = absolute(dataset.field_names.source(record).location), f"/{posixpath.normpath(written)}"
            if found.endswith(ending) and not any(map(written.startswith, dataset.stated.rewrite or ())):
                return shown(found).removesuffix(ending) or "/"
    return shown(parent(absolute(dataset.metadata.location)))
