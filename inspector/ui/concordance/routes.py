"""The routes of the viewer's concordance panel."""

import base64
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi import Path as InPath

from inspector.analysis.mel import SHOWN_DB, Mel
from inspector.concordance.search import Concordance
from inspector.datasets.dataset import Dataset
from inspector.datasets.listing import entry_of
from inspector.datasets.row_audio import Excerpt, RowAudio
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Background, Job
from inspector.maps.extracted import made_by
from inspector.models.specs import ModelSpec
from inspector.scene import ROW
from inspector.settings import LayoutOptions
from inspector.tracks import Tokens
from inspector.ui.polling import state_of
from inspector.ui.viewer import excerpts
from inspector.ui.viewer.payload import ViewerPayload
from inspector.ui.viewer.routes import PathIndex, Rate, ThisExhibit, ThisVisit, json_response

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


class Search:
    def __init__(self, serial: int, concordance: Concordance, sounds: RowAudio) -> None:
        self.serial, self.concordance = serial, concordance
        self.frame_rate = concordance.dataset.layout.frame_rate
        self.work, self.lifetime = Background(concordance.search), Job()
        self.snippet = lru_cache(excerpts.KEPT)(self._snippet)
        self._sounds = sounds

    def _snippet(self, index: int, version: Version, context: int) -> tuple[Excerpt, dict[str, Any]]:
        """The sound of a hit, and where the hit is in that."""
        if index >= len(self.concordance.hits):
            raise InspectorError(f"The search has no hit {index}. Search again.")
        hit = self.concordance.hits[index]
        item = entry_of(self.concordance.dataset, hit.row)
        start = hit.first / self.frame_rate
        end = min(hit.stop / self.frame_rate, start + LONGEST_SECONDS)
        since = max(0, start - context / 1000)
        excerpt = self._sounds.excerpt(item, since, end + context / 1000, self.lifetime, version == "decoded")
        return excerpt.faded(), {"name": item.name, "span": [start - since, end - since]}

    def close(self) -> None:
        self.work.job.cancel()
        self.lifetime.cancel()


class Searches(dict[str, Search]):
    """A visitor's latest in each tab."""

    def close(self) -> None:
        for search in list(self.values()):
            search.close()


async def _searches(owner: ThisVisit) -> Searches:
    return owner.keep("searches", Searches)


TheseSearches = Annotated[Searches, Depends(_searches)]


async def _search(searches: TheseSearches, serial: int) -> Search:
    for search in list(searches.values()):
        if search.serial == serial:
            return search
    raise InspectorError("This search is no longer on the server. Search again.")


def _scope(request: Request, owner: ThisVisit) -> Scope:
    """The Dataset tab's dataset, or the one that it will open with."""
    place, workspace = owner.place, request.app.state.workspace
    if place.dataset is not None:
        return Scope(place.name, place.dataset, place.codec)
    name = next(iter(workspace.datasets))
    dataset = workspace.open_dataset(name, LayoutOptions(), UNWATCHED)
    return Scope(name, dataset, workspace.models.codec_named(dataset.codec) if dataset.codec else None)


ThisSearch = Annotated[Search, Depends(_search)]
ThisScope = Annotated[Scope, Depends(_scope)]

router = APIRouter()


@router.get("/showings/{tab}/{serial}/concordance")
def searchable(scope: ThisScope, exhibit: ThisExhibit) -> Response:
    """For each track on show whose tokens the dataset holds, the columns of the dataset that they are in."""
    about = {"dataset": scope.name, "version": scope.dataset.version, "codec": scope.codec and scope.codec.label}
    return json_response(about | {"columns": list(_columns(scope, exhibit))})


@router.post("/showings/{tab}/{serial}/concordance")
def start(
    request: Request,
    owner: ThisVisit,
    searches: TheseSearches,
    scope: ThisScope,
    tab: str,
    column: int,
    query: Annotated[str, Query(max_length=1000)],
) -> Response:
    concordance = Concordance(scope.dataset, column, query)
    if tab in searches:
        searches[tab].close()
    sounds = RowAudio(request.app.state.workspace.runner, scope.dataset, scope.codec)
    search = searches[tab] = Search(owner.serial(), concordance, sounds)
    return json_response({"url": f"{owner.url}/searches/{search.serial}"})


@router.get("/searches/{serial}/state")
def state(search: ThisSearch, seen: Annotated[int, Query(ge=0)] = 0) -> Response:
    """Has the hits from number `seen` on, each as its row and its start in seconds."""
    answer, concordance = state_of(search.work), search.concordance
    if answer["cancelled"]:
        search.work.wait(1)  # for the hits that it was holding back
    hits = [[hit.row, hit.first / search.frame_rate] for hit in concordance.hits[seen:]]
    tally = asdict(concordance.counts())
    return json_response(answer | {"tally": tally, "hits": hits, "rows": len(concordance.dataset)})


@router.post("/searches/{serial}/cancel")
async def cancel(search: ThisSearch) -> None:
    search.work.job.cancel()


@router.get("/searches/{serial}/{version}/{context}/sounds/{hit}")
def sound(search: ThisSearch, version: Version, context: Context, hit: PathIndex) -> Response:
    """With its mel spectrogram, as bytes [bands, T] from the highest band down."""
    excerpt, about = search.snippet(hit, version, context)
    mel = Mel(excerpt.audio.mean().resampled(SNIPPET_RATE), SNIPPET_BANDS)
    levels = np.interp(mel.read(0, max(1, len(mel))), SHOWN_DB, (0, 255)).astype(np.uint8)
    picture = {"mel": base64.b64encode(levels.T[::-1].tobytes()).decode(), "bands": SNIPPET_BANDS}
    return json_response(excerpts.describe(excerpt) | about | picture)


@router.get("/searches/{serial}/{version}/{context}/sounds/{hit}/seconds/{second}")
def samples(
    search: ThisSearch, version: Version, context: Context, hit: PathIndex, second: PathIndex, rate: Rate
) -> Response:
    return excerpts.samples(search.snippet(hit, version, context)[0], second, rate)


def _columns(scope: Scope, exhibit: ViewerPayload) -> Iterator[dict[str, Any]]:
    layout = scope.dataset.layout
    for index, (key, track) in enumerate(exhibit.scene.tracks.items()):
        model, _, name = key.rpartition(".")
        if not isinstance(track, Tokens) or layout.holds_floats:
            continue
        is_acoustic = name == "acoustic" if model == ROW else bool(scope.codec and model == scope.codec.name)
        is_semantic = name == "semantic" if model == ROW else _made_semantic(scope.dataset, model, name, track)
        if not (is_acoustic or is_semantic):
            continue
        first, stop = (layout.semantic_columns, layout.columns) if is_acoustic else (0, layout.semantic_columns)
        for codebook, column in zip(range(track.values.shape[1]), range(first, stop), strict=False):
            title = f"codebook {codebook}" if is_acoustic else "semantic" + f" {codebook}" * (stop > 1)
            yield {"track": index, "codebook": codebook, "column": column, "name": title, "spells": bool(track.labels)}


def _made_semantic(dataset: Dataset, model: str, name: str, tokens: Tokens) -> bool:
    """Whether the dataset's semantic columns are this model's, by their labels or by its layout file."""
    made, same_labels = made_by(dataset.stated), tokens.labels and tokens.labels == dataset.layout.semantic_labels
    return bool(same_labels) or (made.get("name"), made.get("track")) == (model, name)
