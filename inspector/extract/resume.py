"""A job's state in its output folder: the frozen input list, and which shards have become parts."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

from inspector.datasets.listing import Entry, Listing
from inspector.datasets.metadata.field_names import SourceSpan
from inspector.errors import InspectorError
from inspector.extract.inputs import dataset_name, stated_seconds, work_of
from inspector.extract.output_folder import Folder
from inspector.extract.plan import ExtractionPlan
from inspector.jobs import Job

VERSION = 1
WORK, PARTS = ".work", "shards"
JOB_FILE = f"{WORK}/job.json"
LARGEST_SHARD = 1000  # files
GPU_SHARD_SECONDS = 3600
BYTES_A_SECOND, USUAL_BYTES = 32_000, 256_000  # to guess a duration that is not stated


@dataclass
class Totals:
    """The field names are a stored format, as are those of `FrozenJob`."""

    files: int = 0  # including the skipped ones
    skipped: int = 0
    warned: int = 0
    rows: int = 0
    seconds: float = 0.0
    work: float = 0.0
    frames: dict[str, int] = field(default_factory=dict)  # of each column

    @classmethod
    def of(cls, parts: Iterable["Totals"]) -> "Totals":
        total = cls()
        for totals in parts:
            total.add(totals)
        return total

    def add(self, other: "Totals") -> None:
        for name in vars(self).keys() - {"frames"}:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        if other.frames:
            names = self.frames | other.frames
            self.frames = {name: self.frames.get(name, 0) + other.frames.get(name, 0) for name in names}


@dataclass(frozen=True)
class Receipt:
    """Written after a shard's parts, so it says that they are whole."""

    totals: Totals
    sizes: dict[str, int]  # bytes of each part, by its name
    errors: list[dict[str, Any]]


@dataclass(frozen=True)
class FrozenJob:
    """Describes the input list, which is written down at the start so that a resumed job has the same shards."""

    name: str  # of the dataset
    shards: int
    files: int
    work: float | None  # the sum of `work_of`, if that is known for every entry


def stem(shard: int) -> str:
    return f"{shard:06d}"


def json_lines(records: Iterable[Any]) -> bytes:
    return "".join(json.dumps(record, default=str) + "\n" for record in records).encode()


def freeze_job(inputs: Listing, plan: ExtractionPlan, folder: Folder, gpus: int, job: Job) -> FrozenJob:
    size = plan.request.shard_size or _shard_size(inputs, gpus)
    entries, shards, work = iter(inputs), 0, 0.0
    while lines := [_as_line(entry) for entry in islice(entries, size)]:
        job.step("Freezing the input list", shards * size / len(inputs))
        folder.write(f"{WORK}/inputs/{stem(shards)}.jsonl", json_lines(lines))
        work += sum(math.nan if line["work"] is None else line["work"] for line in lines if not line["fault"])
        shards += 1
    frozen_job = FrozenJob(dataset_name(plan.request.source), shards, len(inputs), work if work > 0 else None)
    folder.write(
        JOB_FILE, json_lines([{"version": VERSION, "settings": _settings(plan), "inputs": asdict(frozen_job)}])
    )
    return frozen_job


def has_frozen_job(folder: Folder) -> bool:
    return JOB_FILE.rpartition("/")[2] in folder.sizes(WORK)


def read_frozen_job(plan: ExtractionPlan, folder: Folder) -> FrozenJob:
    """The input list of the run that began here, which must have had the same settings."""
    saved, ours = _read_json(folder, JOB_FILE), _settings(plan)
    if saved.get("version") != VERSION:
        raise InspectorError(f"{folder.location}: was begun by another release. Finish it with that, or delete it.")
    for key in {**saved["settings"], **ours}:
        then, now = saved["settings"].get(key), ours.get(key)
        if then != now:
            raise InspectorError(
                f"{folder.location}: was begun with other settings: {key} was {json.dumps(then)}, and is now "
                f"{json.dumps(now)}. Resume with the same ones, or name another folder."
            )
    return FrozenJob(**saved["inputs"])


