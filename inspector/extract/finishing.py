"""Join the parts in order, and describe the result."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from inspector.datasets.layout.file import LayoutFile, write_layout_file
from inspector.extract.agreement import recorded_agreements
from inspector.extract.columns import StoredTrack
from inspector.extract.output_folder import Folder
from inspector.extract.plan import FIELD_OPTIONS, ExtractionPlan
from inspector.extract.resume import PARTS, Totals, json_lines, read_receipt, stem
from inspector.extract.rows import SOURCE_FIELD
from inspector.extract.writers import concatenate
from inspector.jobs import Job
from inspector.models.registry import BUILT_IN

LAYOUT, METADATA, ERRORS = "layout.json", "metas.jsonl", "errors.jsonl"


def write_errors(folder: Folder, shards: int) -> None:
    with folder.writing(ERRORS) as file:
        for shard in range(shards):
            file.write(json_lines(read_receipt(folder, shard).errors))


def finish(plan: ExtractionPlan, folder: Folder, shards: int, total: Totals, job: Job) -> None:
    """`layout.json` is written last, so a folder that has it is complete."""
    sizes = folder.sizes(PARTS)

    def parts(suffix: str) -> Iterator[IO[bytes]]:
        for shard in range(shards):
            job.step(f"Joining the {suffix} parts", shard / shards)
            with folder.reading(f"{PARTS}/{stem(shard)}{suffix}") as file:
                yield file

    def size_of(suffix: str) -> int:
        return sum(size for name, size in sizes.items() if name.endswith(suffix))

    with folder.writing(METADATA, size_of(".jsonl")) as file:
        concatenate(parts(".jsonl"), file)
    layouts, trial = [], recorded_agreements(folder)
    for store in plan.stores:
        name = PARTS if plan.request.keep_shards else f"data{store.suffix}"
        if not plan.request.keep_shards:
            with folder.writing(name, size_of(store.suffix)) as file:
                store.join(parts(store.suffix), file)
        for columns, view in store.views():
            layouts.append((columns[-1], _layout(plan, columns, total, view | {"store": name}, trial)))
    (_, first), *others = layouts
    for column, layout in others:
        _write(folder, f"{column.field}.{LAYOUT}", layout)
    _write(folder, LAYOUT, first)


def _layout(
    plan: ExtractionPlan, columns: tuple[StoredTrack, ...], total: Totals, layout: dict[str, Any], trial: dict[str, Any]
) -> LayoutFile:
    last = columns[-1]
    codec = last.model if last.decodable and last.model in plan.codecs else None
    made_by = {
        "inspector": plan.request.release,
        "models": [{**plan.models[it.model], "track": it.track, "columns": it.width} for it in columns],
        "options": plan.options,
        **trial,
        **{key: getattr(total, key) for key in ("files", "skipped", "warned", "rows")},
        "seconds": round(total.seconds, 3),
    }
    rest = {
        "meta": METADATA,
        "source_field": SOURCE_FIELD,
        "frame_rate": float(last.rate or max(0.01, total.frames[last.name] / total.seconds)),
        "codec": codec,
        "codec_version": BUILT_IN[codec].version if codec in BUILT_IN else None,
        "made_by": made_by,
    }
    return LayoutFile.model_validate(plan.request.stated.model_dump(include=FIELD_OPTIONS) | layout | rest)


def _write(folder: Folder, name: str, layout: LayoutFile) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        write_layout_file(Path(temporary, name), layout)
        folder.write(name, Path(temporary, name).read_bytes())
