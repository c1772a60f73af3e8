"""What rows can be filtered, sorted and grouped by: a metadata field, or something that Inspector knows of them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from inspector.datasets.audits import Kind, Severity, saved_findings
from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.records import fold
from inspector.datasets.ranges import parse_ranges
from inspector.datasets.review.review import VERDICTS, LabelKind, Review
from inspector.datasets.search.fields import COMPARISONS, Fields, as_number
from inspector.datasets.search.query import Operator
from inspector.datasets.search.scores import CER, CODEC_MEASURES, SOURCE_MEASURES, saved_scores
from inspector.datasets.search.sorting import NO_RANK, by_number
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.text import listed

OWN_COLUMNS = ("length", "frames", "row", "verdict", "tag", "reviewer")
FIELD_PREFIX = "meta."  # for a field that has one of those names
LABEL_COLUMNS: dict[str, LabelKind] = {"verdict": "verdict", "tag": "tag", "tags": "tag", "reviewer": "reviewer"}
FINDING_COLUMNS = {f"finding.{kind}" for kind in get_args(Kind)}
MOST_LABELS = 200


@dataclass(frozen=True)
class Groups:
    """The rows that share a value, as = compares them."""

    codes: np.ndarray  # of each row's group, or -1 if it has no value
    labels: Callable[[Sequence[int]], list[str]]  # gives the values of a few groups
    nothing: str  # the value that = takes for the rows without one
    overlapping: list[str] | None = None  # every value, if a row may have more than the one that it is grouped by


class Column(ABC):
    """Every result has one item for each row of the store."""

    name: str

    @abstractmethod
    def matching(self, operator: Operator, values: Sequence[str]) -> np.ndarray:
        """Whether each row's value matches. Only = takes several values."""

    @abstractmethod
    def order(self, descending: bool) -> np.ndarray:
        """The rows, with those that have no value last."""

    @abstractmethod
    def categories(self, most: int) -> tuple[list[str], np.ndarray]:
        """The commonest values, and which of them each row has: -1 for another, or none."""

    def numbers(self) -> np.ndarray | None:
        """None unless its values are numbers."""
        return None

    def groups(self) -> Groups:
        labels, codes = self.categories(MOST_LABELS)
        return Groups(codes, lambda wanted: [labels[code] for code in wanted], "none", labels)

    def _number(self, text: str) -> float:
        if (number := as_number(text)) is None:
            raise InspectorError(f"The filter compares {self.name} with {text[:40]!r}. Give a number.")
        return number


def column_named(name: str, dataset: Dataset, review: Review, job: Job) -> Column:
    own = name.lower()
    if own == "row":
        return _Numbers(own, np.arange(len(dataset), dtype=np.int32))
    if own == "frames" and not dataset.has_codes:
        raise InspectorError("The filter names frames, but this dataset has no codes. Use length, which is in seconds.")
    if own == "frames":
        return _Numbers(own, dataset.lengths(job))
    if own in LABEL_COLUMNS:
        return _Labels(own, len(dataset), review.labels(LABEL_COLUMNS[own], job))
    scores = saved_scores(dataset)
    if scored := scores.find(name):
        return _Numbers(scored, scores.numbers(scored))
    fields = None if own == "length" else dataset.fields(job)
    if own in FINDING_COLUMNS and not (fields and own in map(fold, fields.names)):
        return _Findings(own, dataset)  # and not a key inside a field that is called "finding"
    aliases = dataset.field_names.id_fields if own == "id" else ()
    if fields and (found := fields.find(name, name.removeprefix(FIELD_PREFIX), *aliases)) is not None:
        return _Field(found, len(dataset), fields)
    if own in ("length", "duration"):
        return _Numbers(own, dataset.seconds(job).astype(np.float64, copy=False).round(6))
    if own.partition(".")[0] == "finding":
        return _Findings(own, dataset)
    if own.rpartition(".")[2] in (*SOURCE_MEASURES, CER, *CODEC_MEASURES):
        raise InspectorError(
            f"The filter names {name[:40]}, which has not been measured on this data as it is now. Score it in the "
            "Dataset tab, or with `inspector score`."
        )
    names = column_names(fields, scores.names)
    raise InspectorError(
        f"The filter names {name[:40]!r}, which is no field. Choose from {listed(names, 30)}; or "
        "put text that you search for in quotes."
    )


