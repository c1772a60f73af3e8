"""A job's state in its output folder: the frozen input list, and which shards have become parts."""

import json
import math
from collections import Counter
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


@dataclass
class Totals:
    files: int = 0  # the skipped ones too
    skipped: int = 0
    warned: int = 0
    rows: int = 0
    seconds: float = 0.0
    work: float = 0.0
    frames: dict[str, int] = field(default_factory=dict)  # of each column

    @classmethod
    def of(cls, tallies: Iterable["Totals"]) -> "Totals":
        total = cls()
        for tally in tallies:
            total.add(tally)
        return total

    def add(self, other: "Totals") -> None:
        frames = dict(Counter(self.frames) + Counter(other.frames))
        for name, value in vars(other).items():
            setattr(self, name, frames if name == "frames" else getattr(self, name) + value)


@dataclass(frozen=True)
class Receipt:
    """Written after a shard's parts, so it says that they are whole."""

    tally: Totals
    sizes: dict[str, int]  # bytes of each part, by its name
    errors: list[dict[str, Any]]


@dataclass(frozen=True)
class FrozenJob:
    name: str  # of the dataset
    shards: int
    files: int
    work: float | None  # if every entry's is known


def stem(shard: int) -> str:
    return f"{shard:06d}"


def json_lines(records: Iterable[Any]) -> bytes:
    return "".join(json.dumps(record, default=str) + "\n" for record in records).encode()


def freeze(inputs: Listing, plan: ExtractionPlan, folder: Folder, job: Job) -> FrozenJob:
    # A small job needs many shards, to keep its workers busy; a large one few, to keep its folder listable.
    size = plan.request.shard_size or min(LARGEST_SHARD, math.ceil(math.sqrt(len(inputs))))
    entries, shards, work = iter(inputs), 0, 0.0
    while lines := [_as_line(entry) for entry in islice(entries, size)]:
        job.step("Freezing the input list", shards * size / len(inputs))
        folder.write(f"{WORK}/inputs/{stem(shards)}.jsonl", json_lines(lines))
        work += sum(math.nan if line["work"] is None else line["work"] for line in lines if not line["fault"])
        shards += 1
    frozen = FrozenJob(dataset_name(plan.request.source), shards, len(inputs), work if work > 0 else None)
    folder.write(JOB_FILE, json_lines([{"version": VERSION, "settings": _settings(plan), "inputs": asdict(frozen)}]))
    return frozen


def is_frozen(folder: Folder) -> bool:
    return JOB_FILE.rpartition("/")[2] in folder.sizes(WORK)


def thaw(plan: ExtractionPlan, folder: Folder) -> FrozenJob:
    """The input list of the run that began here, which must have had the same settings."""
    saved, ours = _read_json(folder, JOB_FILE), _settings(plan)
    if saved.get("version") != VERSION:
        raise InspectorError(f"{folder.location}: was begun by another release. Finish it with that, or delete it.")
    for key in {**saved["settings"], **ours}:
        if (then := saved["settings"].get(key)) != (now := ours.get(key)):
            raise InspectorError(
                f"{folder.location}: was begun with other settings: {key} was {json.dumps(then)}, and is now "
                f"{json.dumps(now)}. Resume with the same ones, or name another folder."
            )
    return FrozenJob(**saved["inputs"])


def read_shard(folder: Folder, shard: int) -> list[Entry]:
    return [_as_entry(json.loads(line)) for line in folder.read(f"{WORK}/inputs/{stem(shard)}.jsonl").splitlines()]


def write_receipt(folder: Folder, shard: int, receipt: Receipt) -> None:
    folder.write(f"{WORK}/done/{stem(shard)}", json_lines([asdict(receipt)]))


def read_receipt(folder: Folder, shard: int) -> Receipt:
    values = _read_json(folder, f"{WORK}/done/{stem(shard)}")
    return Receipt(Totals(**values["tally"]), values["sizes"], values["errors"])


def finished_shards(folder: Folder) -> dict[int, Totals]:
    """Those with a receipt, whose parts are still as it says."""
    sizes, shards = folder.sizes(PARTS), sorted(int(it) for it in folder.sizes(f"{WORK}/done") if it.isdecimal())
    receipts = ((shard, read_receipt(folder, shard)) for shard in shards)
    return {shard: receipt.tally for shard, receipt in receipts if receipt.sizes.items() <= sizes.items()}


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
    }


def _as_entry(line: dict[str, Any]) -> Entry:
    source, offset, duration = None, line["offset"], line["duration"]
    if line["location"] is not None:
        source = SourceSpan(line["location"], offset or 0.0, duration or math.inf, offset is not None)
    fault = line["fault"] and line["fault"].removesuffix(" Correct it.").removesuffix(".")
    size = line["work"] if duration is None else None
    return Entry(line["number"], line["id"], line["fields"], source, fault, line["line"], size)


def _settings(plan: ExtractionPlan) -> dict[str, Any]:
    """Flat, so that a difference can be named. A checkpoint may move, as long as its content stays."""
    settings = {"models": list(plan.models), **plan.options}
    for name, model in plan.models.items():
        settings |= {f"{name}.{key}": model[key] for key in ("model", "version", "sha256", "files")}
        settings |= {f"{name}.{key}": value for key, value in model["options"].items() if key not in model["files"]}
    return json.loads(json_lines([settings]))


def _read_json(folder: Folder, name: str) -> dict[str, Any]:
    try:
        return json.loads(folder.read(name))
    except ValueError:
        raise InspectorError(f"{folder.location}/{name}: is damaged. Delete it, and run the command again.") from None
