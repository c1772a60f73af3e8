"""One shard becomes one part. The result depends on nothing else, so any worker may do it, any number of times."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from typing import IO, Any

from inspector.datasets.listing import Entry
from inspector.errors import InspectorError
from inspector.extract.inputs import work_of
from inspector.extract.output_folder import Folder, open_folder
from inspector.extract.pipeline import input_of
from inspector.extract.plan import ExtractionPlan
from inspector.extract.resume import PARTS, Receipt, Totals, json_lines, read_shard, stem, write_receipt
from inspector.extract.rows import record_of, rows_of
from inspector.extract.writers import Add
from inspector.jobs import Job
from inspector.models.runtime.cores import Cores
from inspector.models.runtime.feed import Input, Outcome, as_one_lot, outcomes
from inspector.models.runtime.group import ModelGroup
from inspector.storage.locations import shown


def make_parts(
    plan: ExtractionPlan,
    dataset: str,
    shards: Iterable[int],
    models: ModelGroup,
    cores: Cores,
    job: Job,
    on_file: Callable[[Totals], None],
) -> None:
    """The next shard is taken, and decoded, while the models still run on the one before."""
    folder = open_folder(plan.output)
    models.keep_only((column.model, column.track) for column in plan.columns)
    taken: deque[tuple[int, int]] = deque()  # each shard, and how many entries it has

    def inputs() -> Iterator[Input[Entry]]:
        for shard in shards:
            entries = read_shard(folder, shard)
            taken.append((shard, len(entries)))
            yield from as_one_lot([input_of(entry, models) for entry in entries])

    with closing(outcomes(inputs(), models, cores, job)) as results:
        for first in results:
            shard, count = taken.popleft()
            _write_part(plan, dataset, folder, shard, chain([first], islice(results, count - 1)), on_file)


def _write_part(
    plan: ExtractionPlan,
    dataset: str,
    folder: Folder,
    shard: int,
    results: Iterable[tuple[Entry, Outcome]],
    on_file: Callable[[Totals], None],
) -> None:
    total = Totals()
    names = [stem(shard) + suffix for suffix in (".jsonl", *(store.suffix for store in plan.stores))]
    with ExitStack() as opened:
        files = [opened.enter_context(folder.writing(f"{PARTS}/{name}")) for name in names]
        with ExitStack() as stack:
            adders = [stack.enter_context(it.writer(file)) for it, file in zip(plan.stores, files[1:], strict=True)]
            part = _Part(plan, dataset, files[0], adders)
            for entry, outcome in results:
                added = part.add(entry, outcome)
                total.add(added)
                on_file(added)
        sizes = {name: file.tell() for name, file in zip(names, files, strict=True)}
    write_receipt(folder, shard, Receipt(total, sizes, part.errors))


class _Part:
    """An entry goes into the metadata and every store, or into none."""

    def __init__(self, plan: ExtractionPlan, dataset: str, metadata: IO[bytes], adders: Sequence[Add]) -> None:
        self._plan, self._dataset, self._metadata, self._adders = plan, dataset, metadata, adders
        self.errors: list[dict[str, Any]] = []

    def add(self, entry: Entry, outcome: Outcome) -> Totals:
        if isinstance(outcome, InspectorError):
            return self._skip(entry, outcome)
        clip, results = outcome
        try:
            rows = rows_of(self._plan, entry, clip, results)
        except InspectorError as error:
            return self._skip(entry, error)
        totals = Totals(files=1, warned=int(bool(clip.warnings)), work=work_of(entry) or 0)
        for row in rows:
            for add in self._adders:
                add(row.id, row.tracks)
            self._metadata.write(json_lines([record_of(self._plan, self._dataset, entry, clip, row)]))
            frames = {column.name: len(track) for column, track in row.tracks.items()}
            totals.add(Totals(rows=1, seconds=row.duration, frames=frames))
        return totals

    def _skip(self, entry: Entry, error: InspectorError) -> Totals:
        path = shown(entry.source.location) if entry.source else None
        self.errors.append({"index": entry.row, "line": entry.line, "id": entry.id, "path": path, "error": str(error)})
        return Totals(files=1, skipped=1, work=work_of(entry) or 0)
