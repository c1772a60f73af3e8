"""A map's points as a table. The Parquet file is described in docs/map.md."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inspector.datasets.metadata.records import as_text
from inspector.errors import InspectorError
from inspector.maps.points import Points
from inspector.storage.atomic import atomic_path
from inspector.storage.locations import shown
from inspector.text import encodable

VERSION = 1
VERSION_KEY = "inspector_map"
OWN_COLUMNS = ("row", "id", "source", "start", "end", "x", "y", "embedding", VERSION_KEY)


def check_destination(path: Path) -> None:
    """Call it before the work. Stores and manifests are Parquet too, so only an earlier map may be replaced."""
    if path.suffix.lower() != ".parquet":
        raise InspectorError(f"{path}: a map is a Parquet file. End its name with .parquet.")
    with suppress(OSError, pa.ArrowInvalid):
        if VERSION_KEY.encode() in (pq.read_schema(path).metadata or {}):
            return
    if path.is_dir() or (path.exists() and path.stat().st_size):
        raise InspectorError(f"{path}: is there already, and is not a map. Choose another name, or remove it.")


def _records(points: Points, places: np.ndarray, chosen: Sequence[int]) -> Iterator[dict[str, Any]]:
    """Each point's columns, except for its embedding."""
    names = _column_names([name for name in points.field_names() if name != "id" or not _ids_are_fields(points)])
    for index in chosen:
        entry, (start, end), (x, y) = points.entries[index], points.spans[index].tolist(), places[index].tolist()
        fields = {column: entry.fields.get(name) for name, column in names.items()}
        source = entry.source and shown(entry.source.location)
        where = {"source": source, "start": start, "end": end, "x": x, "y": y}
        yield {"row": entry.row, "id": entry.id, **fields, **where}


def lines(points: Points, places: np.ndarray, chosen: Sequence[int]) -> Iterator[dict[str, Any]]:
    """For CSV and JSONL, which have no other place for the format's version."""
    return (record | {VERSION_KEY: VERSION} for record in _records(points, places, chosen))


def write_map(path: Path, points: Points, places: np.ndarray, projection: str, chosen: Sequence[int]) -> None:
    table = list(_records(points, places, chosen))
    columns = {encodable(name): _column([record[name] for record in table]) for name in table[0]}
    vectors = points.space.unit[chosen]
    edges = np.arange(len(vectors) + 1) * vectors.shape[1]
    columns["embedding"] = pa.ListArray.from_arrays(edges, vectors.ravel())
    about = {"version": VERSION, "of": points.collection.name, "by": points.embedder.about, "projection": projection}
    with atomic_path(path) as partial:
        pq.write_table(pa.table(columns, metadata={VERSION_KEY: json.dumps(about)}), partial)


def _ids_are_fields(points: Points) -> bool:
    return all(
        as_text(entry.fields["id"]) == entry.id for entry in points.entries if entry.fields.get("id") is not None
    )


def _column_names(fields: Sequence[str]) -> dict[str, str]:
    """A field keeps its name unless that is taken. Letter case is ignored, as it is in SQL."""
    taken, names = set(OWN_COLUMNS), {}
    for field in fields:
        name = field or "meta_"
        while name.lower() in taken:
            name = f"meta_{name}"
        taken.add(name.lower())
        names[field] = name
    return names


def _column(values: list[Any]) -> pa.Array:
    """Numbers and truth values keep their type if the whole column has it. All else is text."""
    kinds = {type(value) for value in values} - {type(None)}
    if kinds and (kinds <= {int, float} or kinds == {bool}):
        with suppress(pa.ArrowInvalid, OverflowError):  # too long a number
            return pa.array(values)
    return pa.array([None if value is None else encodable(as_text(value)) for value in values], pa.string())