def read_shard(folder: Folder, shard: int) -> list[Entry]:
    return [_as_entry(json.loads(line)) for line in folder.read(f"{WORK}/inputs/{stem(shard)}.jsonl").splitlines()]


def write_receipt(folder: Folder, shard: int, receipt: Receipt) -> None:
    values = {"tally": asdict(receipt.totals), "sizes": receipt.sizes, "errors": receipt.errors}
    folder.write(f"{WORK}/done/{stem(shard)}", json_lines([values]))


def read_receipt(folder: Folder, shard: int) -> Receipt:
    values = _read_json(folder, f"{WORK}/done/{stem(shard)}")
    return Receipt(Totals(**values["tally"]), values["sizes"], values["errors"])


def finished_shards(folder: Folder) -> dict[int, Totals]:
    """The shards that have a receipt, and whose parts still have the sizes that it gives."""
    sizes = folder.sizes(PARTS)
    shards = sorted(int(it) for it in folder.sizes(f"{WORK}/done") if it.isdecimal())
    receipts = ((shard, read_receipt(folder, shard)) for shard in shards)
    return {shard: receipt.totals for shard, receipt in receipts if receipt.sizes.items() <= sizes.items()}


def _shard_size(inputs: Listing, gpus: int) -> int:
    # A small job needs many shards, to keep its workers busy; a large one few, to keep its folder listable.
    size = min(LARGEST_SHARD, math.ceil(math.sqrt(len(inputs))))
    if not gpus:
        return size
    # A batch never spans two shards, or a resumed job would round differently. So a shard must fill many batches.
    guesses = [stated_seconds(it) or (it.size or USUAL_BYTES) / BYTES_A_SECOND for it in islice(inputs, 100)]
    filling = min(LARGEST_SHARD, GPU_SHARD_SECONDS * len(guesses) / sum(guesses))
    shards = max(gpus, round(len(inputs) / max(size, filling)))
    return min(LARGEST_SHARD, math.ceil(len(inputs) / shards))


def _as_line(entry: Entry) -> dict[str, Any]:
    """The keys are a stored format: a job that another release began is resumed from them."""
    source = entry.source
    return {
        "number": entry.row,
        "id": entry.id or str(entry.row),
        "fields": entry.fields,
        "location": source.location if source else None,
        "line": entry.line,
        "offset": source.offset if source and source.has_offset else None,
        "duration": stated_seconds(entry),
        "fault": entry.fault and f"{entry.fault}.",
        "work": work_of(entry),
        **({"channels": source.channels} if source and source.channels else {}),
    }


def _as_entry(line: dict[str, Any]) -> Entry:
    source, offset, duration = None, line["offset"], line["duration"]
    if line["location"] is not None:
        channels = tuple(line.get("channels", ()))
        source = SourceSpan(line["location"], offset or 0.0, duration or math.inf, offset is not None, channels)
    # The stored fault is a whole sentence, and `input_of` adds the advice.
    fault = line["fault"] and line["fault"].removesuffix(" Correct it.").removesuffix(".")
    size = line["work"] if duration is None else None
    return Entry(line["number"], line["id"], line["fields"], source, fault, line["line"], size)


def _settings(plan: ExtractionPlan) -> dict[str, Any]:
    """What a resumed job must repeat, flat so that a difference can be named. A checkpoint's path is not part."""
    settings = {"models": list(plan.models), **plan.options}
    for name, model in plan.models.items():
        for key in ("model", "version", "sha256", "files"):
            settings[f"{name}.{key}"] = model[key]
        settings |= {f"{name}.{key}": value for key, value in model["options"].items() if key not in model["files"]}
    return json.loads(json_lines([settings]))


def _read_json(folder: Folder, name: str) -> dict[str, Any]:
    try:
        return json.loads(folder.read(name))
    except ValueError:
        raise InspectorError(f"{folder.location}/{name}: is damaged. Delete it, and run the command again.") from None
