"""The routes of the viewer's concordance panel."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal, TypedDict

import numpy as np
from fastapi import APIRouter, Body, Depends, Response
from fastapi import Path as InPath

from inspector.analysis.mel import SHOWN_DB, Mel
from inspector.concordance.search import Concordance, HitCounts
from inspector.datasets.dataset import Dataset
from inspector.datasets.listing import entry_of
from inspector.datasets.row_audio import Excerpt, RowAudio
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED
from inspector.maps.extracted import made_by
from inspector.models.specs import ModelSpec
from inspector.scene import ROW
from inspector.tracks import Tokens
from inspector.ui.dataset.choice import DatasetChoice
from inspector.ui.http import TASK, PathIndex, Rate, ThisSession, ThisWorkspace, json_response, task_in_url
from inspector.ui.links import Link
from inspector.ui.tasks import Task
from inspector.ui.viewer import excerpts
from inspector.ui.viewer.payload import ViewerPayload
from inspector.ui.viewer.scene_task import ThisPayload

SNIPPET_BANDS = 64
SNIPPET_RATE = 16_000
LONGEST_SECONDS = 5.0  # of a hit's own sound; a run of silence may last minutes

Version = Literal["source", "decoded"]
Context = Annotated[int, InPath(ge=0, le=2000)]  # milliseconds on each side


@dataclass(frozen=True)
class Scope:
    """The dataset that a viewer searches."""

    name: str
    dataset: Dataset
    codec: ModelSpec | None


class SearchableColumn(TypedDict):
    """A codebook of a track on screen, and the column of the dataset that holds tokens of its kind."""

    track: int
    codebook: int
    column: int
    name: str
    spells: bool  # whether its tokens have labels, so that a word can be searched for


class ScopeInfo(TypedDict):
    dataset: str
    version: str
    codec: str | None
    columns: list[SearchableColumn]


class NewHits(TypedDict):
    hits: list[tuple[int, float]]  # each is a row, and seconds into it
    tally: HitCounts  # of the whole search so far
    rows: int  # in the dataset


class HitInfo(excerpts.ExcerptInfo):
    name: str
    span: tuple[float, float]  # where the hit is in the excerpt, in seconds
    mel: str  # bytes [bands, T] from the highest band down, in base 64
    bands: int


class SearchTask(Task[None]):
    waits_when_cancelled = True  # as it stops, it adds the hits that it was holding back

    def __init__(self, title: str, concordance: Concordance, sounds: RowAudio) -> None:
        self.concordance = concordance
        self.frame_rate = concordance.dataset.layout.frame_rate
        self.snippet = lru_cache(excerpts.KEPT)(self._snippet)
        self._sounds = sounds
        super().__init__(title, concordance.search)

    def report(self, seen: int) -> tuple[int, NewHits]:
        """The revision is the number of hits that the page has."""
        concordance = self.concordance
        hits = [(hit.row, hit.first / self.frame_rate) for hit in concordance.hits[seen:]]
        return seen + len(hits), {"hits": hits, "tally": concordance.counts(), "rows": len(concordance.dataset)}

    def _snippet(self, index: int, version: Version, context: int) -> tuple[Excerpt, str, tuple[float, float]]:
        """The sound around a hit, its row's name, and where the hit is in that sound."""
        if index >= len(self.concordance.hits):
            raise InspectorError(f"The search has no hit {index}. Search again.")
        hit = self.concordance.hits[index]
        item = entry_of(self.concordance.dataset, hit.row)
        start = hit.first / self.frame_rate
        end = min(hit.stop / self.frame_rate, start + LONGEST_SECONDS)
        since = max(0, start - context / 1000)
        excerpt = self._sounds.excerpt(item, since, end + context / 1000, self.lifetime, version == "decoded")
        return excerpt.faded(), item.name, (start - since, end - since)


def _scope(workspace: ThisWorkspace, session: ThisSession) -> Scope:
    """The dataset that the tabs share, or the one that the Dataset tab will open with."""
    position, choice = session.position, DatasetChoice.read(Link(session.query), workspace)
    if position.dataset is not None and position.name == choice.name:
        return Scope(position.name, position.dataset, position.codec)
    return Scope(choice.name, *choice.open(workspace, UNWATCHED))


ThisSearch = Annotated[SearchTask, task_in_url(SearchTask)]
ThisScope = Annotated[Scope, Depends(_scope)]

router = APIRouter(prefix=TASK)


@router.get("/concordance")
def searchable(scope: ThisScope, payload: ThisPayload) -> Response:
    codec = scope.codec.label if scope.codec else None
    columns = list(_columns(scope, payload))
    return json_response(ScopeInfo(dataset=scope.name, version=scope.dataset.version, codec=codec, columns=columns))


@router.post("/concordance")
def search(
    workspace: ThisWorkspace,
    session: ThisSession,
    scope: ThisScope,
    slot: str,
    column: Annotated[int, Body()],
    query: Annotated[str, Body(max_length=1000)],
) -> Response:
    """`slot` is that of the scene on screen, so each tab has a search of its own."""
    concordance = Concordance(scope.dataset, column, query)
    task = SearchTask(f"Finding {query}", concordance, RowAudio(workspace.runner, scope.dataset, scope.codec))
    return json_response(session.tasks.start_and_follow(f"{slot}-concordance", task))


@router.get("/hits/{version}/{context}/sounds/{hit}")
def sound(search: ThisSearch, version: Version, context: Context, hit: PathIndex) -> Response:
    excerpt, name, span = search.snippet(hit, version, context)
    mel = Mel(excerpt.audio.mean().resampled(SNIPPET_RATE), SNIPPET_BANDS)
    levels = np.interp(mel.read(0, max(1, len(mel))), SHOWN_DB, (0, 255)).astype(np.uint8)
    picture = base64.b64encode(levels.T[::-1].tobytes()).decode()
    return json_response(HitInfo(**excerpts.describe(excerpt), name=name, span=span, mel=picture, bands=SNIPPET_BANDS))


@router.get("/hits/{version}/{context}/sounds/{hit}/seconds/{second}")
def samples(
    search: ThisSearch, version: Version, context: Context, hit: PathIndex, second: PathIndex, rate: Rate
) -> Response:
    return excerpts.samples(search.snippet(hit, version, context)[0], second, rate)


def _columns(scope: Scope, payload: ViewerPayload) -> Iterator[SearchableColumn]:
    layout = scope.dataset.layout
    for index, (key, track) in enumerate(payload.scene.tracks.items()):
        model, _, name = key.rpartition(".")
        if not isinstance(track, Tokens) or layout.holds_floats:
            continue
        is_acoustic = name == "acoustic" if model == ROW else bool(scope.codec and model == scope.codec.name)
        is_semantic = name == "semantic" if model == ROW else _made_semantic(scope.dataset, model, name, track)
        if not (is_acoustic or is_semantic):
            continue
        first, stop = (layout.semantic_columns, layout.columns) if is_acoustic else (0, layout.semantic_columns)
        for codebook, column in zip(range(track.values.shape[1]), range(first, stop), strict=False):
            title = layout.column_name(column)
            yield {"track": index, "codebook": codebook, "column": column, "name": title, "spells": bool(track.labels)}


def _made_semantic(dataset: Dataset, model: str, name: str, tokens: Tokens) -> bool:
    """Whether the dataset's semantic columns are this model's, by their labels or by its layout file."""
    if tokens.labels and tokens.labels == dataset.layout.semantic_labels:
        return True
    made = made_by(dataset.stated)
    return made.get("name") == model and made.get("track") == name