def column_names(fields: Fields | None, scores: Sequence[str] = ()) -> list[str]:
    return [*(filter_name(name, scores) for name in (fields.names if fields else ())), *scores, *OWN_COLUMNS]


def filter_name(field: str, scores: Sequence[str]) -> str:
    """The name that a filter takes for a metadata field. A CSV file's first field often has none of its own."""
    is_taken = field.lower() in ("", *OWN_COLUMNS, *LABEL_COLUMNS, *map(str.lower, scores))
    return FIELD_PREFIX + field if is_taken or field.startswith("-") else field  # sort:-x would mean the field x


def fitted(values: np.ndarray, rows: int, missing: object) -> np.ndarray:
    """The records' values, cut or padded with `missing` to one for each row."""
    return values[:rows] if len(values) >= rows else np.r_[values, np.full(rows - len(values), missing, values.dtype)]


class _Field(Column):
    def __init__(self, name: str, rows: int, fields: Fields) -> None:
        self.name, self._rows, self._fields = name, rows, fields

    def matching(self, operator: Operator, values: Sequence[str]) -> np.ndarray:
        name, fields, value = self.name, self._fields, values[0]
        if operator == "=":
            return fitted(fields.equal_to(name, values), self._rows, bool({"", "null"} & {*values}))
        if operator == "~":
            return fitted(fields.containing(name, value), self._rows, False)
        if operator == "~~":
            return fitted(fields.containing_exactly(name, value), self._rows, False)
        if operator == "~=":
            return fitted(fields.having_word(name, value), self._rows, False)
        is_number = fields.is_numeric(name) or (as_number(value) is not None and not value.startswith("00"))
        return fitted(fields.compared(name, operator, self._number(value) if is_number else value), self._rows, False)

    def order(self, descending: bool) -> np.ndarray:
        records = self._fields.order(self.name, descending)
        return np.r_[records[records < self._rows], np.arange(len(records), self._rows, dtype=np.int32)]

    def categories(self, most: int) -> tuple[list[str], np.ndarray]:
        labels, codes = self._fields.categories(self.name, most)
        return labels, fitted(codes, self._rows, -1)

    def numbers(self) -> np.ndarray | None:
        if not self._fields.is_numeric(self.name):
            return None
        return fitted(self._fields.parsed(self.name), self._rows, np.nan)

    def groups(self) -> Groups:
        ranks = fitted(self._fields.ranks(self.name), self._rows, NO_RANK)

        def labels(wanted: Sequence[int]) -> list[str]:
            return self._fields.values_at(self.name, [int(np.argmax(ranks == rank)) for rank in wanted])

        return Groups(ranks, labels, "")


class _Numbers(Column):
    def __init__(self, name: str, values: np.ndarray) -> None:
        self.name, self._values = name, values

    def matching(self, operator: Operator, values: Sequence[str]) -> np.ndarray:
        if operator.startswith("~"):
            raise InspectorError(f"The filter searches {self.name} for text, but it is a number. Use =, < or >.")
        if operator != "=":
            return COMPARISONS[operator](self._values, self._number(values[0]))
        if self.name != "row":
            found = np.isin(self._values, [self._number(value) for value in values if value not in ("", "null")])
            return found | np.isnan(self._values) if {"", "null"} & {*values} else found
        found = np.zeros(len(self._values), bool)
        for rows in parse_ranges(",".join(values), len(found), "The filter's row ="):
            found[rows.start : rows.stop] = True
        return found

    def order(self, descending: bool) -> np.ndarray:
        return by_number(self._values, descending)

    def categories(self, most: int) -> tuple[list[str], np.ndarray]:
        raise InspectorError(
            f"The filter groups rows by {self.name}, which has no groups. Name a field, such as dataset."
        )

    def numbers(self) -> np.ndarray:
        return self._values


