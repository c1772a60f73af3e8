"""Lists with no header: fairseq's `.tsv`, and those of VITS, LJSpeech and their kin. A quote in them is text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice
from typing import Any

import pyarrow as pa

from inspector.datasets.metadata.field_names import NEVER_NUMBERS, ROOT_FIELD
from inspector.datasets.metadata.formats.base import MetadataFormat
from inspector.datasets.metadata.formats.lines import fault_of, first_text, is_comment, numbered_lines
from inspector.datasets.metadata.records import Record, batched, fold
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.storage.files import File
from inspector.text import counted

SAMPLE_LINES = 40


class Fairseq(MetadataFormat):
    """The root folder, and then a path and a count of samples on each line."""

    suffixes = ()  # `.tsv` is Delimited's

    def recognizes(self, file: File) -> bool:
        first = _first_lines(file)
        if len(first) < 2 or "\t" in first[0].rstrip() or is_media(first[0]):
            return False
        return re.fullmatch(r"[^\t]+\.\w+\t *\d+\s*", first[1]) is not None

    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        return batched(self._records(file, job))

    def _records(self, file: File, job: Job) -> Iterator[Record]:
        lines = _lines(file, job)
        root = next(lines)[1].strip()
        for number, line in lines:
            path, _, samples = (cell.strip() for cell in line.partition("\t"))
            if fault := fault_of(line):
                yield Record(number, {}, fault)
            elif path and re.fullmatch("[0-9]{1,15}", samples):
                yield Record(number, {"path": path, "num_samples": int(samples), ROOT_FIELD: root})
            else:
                yield Record(number, {}, "is not a path, a tab and a count of samples")


class FileList(MetadataFormat):
    """A path or an id on each line, and perhaps a speaker and a text, between bars."""

    suffixes = ()

    def recognizes(self, file: File) -> bool:
        rows = [_cells(line) for line in _first_lines(file)]
        if rows and _is_title(rows[0]):
            listed = next((row for row in rows if not _is_title(row)), [""])
            return len(listed) > 1 and is_media(listed[0].strip())
        first, *rest = rows[0] if rows else [""]
        if "\t" in first:
            return False
        if is_media(first.strip()):
            return bool(rest) or not re.search("[,;]", first)
        is_id = re.fullmatch(r"[^\s,;<]*\d[^\s,;<]*", first.strip())  # the bar of a token's "<|" is no border
        return bool(is_id and rest) and not any(fold(cell) in NEVER_NUMBERS for cell in rest)

    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        return batched(self._records(file, job))

    def _records(self, file: File, job: Job) -> Iterator[Record]:
        lines = dropwhile(lambda numbered: _is_title(_cells(numbered[1])), _lines(file, job))
        sample = list(islice(lines, SAMPLE_LINES))
        names = _column_names([_cells(line) for _, line in sample])
        for number, line in chain(sample, lines):
            first, *cells = (cell.strip() for cell in _cells(line, len(names)))  # a further bar is text
            if fault := fault_of(line):
                yield Record(number, {}, fault)
            elif len(cells) < len(names) and names[0] != "text":
                yield Record(number, {}, f"has {counted(len(cells) + 1, 'cell')}, where others have {len(names) + 1}")
            else:
                fields: dict[str, Any] = {name: cell or None for name, cell in zip(names, cells, strict=False)}
                if re.fullmatch("0|[1-9][0-9]{0,14}", fields.get("speaker") or ""):
                    fields["speaker"] = int(fields["speaker"])
                if is_media(first):
                    yield Record(number, {"path": first, **fields})
                else:
                    path = f"{first}.wav" if "/" in first else f"wavs/{first}.wav"
                    yield Record(number, {"id": first, **fields, "path": path})


def _cells(line: str, most_cuts: int = -1) -> list[str]:
    """Quotes are text, unless they are round the path too, as when a spreadsheet has saved the list."""
    if re.match(r'"[^"|]+"\|', line):
        return next(csv.reader([line], delimiter="|"))
    return line.split("|", most_cuts)


def _is_title(cells: list[str]) -> bool:
    return cells[0] == "sep=" or not (is_media(cells[0].strip()) or any(map(str.strip, cells[1:])))


def _column_names(rows: list[list[str]]) -> list[str]:
    """Of the cells after the first. Each toolkit has an order of its own, so the cells have to tell."""
    widths = Counter(map(len, rows))
    width = max(sorted(widths), key=widths.__getitem__)
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))[1:]
    if len(columns) < 2:
        return ["text"][: len(columns)]
    second, third = columns[:2]
    if len(columns) > 2 and all(re.fullmatch(r"[A-Za-z]{2,3}([-_]\w+)?", cell.strip()) for cell in third):
        names = ["speaker", "language", "text"]  # GPT-SoVITS and Bert-VITS2
    elif _are_numbers(second):
        names = ["speaker", "text"]
    elif _are_numbers(third):
        names = ["text", "speaker"]  # StyleTTS 2
    elif sum(map(_are_alike, second, third)) * 2 >= len(second):
        names = ["text", "normalized_text"]  # LJSpeech
    elif _variety(second) <= _variety(third):
        names = ["speaker", "text"]
    else:
        names = ["text", "speaker"]
    return names + [f"column_{position}" for position in range(len(names) + 2, width + 1)]


def _are_numbers(cells: Sequence[str]) -> bool:
    return all(cell.strip().isdecimal() for cell in cells)


def _are_alike(text: str, other: str) -> bool:
    """Whether `other` is empty, or has half of the words of `text`."""
    words, others = (set(re.findall(r"\w+", each.lower())) for each in (text, other))
    return not others or len(words & others) * 2 >= len(words)


def _variety(cells: Sequence[str]) -> int:
    """Speakers' names are shorter than texts, and repeat."""
    return sum(map(len, set(cells)))


def _lines(file: File, job: Job) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in numbered_lines(file, job) if _has_content(line))


def _first_lines(file: File) -> list[str]:
    lines = (line.rstrip("\r") for line in first_text(file).split("\n"))
    return list(islice((line for line in lines if _has_content(line)), 6))


def _has_content(line: str) -> bool:
    return bool(line.replace("|", "").strip()) and not is_comment(line)
