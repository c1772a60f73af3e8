"""Where a dataset's audits are saved, and which rows they found, so that findings are columns like any other."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from inspector.datasets.dataset import Dataset
from inspector.storage import cache
from inspector.storage.locations import base_name, is_url

VERSION = 1  # of the stored format, which `audit/results.py` writes

Severity = Literal["error", "warning"]
# Each check gives findings of one kind, and is named by it.
Kind = Literal[
    "shift", "orphan", "mismatch", "row-count", "truncated", "unreadable", "zeros", "empty", "out-of-range",
    "interior-pad", "ragged", "codebook", "channels", "duplicate", "duration", "metadata", "source-missing", "stuck",
    "slip", "stray", "unfinished", "corrupt",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Findings:
    """One finding may cover millions of rows, so they are kept as ranges."""

    ranges: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)  # [N, first and last] by kind and severity
    audits: int = 0  # that they come from

    @property
    def kinds(self) -> list[str]:
        """Those with errors come first."""
        return list(dict.fromkeys(kind for kind, _ in self.ranges))

    def of_row(self, row: int) -> dict[str, str]:
        """The worst severity of each kind that was found in the row."""
        found: dict[str, str] = {}
        for (kind, severity), ranges in self.ranges.items():
            if ((ranges[:, 0] <= row) & (row <= ranges[:, 1])).any():
                found.setdefault(kind, severity)
        return found

    def labelled(self, kind: str | None) -> list[tuple[str, np.ndarray]]:
        """The ranges under their kinds or, of one kind, under their severities. The worst come first."""
        if kind is None:
            return [(each, ranges) for (each, _), ranges in self.ranges.items()]
        return [(severity, ranges) for (each, severity), ranges in self.ranges.items() if each == kind]


def version_of(dataset: Dataset) -> str:
    """Changes with the dataset's files, but not with the name or the codec that they were opened with."""
    return cache.digest(dataset.store.version, None if dataset.metadata is None else dataset.metadata.version)


def layout_of(dataset: Dataset) -> dict[str, Any]:
    """How its rows are read and paired, as an audit records it."""
    fields = dataset.stated.model_dump(include={"preset", "stream", "source_field", "offset_field", "duration_field"})
    fields["preset"] = fields["preset"] and base_name(fields["preset"])
    return json.loads(json.dumps(asdict(dataset.layout) | fields))


@dataclass(frozen=True)
class Subject:
    """A dataset as it is now, and as it is read now. Only audits of just that say anything of its rows."""

    version: str
    shape: str | None
    layout: str  # JSON, so that it can be the key of a cache

    @classmethod
    def of(cls, dataset: Dataset) -> "Subject":
        # An audit may listen through another codec, so what only a codec tells does not count.
        from_codec = [key for key in ("frame_rate", "codebook_size") if dataset.basis.get(key) != "stated"]
        if not (dataset.has_codes and dataset.store.layout.strides):
            from_codec.append("strides")
        layout = {key: value for key, value in layout_of(dataset).items() if key not in from_codec}
        return cls(version_of(dataset), dataset.layout.shape if dataset.has_codes else None, json.dumps(layout))

    def fits(self, version: str, shape: str, layout: Mapping[str, Any] | None) -> bool:
        """Release 0.1.0 recorded no layout, so its audits are judged by their shape."""
        if version != self.version or self.shape not in (None, shape):
            return False
        return all((layout or {}).get(key, value) == value for key, value in json.loads(self.layout).items())


def folder_of(dataset: Dataset) -> Path:
    store = dataset.path if is_url(dataset.path) else Path(dataset.path).resolve()
    return cache.data_root() / "audits" / cache.digest(store)


def saved_findings(dataset: Dataset) -> Findings:
    """Of every audit that was made of the present data, in its present layout."""
    try:
        files = frozenset((path, path.stat().st_mtime_ns) for path in folder_of(dataset).glob("*.json"))
    except OSError:
        return Findings()
    return _read(files, Subject.of(dataset))


@lru_cache(8)  # it is asked for with every page of the table
def _read(files: frozenset[tuple[Path, int]], subject: Subject) -> Findings:
    found: dict[tuple[str, str], list[np.ndarray]] = {}
    audits = 0
    for path, _ in sorted(files):
        with suppress(OSError, ValueError, KeyError, TypeError):  # a damaged audit is left out
            audit = json.loads(path.read_bytes())
            is_current = subject.fits(audit["dataset_version"], audit["shape"], audit.get("layout"))
            if not is_current or audit["inspector_audit"] > VERSION:
                continue
            audits += 1
            for finding in audit["findings"]:
                if finding["rows"]:
                    ranges = np.array(finding["rows"], np.int64).reshape(-1, 2)
                    found.setdefault((finding["kind"], finding["severity"]), []).append(ranges)
    worst_first = sorted(found, key=lambda key: key[1] != "error")
    return Findings({key: np.concatenate(found[key]) for key in worst_first}, audits)
