"""One visitor's map: its points, and all that the page asks to have worked out from them."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from inspector.analysis.neighbours import highest
from inspector.analysis.tsne import MOST_ARRANGED
from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.records import as_shown
from inspector.datasets.row_audio import Excerpt
from inspector.errors import InspectorError
from inspector.jobs import Background, Job
from inspector.maps.neighbourhoods import DUPLICATE_SIMILARITY, Neighbourhoods
from inspector.maps.points import Points, ProjectionName
from inspector.media.clip import open_clip
from inspector.models.specs import ModelSpec
from inspector.storage.locations import is_url
from inspector.text import counted
from inspector.ui.map.colours import Colours
from inspector.ui.polling import succeeded
from inspector.ui.tasks import Tasks
from inspector.ui.viewer import excerpts

LISTED = 20  # neighbours or outliers
MOST_DUPLICATES = 2000  # points
MOST_FIELDS, LONGEST_FIELD = 24, 400  # shown of a point; characters
MOST_REASONS = 100

Listing = dict[str, Any]  # points and their scores; for duplicates, each one's group too


class MapView:
    def __init__(self, points: Points, choice: str, serial: int, dataset_name: str | None = None) -> None:
        """`dataset_name` opens the same dataset in the Dataset tab, if `choice` does not."""
        self.points, self.serial = points, serial
        self.colours = Colours(points)
        self.lifetime = Job()
        self.excerpt = lru_cache(excerpts.KEPT)(self._excerpt)
        self._choice, self._dataset_name = choice, dataset_name or choice
        self._places: dict[str, np.ndarray] = {"pca": points.places("pca", self.lifetime)}
        self._neighbourhoods: Neighbourhoods | None = None
        self.tasks = Tasks()
        self.opened_as: tuple[str, ModelSpec | None] | None = None  # a dataset's version and codec

    @cached_property
    def description(self) -> dict[str, Any]:
        points, model = self.points, self.points.embedder.model
        collection, items = points.collection, len(np.unique(points.rows))
        facts = [counted(len(points), "point")] * (items < len(points)) + [counted(items, collection.noun)]
        return {
            "serial": self.serial,
            "title": self._choice,
            "facts": [" from ".join(facts), points.embedder.about],
            "count": len(points),
            "noun": collection.noun,
            "dataset": self._dataset_name if collection.dataset is not None else None,
            "notes": points.notes,
            "skipped": {"count": len(points.skipped), "reasons": points.skipped[:MOST_REASONS]},
            "takesText": bool(model and model.info.prompted),
            "colourings": self.colours.choices(),
            "arranged": MOST_ARRANGED,
            "duplicateSimilarity": DUPLICATE_SIMILARITY,
        }

    def describe_point(self, index: int) -> dict[str, Any]:
        item, (start, end) = self.points.entries[self.checked(index)], self.points.spans[index].tolist()
        fields = [[key, as_shown(value)[:LONGEST_FIELD]] for key, value in item.fields.items() if value is not None]
        source = item.source if item.source and not is_url(item.source.location) else None
        return {
            "point": index,
            "row": item.row,
            "name": item.name,
            "start": start,
            "end": end,
            "fields": fields[:MOST_FIELDS],
            "clip": source and {"clip": source.location, "t": source.offset + start},
        }

    def checked(self, index: int) -> int:
        if not 0 <= index < len(self.points):
            raise InspectorError(f"The map has no point {index}. Reload the page.")
        return index

    def places(self, projection: ProjectionName) -> np.ndarray:
        if projection not in self._places:
            raise InspectorError("The points are not arranged yet. Choose the projection again.")
        return self._places[projection]

    def arrange(self, projection: ProjectionName, job: Job) -> bool:
        if projection not in self._places:
            self._places[projection] = self.points.places(projection, job)
        return True

    def list_near_point(self, index: int) -> Listing:
        space = self.points.space
        scores = space.unit @ space.unit[self.checked(index)]
        scores[index] = -np.inf
        return _listing(highest(scores, min(LISTED, len(space) - 1)), scores)

    def list_near_clip(self, location: str, name: str, job: Job) -> Listing:
        points = self.points
        vector = points.embedder.embed_clip(open_clip(location, job, name), points.track, job)
        if len(vector) != len(points.space.mean):
            raise InspectorError(f"{name}: its vector does not fit the stored ones. Draw the map with a model.")
        scores = points.space.similarity(vector)
        return _listing(highest(scores, LISTED), scores)

    def list_for_text(self, text: str, job: Job) -> Listing:
        scores = self.points.embedder.score(self.points.space.originals(), self.points.track, text, job)
        return _listing(highest(scores, LISTED), scores)

    def list_outliers(self, job: Job) -> Listing:
        compared, a_fifth = self._compared(job), (len(self.points) + 3) // 5
        return _listing(compared.outliers(min(LISTED, a_fifth)), compared.closeness())

    def list_duplicates(self, job: Job) -> Listing:
        compared = self._compared(job)
        groups = compared.duplicates()
        members = np.concatenate([np.zeros(0, int), *groups])
        numbers = np.repeat(np.arange(len(groups)), list(map(len, groups)))[:MOST_DUPLICATES]
        listing = _listing(members[:MOST_DUPLICATES], compared.similarities.max(axis=1, initial=-1))
        return listing | {"groups": numbers.tolist(), "total": len(members)}

    def close(self) -> None:
        self.lifetime.cancel()
        self.tasks.close()

    def _compared(self, job: Job) -> Neighbourhoods:
        self._neighbourhoods = self._neighbourhoods or Neighbourhoods(self.points.space.unit, self.points.rows, job)
        return self._neighbourhoods

    def _excerpt(self, index: int) -> Excerpt:
        item, (start, end) = self.points.entries[self.checked(index)], self.points.spans[index].tolist()
        return self.points.embedder.audio.excerpt(item, start, end, self.lifetime)


class MapState:
    """The map that a visitor is having made, or is looking at."""

    def __init__(self) -> None:
        self.work: Background[MapView] | None = None
        self.seen = False  # the tab

    def start(self, make: Callable[[Job], MapView]) -> None:
        self.close()
        self.work = Background(make)

    def is_outdated(self, dataset: Dataset, codec: ModelSpec | None) -> bool:
        """Whether the finished map, which is of this dataset, was made with another layout or codec."""
        return bool(self.work and succeeded(self.work) and self.work.result().opened_as != (dataset.version, codec))

    def view(self, serial: int) -> MapView:
        if not (self.work and succeeded(self.work) and self.work.result().serial == serial):
            raise InspectorError("This map is no longer on the server. Choose the collection again.")
        return self.work.result()

    def close(self) -> None:
        if self.work:
            self.work.job.cancel()
            if succeeded(self.work):
                self.work.result().close()


def _listing(points: np.ndarray, scores: np.ndarray) -> Listing:
    return {"points": points.tolist(), "scores": scores[points].tolist()}
