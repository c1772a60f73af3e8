"""The Audit tab's routes that say what `clean` would drop, and compare the dataset with another."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Body, Response

from inspector.curate.drops import REASONS, choose_drops
from inspector.curate.versions import Version, version_scenes, write_diff_report
from inspector.datasets.dataset import Dataset
from inspector.datasets.stores.locate import locate
from inspector.datasets.streams.presets import with_preset
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.settings import LayoutOptions, Settings
from inspector.storage.locations import redacted
from inspector.ui.audit.routes import ThisView
from inspector.ui.audit.state import AuditView
from inspector.ui.http import TASK, ThisSession, ThisWorkspace, download_response, json_response, task_in_url
from inspector.ui.tasks import Task
from inspector.ui.viewer.scene_task import SceneTask
from inspector.ui.wording import all_for_page
from inspector.ui.workspace import Workspace

if TYPE_CHECKING:
    from inspector.curate.diffing import Diff

router = APIRouter()


@router.post("/audit/clean")
def preview_clean(
    workspace: ThisWorkspace,
    session: ThisSession,
    view: ThisView,
    where: Annotated[str, Body()],
    keep: Annotated[list[str], Body()],
) -> Response:
    """A visitor may not write a store, so the page gets the command that does."""
    dataset, name = view.opened(), view.name

    def work(job: Job) -> dict[str, object]:
        drops = choose_drops(dataset, where, keep, workspace.runner, job)
        counts = dict.fromkeys(keep, 0) | drops.counts
        return {
            "rows": len(dataset),
            "kept": len(drops.kept),
            "pairedAnew": drops.paired_anew,
            "dropped": [(reason, title, counts[reason]) for reason, title in REASONS.items() if reason in counts],
            "warnings": all_for_page(drops.warnings),
            "command": shlex.join(_command(name, dataset, where, keep, workspace.settings)),
        }

    return json_response(session.tasks.start_and_follow("clean", Task("Choosing rows", work)))


def _command(name: str, dataset: Dataset, where: str, keep: Sequence[str], settings: Settings) -> Iterator[str]:
    """With the flags that the server was started with, and the corrections that were made in the page."""
    yield from ("inspector", "clean", name, "-o", "clean")
    try:
        found = locate(name, settings)
    except InspectorError:  # a URL whose signature is not shown
        found = dataset.stated
    found = with_preset(found.model_copy(update={"preset": dataset.stated.preset}))
    if dataset.stated.preset:
        yield from ("--preset", dataset.stated.preset)
    for key, value in dataset.stated.model_dump(include=set(LayoutOptions.model_fields), exclude_none=True).items():
        if value != getattr(found, key):
            texts = [",".join(map(str, value)) if isinstance(value, tuple) else str(value)]
            for text in map("=".join, value.items()) if key == "rewrite" else texts:
                yield from (f"--{key.replace('_', '-')}", redacted(text))
    if where.strip():
        yield from ("--where", where.strip())
    for kind in keep:
        yield from ("--keep", kind)


class DiffTask(Task["Diff"]):
    versions: tuple[Version, Version]

    def __init__(self, workspace: Workspace, view: AuditView, other: str) -> None:
        a = Version("A", view.opened(), view.codec)
        super().__init__(f"Comparing {view.name} with {other}", partial(self._compare, workspace, a, other))

    def report(self, seen: int) -> tuple[int, object]:
        if not self.succeeded:
            return 0, None
        diff = self.result()
        return 0, diff.model_dump() | {"headline": diff.headline, "warnings": all_for_page(diff.warnings)}

    def _compare(self, workspace: Workspace, a: Version, other: str, job: Job) -> "Diff":
        from inspector.curate.diffing import diff  # imports numba, which would slow the start

        dataset = workspace.open_dataset(other, LayoutOptions(), job)
        has_own = dataset.codec and dataset.codec != a.dataset.codec
        codec = workspace.models.codec_named(dataset.codec) if dataset.codec and has_own else a.codec
        a = Version("A", workspace.with_codec(a.dataset, a.codec, job), a.codec)
        self.versions = a, Version("B", workspace.with_codec(dataset, codec, job), codec)
        return diff(a.dataset, self.versions[1].dataset, job)

    def finished_diff(self) -> "Diff":
        if not self.succeeded:
            raise InspectorError("That comparison has not finished. Run it again.")
        return self.result()


ThisDiff = Annotated[DiffTask, task_in_url(DiffTask)]


@router.post("/audit/diff")
def compare(
    workspace: ThisWorkspace, session: ThisSession, view: ThisView, other: Annotated[str, Body(embed=True)]
) -> Response:
    if not other.strip():
        raise InspectorError("No other dataset is named. Pick one, or type its path.")
    task = DiffTask(workspace, view, other.strip())
    session.tasks.start("diff", task, {**view.link, "diff": other.strip()})
    return json_response(session.tasks.follow("diff", task.serial))


@router.post(TASK + "/versions")
def show_versions(
    workspace: ThisWorkspace, session: ThisSession, task: ThisDiff, rows: Annotated[tuple[int, int], Body(embed=True)]
) -> Response:
    task.finished_diff()
    scenes = SceneTask(f"Row {rows[0]}", partial(version_scenes, task.versions, rows, workspace.runner))
    return json_response({"url": session.tasks.start("versions", scenes)})


@router.get(TASK + "/diff.html")
def download_diff(workspace: ThisWorkspace, session: ThisSession, task: ThisDiff) -> Response:
    path = session.new_file(".html")
    write_diff_report(path, task.finished_diff(), *task.versions, workspace.runner, UNWATCHED)
    return download_response(path, "diff.html")
