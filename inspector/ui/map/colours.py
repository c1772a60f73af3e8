"""What a map can be coloured by: any field or score, the verdicts, or the audit's findings."""

import base64
from typing import TypedDict

import numpy as np

from inspector.audit.results import current
from inspector.datasets.dataset import Dataset
from inspector.datasets.review.review import VERDICTS, Review
from inspector.datasets.search.scores import saved_scores
from inspector.errors import InspectorError
from inspector.maps.colours import MISSING, MOST_CATEGORIES, OTHER, Colouring, by_finding, categorical, colouring
from inspector.maps.points import Points

FIELD, SCORE, VERDICT, FINDING, LENGTH = "field:", "score:", "verdict", "finding", "length"
TELLING_FIELDS = ("label", "dataset", "class", "genre", "speaker", "folder", "language")
MOST_FIELDS = 200


class LegendEntry(TypedDict):
    code: int
    name: str
    count: int


class ColouringInfo(TypedDict):
    codes: str  # a byte for each point, in base 64
    legend: list[LegendEntry]
    limits: tuple[float, float] | None  # of a scale
    choices: list[tuple[str, str]]  # as they are now: scores may have been added since the map was drawn


class Colours:
    def __init__(self, points: Points) -> None:
        self._points = points

    def choices(self) -> list[tuple[str, str]]:
        """Keys with their names, the most informative first."""
        names = self._points.field_names()[:MOST_FIELDS]
        telling = [name for wanted in TELLING_FIELDS for name in names if name.lower() == wanted]
        best = next((name for name in [*telling, *names[:20]] if self._divides(name)), None)
        fields = [(FIELD + name, name) for name in sorted(names, key=lambda name: name != best)]
        reviewed = []
        if (dataset := self._points.collection.dataset) is not None:
            scores = [(SCORE + name, f"Score: {name}") for name in saved_scores(dataset).names]
            reviewed = [(VERDICT, "Verdict"), (FINDING, "Audit finding"), *scores]
        length = [(LENGTH, "Length in seconds")]
        return [*fields, *length, *reviewed] if best else [*length, *fields, *reviewed]

    def describe(self, key: str) -> ColouringInfo:
        found, missing = self._colouring(key)
        counts = np.bincount(found.codes, minlength=MISSING + 1)
        named = [*enumerate(found.categories or []), (OTHER, "other values"), (MISSING, missing)]
        return {
            "codes": base64.b64encode(found.codes.tobytes()).decode(),
            "legend": [
                {"code": code, "name": name[:200], "count": int(counts[code])} for code, name in named if counts[code]
            ],
            "limits": found.limits,
            "choices": self.choices(),
        }

    def _colouring(self, key: str) -> tuple[Colouring, str]:
        """The colouring, and what to call the points that have no value."""
        points, dataset = self._points, self._points.collection.dataset
        if key.startswith(FIELD):
            name = key.removeprefix(FIELD)
            are_labels = name.lower() in TELLING_FIELDS or name.lower().endswith("_id")
            return colouring([item.fields.get(name) for item in points.entries], are_labels), "no value"
        if key == LENGTH:
            return colouring(np.diff(points.spans)[:, 0].round(2).tolist()), ""
        if key.startswith(SCORE) and dataset is not None:
            scores = saved_scores(dataset)
            if scored := scores.find(key.removeprefix(SCORE)):
                return colouring(scores.columns[scored].take(points.rows).to_pylist()), "not scored"
        if key == VERDICT and dataset is not None:
            verdicts = Review(dataset).verdicts()
            return categorical([verdicts.get(item.row) for item in points.entries], VERDICTS), "not reviewed"
        if key == FINDING and dataset is not None:
            return _by_audit(points, dataset)
        raise InspectorError(f"The map cannot be coloured by {key}. Reload the page.")

    def _divides(self, name: str) -> bool:
        """Whether the field sorts some of the points into a few groups."""
        items = self._points.entries[:: 1 + len(self._points) // 2000]
        kinds = len({str(item.fields.get(name)) for item in items})
        return 1 < kinds <= min(MOST_CATEGORIES, len(items) / 2)


def _by_audit(points: Points, dataset: Dataset) -> tuple[Colouring, str]:
    """From every saved audit of the present data and layout. A row that was not checked is never shown as clean."""
    results = current(dataset)
    findings: dict[str, list[tuple[int, int]]] = {}
    for finding in sorted((it for result in results for it in result.findings), key=lambda it: it.severity):
        findings.setdefault(finding.title, []).extend(finding.rows)
    rest = "no finding, or not checked" if results else "not audited"
    if any(result.rows_checked == result.rows for result in results):
        rest = "no finding"
    return by_finding(points.rows, findings), rest
