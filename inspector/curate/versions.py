"""Two versions of a row, to be seen and heard together: as a scene for the page, and in the report of a diff."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.records import as_shown
from inspector.datasets.row_audio import decoded_row
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.audio import Audio
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.scene import Reconstruction, Scene
from inspector.text import counted
from inspector.tracks import Extraction

if TYPE_CHECKING:
    from inspector.curate.diffing import ChangedRow, Diff

ROWS_HEARD = 6  # in a report


@dataclass(frozen=True, eq=False)
class Version:
    letter: str  # "A" or "B"
    dataset: Dataset
    codec: ModelSpec | None


def version_scenes(versions: Sequence[Version], rows: Sequence[int], runner: Runner, job: Job) -> Iterator[Scene]:
    """Yields both rows' tokens at once, then adds the source, and then each one's decoded audio."""
    both = [(version, version.dataset.row(row, job=job)) for version, row in zip(versions, rows, strict=True)]
    extractions = []
    for version, row in both:
        tracks = {"tokens" if name == "acoustic" else name: track for name, track in row.tracks.items()}
        extractions.append(Extraction(version.letter, dict(tracks), {}, (version.dataset.store.name,)))
    first = both[0][1]
    description = tuple(f"{it.letter}: row {row.index}, {counted(row.frames, 'frame')}" for it, row in both)
    longest = max(row.duration for _, row in both)
    scene = Scene(first.id or first.name, description, extractions=tuple(extractions), length=longest)
    yield scene
    if source := next((row for _, row in both if row.source), None):
        try:
            scene = replace(scene, clip=source.open_source(job))
        except InspectorError as error:
            scene = scene.with_errors(f"The source cannot be opened. {error}")
        yield scene
    for version, row in both:
        if version.codec is None:
            scene = scene.with_warnings(f"{version.letter} names no codec, so it is not heard. Give --codec.")
        elif row.frames:
            try:
                named = replace(version.codec, name=f"{version.letter}: {version.codec.name}")
                decoded = Reconstruction(named, runner.decoder(version.codec, job), row.codes, row.name)
                scene = replace(scene, reconstructions=(*scene.reconstructions, decoded))
            except InspectorError as error:
                scene = scene.with_errors(str(error))
        yield scene


def write_diff_report(path: Path, result: "Diff", a: Version, b: Version, runner: Runner, job: Job) -> None:
    from inspector.audit.report import SECONDS, Pair, sound_of, write_page  # imports matplotlib

    def decoded(version: Version, row: int) -> Audio:
        if version.codec is None:
            raise InspectorError("No codec is named, so the row cannot be played.")
        decoder = runner.decoder(version.codec, job)
        return decoded_row(version.dataset, decoder, row, zero_bad_ids=True).between(0, SECONDS)

    def source(row: int) -> Audio | None:
        audio = a.dataset[row].open_source(job).audio
        return audio and audio.between(0, SECONDS)

    def pair(changed: "ChangedRow") -> Pair:
        job.step("Writing the report")
        sounds = [
            sound_of("Source", partial(source, changed.row_a)),
            sound_of(f"A, row {changed.row_a:,}", partial(decoded, a, changed.row_a)),
            sound_of(f"B, row {changed.row_b:,}", partial(decoded, b, changed.row_b)),
        ]
        return Pair(f"{as_shown(changed.id or changed.row_a)} · {changed.agreement:.1%} of ids agree", sounds)

    pairs = [pair(changed) for changed in result.most_changed[:ROWS_HEARD]]
    write_page(path, Path(__file__).with_name("diff.html.jinja"), result=result, pairs=pairs, as_shown=as_shown)
