"""The routes that score the Dataset tab's rows, and show one row's scores."""

from dataclasses import dataclass
from typing import Annotated, TypedDict

from fastapi import APIRouter, Body, Response

from inspector.analysis.transcripts import Words, compared
from inspector.datasets.audits import folder_of
from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.records import Record
from inspector.datasets.search.scores import HEARD, PROBLEM, Value, saved_scores
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.loading.download import download_status
from inspector.models.specs import ModelSpec
from inspector.models.transcribers import RECOGNISERS, as_transcriber
from inspector.scoring.measures import transcript_of
from inspector.scoring.plan import ScorePlan
from inspector.scoring.run import score
from inspector.ui.dataset.routes import ThisBrowsing
from inspector.ui.http import ThisWorkspace, json_response
from inspector.ui.workspace import Workspace

router = APIRouter(prefix="/datasets/{opening}")


class ScoringStatus(TypedDict):
    task: str | None  # the URL of a run that is under way
    recognisers: list[tuple[str, str]]  # each name, and what its weights cost


@dataclass(frozen=True)
class RowScores:
    numbers: dict[str, Value]
    problem: Value
    texts: tuple[list[Words], list[Words]] | None  # the transcript, and what was heard


@router.get("/scoring")
def status(workspace: ThisWorkspace, browsing: ThisBrowsing) -> Response:
    tasks, slot = browsing.session.tasks, _slot(browsing.dataset)
    latest = tasks.newest(slot)
    url = tasks.url(slot, latest) if latest and not latest.finished else None
    recognisers = [(name, download_status(spec)) for name, spec in _recognisers(workspace).items()]
    return json_response(ScoringStatus(task=url, recognisers=recognisers))


@router.post("/scoring")
def start(
    workspace: ThisWorkspace, browsing: ThisBrowsing, asr: Annotated[str | None, Body(embed=True)] = None
) -> Response:
    """Scores the selection with the tab's codec. Like an audit, it goes on when its page is closed."""
    dataset, codec, recognisers = browsing.dataset, browsing.position.codec, _recognisers(workspace)
    if asr and asr not in recognisers:
        raise InspectorError(f"{asr[:40]}: is no speech recogniser. Choose from {', '.join(recognisers)}.")
    plan = ScorePlan(browsing.selection.text, codec, (), as_transcriber(recognisers[asr]) if asr else None)

    def work(job: Job) -> None:
        if problems := score(dataset, plan, workspace.runner, job).problems:
            lacking = f"{len(problems):,} of the rows"
            raise InspectorError(f"The scores are saved, but are incomplete for {lacking}. {problems[0]}")

    position, asked = browsing.position, (dataset.version, browsing.selection.text, codec, asr)
    task = browsing.session.tasks.start_shared(_slot(dataset), f"Scoring {position.name}", work, asked, position.link)
    return json_response({"task": task})


@router.get("/scores/{row}")
def row_scores(browsing: ThisBrowsing, row: int) -> Response:
    values = saved_scores(browsing.dataset).of_row(browsing.check_row(row))
    heard, problem = values.pop(HEARD, None), values.pop(PROBLEM, None)
    texts = None
    if isinstance(heard, str):
        texts = compared(transcript_of(browsing.dataset.record(row) or Record(0, {})), heard)
    return json_response(RowScores({name: it for name, it in values.items() if it is not None}, problem, texts))


def _recognisers(workspace: Workspace) -> dict[str, ModelSpec]:
    return {name: spec for name, spec in workspace.models.extractors.items() if spec.info.name in RECOGNISERS}


def _slot(dataset: Dataset) -> str:
    return f"score-{folder_of(dataset).name}"
