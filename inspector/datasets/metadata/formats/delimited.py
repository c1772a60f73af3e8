"""CSV and TSV. A stray quote spoils its own line only: libraries let it swallow the records that follow."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from inspector.datasets.metadata.field_names import ID_FIELDS, SOURCE_FIELDS, TEXT_FIELDS
from inspector.datasets.metadata.formats.base import MetadataFormat
from inspector.datasets.metadata.formats.lines import fault_of, numbered_lines
from inspector.datasets.metadata.records import Record, batched, fold
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.storage.files import File
from inspector.text import counted

DELIMITERS = "\t,;|"
SAMPLE_LINES = 40
MOST_LINES_A_RECORD = 500
LJSPEECH = ["id", "text", "normalized_text"]
NEVER_NUMBERS = {*ID_FIELDS, *SOURCE_FIELDS, *TEXT_FIELDS}
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")

NumberedLine = tuple[int, str]
Cells = list[str] | str  # or why the line has none

csv.field_size_limit(2**31 - 1)  # lines have a limit of their own


class Delimited(MetadataFormat):
    suffixes = (".csv", ".tsv")

    def recognizes(self, file: File) -> bool:
        return True

    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        return batched(_records(file, job))


def _records(file: File, job: Job) -> Iterator[Record]:
    lines = numbered_lines(file, job)
    sample = list(islice(lines, SAMPLE_LINES))
    if not any(text.strip() for _, text in sample):
        return
    delimiter, line, header = _header(sample, file.name)
    names = _column_names(header)
    may_be_number = [fold(name) not in NEVER_NUMBERS for name in names]
    for number, cells in _rows((each for each in chain(sample, lines) if each[0] > line), delimiter, len(names)):
        if isinstance(cells, str):
            yield Record(number, {}, cells)
        elif any(cells[len(names) :]):
            yield Record(number, {}, f"has {counted(len(cells), 'cell')} under a header of {len(names)}")
        elif cells != header:  # files that were joined repeat it
            values = [
                _value(cell, delimiter) if numeric else cell or None
                for cell, numeric in zip(cells, may_be_number, strict=False)
            ]
            fields = {
                name: value
                for name, value in zip(names, values, strict=False)
                if value or not name.startswith("column_")
            }
            if header is LJSPEECH:
                fields["path"] = f"wavs/{cells[0]}.wav"
            yield Record(number, fields)


def _column_names(header: list[str]) -> list[str]:
    """An empty name becomes `column_3`, and a repeated one `text_2`."""
    names = []
    seen = Counter[str]()
    for position, name in enumerate(map(str.strip, header), 1):
        seen[name] += 1
        if not name:
            names.append(f"column_{position}")
        else:
            names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names


def _header(sample: list[NumberedLine], name: str) -> tuple[str, int, list[str]]:
    """The delimiter, the header's line and its cells. A title may stand above it."""
    sample = [(number, text) for number, text in sample if not re.fullmatch(r'"?sep=."?\s*', text)]
    tables = {
        delimiter: [(number, cells) for number, cells in _rows(sample, delimiter) if isinstance(cells, list)]
        for delimiter in DELIMITERS
    }
    known = []  # for each delimiter, the first row with a well-known column name. The widest is the header.
    for delimiter, rows in tables.items():
        for number, cells in rows[:10]:
            if any(fold(cell) in NEVER_NUMBERS for cell in cells):
                known.append((-len(cells), number, delimiter, cells))
                break
    if known:
        _, number, delimiter, cells = min(known)
        return delimiter, number, cells

    def commonest(delimiter: str) -> tuple[int, int]:
        """How many rows have the commonest width, and that width."""
        widths = Counter(len(cells) for _, cells in tables[delimiter] if len(cells) > 1)
        return max(((times, width) for width, times in widths.items()), default=(0, 1))

    delimiter = max(DELIMITERS, key=lambda each: commonest(each)[0] * (1.01 if each in "\t|" else 1))  # rarer in prose
    width = commonest(delimiter)[1]
    number, cells = next((row for row in tables[delimiter] if len(row[1]) >= width), (1, []))
    if delimiter == "|" and width in (2, 3) and re.search(r"\d", cells[0]):
        return delimiter, 0, LJSPEECH
    if not cells or any(re.fullmatch(r"[-\d.]+|.*\.(wav|flac|mp3|ogg|opus|m4a)", cell.strip()) for cell in cells):
        raise InspectorError(f"{name}: line {number} is not a header. Add one that names the columns, such as id,path.")
    return delimiter, number, cells


def _rows(lines: Iterable[NumberedLine], delimiter: str, width: int | None = None) -> Iterator[tuple[int, Cells]]:
    """Each row with the number of its first line. A row of empty cells is skipped, as a blank line is."""
    upcoming = iter(lines)
    returned = deque[NumberedLine]()  # lines that an unclosed quote borrowed, to be read again

    def next_line() -> NumberedLine | None:
        return returned.popleft() if returned else next(upcoming, None)

    def continued(text: str, borrowed: list[NumberedLine]) -> Iterator[str]:
        yield text + "\n"
        while len(borrowed) < MOST_LINES_A_RECORD and (line := next_line()):
            borrowed.append(line)
            yield line[1] + "\n"

    while line := next_line():
        number, text = line
        cells: Cells = text.split(delimiter)
        if '"' in text:
            borrowed: list[NumberedLine] = []
            try:
                quoted = next(
                    csv.reader(continued(text, borrowed), delimiter=delimiter, strict=True, skipinitialspace=True)
                )
            except csv.Error:
                quoted = None
            unquoted_fits = delimiter in "\t|" and len(cells) == (width or len(cells))  # these are often never quoted
            # Two stray quotes may seem to join lines that are each a whole row.
            are_rows = unquoted_fits and all(each.count(delimiter) + 1 == width for _, each in borrowed)
            if quoted and (not borrowed or (len(quoted) == (width or len(quoted)) and not are_rows)):
                cells, text = quoted, "".join(quoted)
            else:
                returned.extendleft(reversed(borrowed))
                cells = cells if unquoted_fits else "has a quote that is not closed where its cell ends"
        if fault := fault_of(text):
            yield number, fault
        elif isinstance(cells, str):
            yield number, cells
        elif any(cell.strip() for cell in cells):
            yield number, [cell.strip() for cell in cells]


def _value(cell: str, delimiter: str) -> Any:
    """A number only if it is written as one would be printed, so that 007, 1.10 and 1e5 stay text."""
    text = cell.replace(",", ".") if delimiter == ";" else cell  # where the decimal sign is a comma
    if not (match := NUMBER.fullmatch(text)):
        return cell or None
    number = float(text) if match[2] else int(text)
    return number if str(number) == text else text
