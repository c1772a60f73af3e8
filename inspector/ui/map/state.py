"""One visitor's map: its points, and all that the page asks to have worked out from them."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NotRequired, TypedDict

import numpy as np

from inspector.analysis.neighbours import highest
from inspector.analysis.tsne import MOST_ARRANGED
from inspector.datasets.metadata.records import as_shown
from inspector.datasets.row_audio import Excerpt
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.maps.neighbourhoods import DUPLICATE_SIMILARITY, Neighbourhoods
from inspector.maps.points import Points, ProjectionName
from inspector.media.clip import open_clip
from inspector.storage.locations import is_url
from inspector.text import counted
from inspector.ui.map.colours import Colours
from inspector.ui.tasks import Task
from inspector.ui.viewer import excerpts
from inspector.ui.wording import all_for_page

LISTED = 20  # neighbours or outliers
MOST_DUPLICATES = 2000  # points
MOST_FIELDS = 24  # that are shown of a point
LONGEST_FIELD = 400  # characters
MOST_REASONS = 100
MAP_SLOT, ARRANGE_SLOT, LIST_SLOT = "map", "map-arrange", "map-list"


class PointList(TypedDict):
    points: list[int]
    scores: list[float]
    groups: NotRequired[list[int]]  # of near-duplicates: each point's group
    total: NotRequired[int]  # of near-duplicates, listed or not


class MapInfo(TypedDict):
    title: str
    details: list[str]  # shown beside the title
    count: int  # of points
    noun: str  # for what was mapped, such as "row"
    dataset: str | None  # its name in the Dataset tab
    notes: Sequence[str]
    skipped: int
    skippedReasons: Sequence[str]
    takesText: bool
    colourings: list[tuple[str, str]]
    arranged: int  # the most points that t-SNE arranges
    duplicateSimilarity: float


class PointInfo(TypedDict):
    point: int
    row: int
    name: str
    start: float
    end: float
    fields: list[tuple[str, str]]
    clip: dict[str, str | float] | None  # a link to its source in the Inspect tab


class MapView:
    def __init__(self, points: Points, choice: str, dataset_name: str | None = None) -> None:
        """`dataset_name` opens the same dataset in the Dataset tab, if `choice` does not."""
        self.points = points
        self.colours = Colours(points)
        self.lifetime = Job()
        self.excerpt = lru_cache(excerpts.KEPT)(self._excerpt)
        self._choice, self._dataset_name = choice, dataset_name or choice
        self._places: dict[str, np.ndarray] = {"pca": points.places("pca", self.lifetime)}
        self._neighbourhoods: Neighbourhoods | None = None

    @property
    def is_stale(self) -> bool:
        """Whether its store has changed since, so that its points may be of other rows."""
        dataset = self.points.collection.dataset
        return dataset is not None and dataset.is_stale

    @cached_property
    def description(self) -> MapInfo:
        points, model = self.points, self.points.embedder.model
        collection = points.collection
        items = len(np.unique(points.rows))
        size = counted(items, collection.noun)
        if items < len(points):
            size = f"{counted(len(points), 'point')} from {size}"
        return {
            "title": self._choice,
            "details": [size, points.embedder.about],
            "count": len(points),
            "noun": collection.noun,
            "dataset": self._dataset_name if collection.dataset is not None else None,
            "notes": all_for_page(points.notes),
            "skipped": len(points.skipped),
            "skippedReasons": all_for_page(points.skipped[:MOST_REASONS]),
            "takesText": bool(model and model.info.prompted),
            "colourings": self.colours.choices(),
            "arranged": MOST_ARRANGED,
            "duplicateSimilarity": DUPLICATE_SIMILARITY,
        }

    def describe_point(self, index: int) -> PointInfo:
        item = self.points.entries[self.checked(index)]
        start, end = self.points.spans[index].tolist()
        fields = [(key, as_shown(value)[:LONGEST_FIELD]) for key, value in item.fields.items() if value is not None]
        source = item.source if item.source and not is_url(item.source.location) else None
        return {
            "point": index,
            "row": item.row,
            "name": item.name,
            "start": start,
            "end": end,
            "fields": fields[:MOST_FIELDS],
            "clip": {"clip": source.location, "t": source.offset + start} if source else None,
        }

    def checked(self, index: int) -> int:
        if not 0 <= index < len(self.points):
            raise InspectorError(f"The map has no point {index}. Reload the page.")
        return index

    def places(self, projection: ProjectionName) -> np.ndarray:
        if projection not in self._places:
            raise InspectorError("The points are not arranged yet. Choose the projection again.")
        return self._places[projection]

    def arrange(self, projection: ProjectionName, job: Job) -> None:
        if projection not in self._places:
            self._places[projection] = self.points.places(projection, job)

    def list_near_point(self, index: int) -> PointList:
        space = self.points.space
        scores = space.unit @ space.unit[self.checked(index)]
        scores[index] = -np.inf
        return _listing(highest(scores, min(LISTED, len(space) - 1)), scores)

    def list_near_clip(self, location: str, name: str, job: Job) -> PointList:
        points = self.points
        vector = points.embedder.embed_clip(open_clip(location, job, name), points.track, job)
        if len(vector) != len(points.space.mean):
            raise InspectorError(f"{name}: its vector does not fit the stored ones. Draw the map with a model.")
        scores = points.space.similarity(vector)
        return _listing(highest(scores, LISTED), scores)

    def list_for_text(self, text: str, job: Job) -> PointList:
        scores = self.points.embedder.score(self.points.space.originals(), self.points.track, text, job)
        return _listing(highest(scores, LISTED), scores)

    def list_outliers(self, job: Job) -> PointList:
        compared = self._compared(job)
        a_fifth = (len(self.points) + 3) // 5  # so that a small map is not all outliers
        return _listing(compared.outliers(min(LISTED, a_fifth)), compared.closeness())

    def list_duplicates(self, job: Job) -> PointList:
        compared = self._compared(job)
        groups = compared.duplicates()
        members = np.concatenate([np.zeros(0, int), *groups])
        numbers = np.repeat(np.arange(len(groups)), list(map(len, groups)))[:MOST_DUPLICATES]
        listing = _listing(members[:MOST_DUPLICATES], compared.similarities.max(axis=1, initial=-1))
        return listing | {"groups": numbers.tolist(), "total": len(members)}

    def _compared(self, job: Job) -> Neighbourhoods:
        self._neighbourhoods = self._neighbourhoods or Neighbourhoods(self.points.space.unit, self.points.rows, job)
        return self._neighbourhoods

    def _excerpt(self, index: int) -> Excerpt:
        item = self.points.entries[self.checked(index)]
        start, end = self.points.spans[index].tolist()
        return self.points.embedder.audio.excerpt(item, start, end, self.lifetime)


class MapTask(Task[MapView]):
    def report(self, seen: int) -> tuple[int, MapInfo | None]:
        return 0, self.result().description if self.succeeded else None

    @property
    def is_outdated(self) -> bool:
        return self.succeeded and self.result().is_stale

    def close(self) -> None:
        super().close()
        if self.succeeded:
            self.result().lifetime.cancel()


def _listing(points: np.ndarray, scores: np.ndarray) -> PointList:
    return {"points": points.tolist(), "scores": scores[points].tolist()}