class _Labels(Column):
    """What reviewers said of a few rows."""

    def __init__(self, name: str, rows: int, labels: Mapping[int, Collection[str]]) -> None:
        self.name, self._rows, self._labels = name, rows, labels

    def matching(self, operator: Operator, values: Sequence[str]) -> np.ndarray:
        wanted = {value.casefold() for value in values}
        if operator not in ("=", "~") or (self.name == "verdict" and not wanted <= {*VERDICTS, "none"}):
            choices = "good, bad, unsure or none" if self.name == "verdict" else "a name"
            raise InspectorError(
                f"The filter's {self.name}{operator}{values[0][:40]} fits nothing. Use = with {choices}."
            )
        found = np.full(self._rows, "none" in wanted)
        for row, labels in self._labels.items():
            texts = [label.casefold() for label in labels]
            found[row] = any(each in text if operator == "~" else each == text for each in wanted for text in texts)
        return found

    def order(self, descending: bool) -> np.ndarray:
        first = np.array(sorted(self._labels, key=lambda row: sorted(self._labels[row]), reverse=descending), np.int32)
        return np.r_[first, np.delete(np.arange(self._rows, dtype=np.int32), first)]

    def categories(self, most: int) -> tuple[list[str], np.ndarray]:
        names = sorted({min(labels) for labels in self._labels.values()})[:most]
        codes = np.full(self._rows, -1, np.int32)
        for row, labels in self._labels.items():
            codes[row] = names.index(min(labels)) if min(labels) in names else -1
        return names, codes

    def groups(self) -> Groups:
        """Letter case makes no difference, as with =. A row with several labels counts under the commonest."""
        spellings = {label.casefold(): label for labels in self._labels.values() for label in sorted(labels)}
        folded = {row: {label.casefold() for label in labels} for row, labels in self._labels.items()}
        counts = Counter(label for labels in folded.values() for label in sorted(labels))
        numbers = {label: number for number, (label, _) in enumerate(counts.most_common(MOST_LABELS))}
        codes = np.full(self._rows, -1, np.int32)
        for row, labels in folded.items():
            codes[row] = min((numbers[label] for label in labels if label in numbers), default=-1)
        names = [spellings[label] for label in numbers]
        return Groups(codes, lambda wanted: [names[code] for code in wanted], "none", names)


class _Findings(Column):
    """`finding` holds the kinds that the audits found in a row, and `finding.KIND` the severity of one kind."""

    def __init__(self, name: str, dataset: Dataset) -> None:
        findings = saved_findings(dataset)
        if not findings.audits:
            raise InspectorError(f"The filter names {name[:40]}, but this data has no audit as it is now. Audit it.")
        kind = name.partition(".")[2]
        if kind and kind not in get_args(Kind):
            kinds = ", ".join(get_args(Kind))
            raise InspectorError(f"The filter names {name[:40]}, which is no kind of finding. Choose from {kinds}.")
        self.name, self._rows = name, len(dataset)
        self._labelled = findings.labelled(kind or None)
        self._values = (*get_args(Severity if kind else Kind), "none")

    def matching(self, operator: Operator, values: Sequence[str]) -> np.ndarray:
        if operator != "=":
            raise InspectorError(f"The filter's {self.name}{operator}{values[0][:40]} fits nothing. Use = or !=.")
        wanted = {value.casefold() for value in values}
        if unknown := sorted(wanted.difference(self._values)):  # or a slip would pass for a clean result
            raise InspectorError(
                f"The filter's {self.name}={unknown[0][:40]} fits nothing. Choose from {', '.join(self._values)}."
            )
        found = self._codes(wanted) >= 0
        return found | (self.categories(MOST_LABELS)[1] < 0) if "none" in wanted else found

    def order(self, descending: bool) -> np.ndarray:
        codes = self.categories(MOST_LABELS)[1]
        return by_number(np.where(codes < 0, np.nan, codes), descending)

    def categories(self, most: int) -> tuple[list[str], np.ndarray]:
        labels = list(dict.fromkeys(label for label, _ in self._labelled))[:most]
        return labels, self._codes(labels)

    def _codes(self, labels: Collection[str]) -> np.ndarray:
        """Which of these labels each row has, or -1. Of several, the worst counts."""
        numbers = {label: number for number, label in enumerate(labels)}
        codes = np.full(self._rows, -1, np.int32)
        for label, ranges in reversed(self._labelled):
            for first, last in ranges.tolist() if label in numbers else ():
                codes[first : last + 1] = numbers[label]
        return codes
