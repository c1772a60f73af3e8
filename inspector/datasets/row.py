"""One row of a dataset: its codes, its record and its source."""

from dataclasses import dataclass
from typing import Any

import inspector.tracks
from inspector.datasets.layout.layout import Codes
from inspector.datasets.metadata.field_names import SourceSpan
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.media.clip import Clip


@dataclass(frozen=True, eq=False)
class Row:
    index: int
    id: str | None
    fields: dict[str, Any]
    tracks: dict[str, Codes]  # "semantic" and "acoustic", or "latents"; without the trailing pad
    source: SourceSpan | None
    warnings: tuple[str, ...]
    codec: str | None = None  # that its dataset names

    @property
    def name(self) -> str:
        return f"Row {self.index}"

    @property
    def codes(self) -> Codes:
        """The track that a codec decodes: the acoustic tokens, or the latents."""
        return [*self.tracks.values()][-1]

    @property
    def frames(self) -> int:
        return len(self.codes)

    @property
    def duration(self) -> float:
        return self.codes.end

    def open_source(self, job: Job = UNWATCHED) -> Clip:
        """The sound that this row was made from. Only its own span is read."""
        if self.source is None:
            raise InspectorError(f"{self.name}: names no source. Check the metadata and --source-field.")
        return self.source.open(job)

    def _repr_html_(self) -> str | None:
        return inspector.tracks.embed_in_notebook(self)
