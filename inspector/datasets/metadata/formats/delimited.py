"""CSV and TSV. A stray quote spoils its own line only: libraries let it swallow the records that follow."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from typing import Any

import pyarrow as pa

from inspector.datasets.metadata.field_names import NEVER_NUMBERS
from inspector.datasets.metadata.formats.base import MetadataFormat
from inspector.datasets.metadata.formats.lines import fault_of, is_comment, numbered_lines
from inspector.datasets.metadata.records import Record, batched, fold
from inspector.datasets.metadata.spans import TIME_FIELDS
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.storage.files import File
from inspector.text import counted

DELIMITERS = "\t,;|"
SAMPLE_LINES = 40
MOST_LINES_A_RECORD = 500
COMMENT = re.compile(r'\s*"?(#|//)')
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
    comment = None  # the last one above the table
    for first in lines:
        if COMMENT.match(first[1]):
            comment = first if re.search(r"\w", first[1]) else comment
        elif first[1].strip():
            break
    else:
        return
    sample = [first, *islice(lines, SAMPLE_LINES)]
    delimiter, line, header = _header(sample, comment, file.name)
    names = _column_names(header)
    readers = [_reader(fold(name), delimiter) for name in names]
    body = (each for each in chain(sample, lines) if each[0] > line)
    keeps_quotes = delimiter in "\t|" and not _quotes_cells([text for _, text in sample], delimiter)
    for number, cells in _rows(body, delimiter, len(names), keeps_quotes):
        if isinstance(cells, str):
            yield Record(number, {}, cells)
        elif any(cells[len(names) :]):
            yield Record(number, {}, f"has {counted(len(cells), 'cell')} under a header of {len(names)}")
        elif cells != header:  # files that were joined repeat it
            fields = {
                name: read(cell) if cell else None
                for name, read, cell in zip(names, readers, chain(cells, repeat("")), strict=False)
                if cell or not name.startswith("column_")
            }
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


def _header(sample: list[NumberedLine], comment: NumberedLine | None, name: str) -> tuple[str, int, list[str]]:
    """The delimiter, the header's line and its cells. A title may stand above it, or it may be the last comment."""
    sample = [(number, text) for number, text in sample if not re.fullmatch(r'"?sep=."?\s*', text)]
    tables = {
        delimiter: [(number, cells) for number, cells in _rows(sample, delimiter) if isinstance(cells, list)]
        for delimiter in DELIMITERS
    }
    known = []  # for each delimiter, the first row with a well-known column name. The widest is the header.
    for delimiter, rows in tables.items():
        for number, cells in rows[:10]:
            if any(map(is_media, cells)):
                break  # the records have begun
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
    is_record = any(re.fullmatch(r"[-\d.,]+", cell) or is_media(cell) for cell in cells)
    if comment:  # AudioSet's header is a comment, and a column may be named #
        text = comment[1] if re.match(rf"#\s*{re.escape(delimiter)}", comment[1]) else comment[1].lstrip("#/ ")
        for _, names in _rows([(comment[0], text)], delimiter):
            fits = isinstance(names, list) and len(names) == width
            if fits and (is_record or any(fold(each) in NEVER_NUMBERS for each in names)):
                return delimiter, comment[0], list(names)
    if not cells or is_record:
        raise InspectorError(f"{name}: line {number} is not a header. Add one that names the columns, such as id,path.")
    return delimiter, number, cells


def _quotes_cells(lines: list[str], delimiter: str) -> bool:
    """Whether a tab-separated file's writer put quotes round cells that did not need them.

    R quotes the header too, and Excel quotes just the cells that have a comma. In other files the quotes are text.
    """
    if '"' in lines[0]:
        return True
    cells = [cell.strip() for line in lines for cell in line.split(delimiter) if '""' not in cell]
    return all(
        ("," in cell) == (cell[:1] == cell[-1:] == '"')
        for cell in cells
        if not NUMBER.fullmatch(cell.replace(",", "."))
    )


def _rows(
    lines: Iterable[NumberedLine], delimiter: str, width: int | None = None, keeps_quotes: bool = False
) -> Iterator[tuple[int, Cells]]:
    """Each row with the number of its first line. A row of empty cells is skipped, as a blank line or a comment is."""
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
        if width and text.startswith(("#", "//")) and (len(cells) == 1 or len(cells) != width) and is_comment(text):
            continue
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
            if keeps_quotes and unquoted_fits and not borrowed and '""' not in text:
                pass
            elif quoted and (not borrowed or (len(quoted) == (width or len(quoted)) and not are_rows)):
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


def _reader(column: str, delimiter: str) -> Callable[[str], Any]:
    """What turns a cell of this column into its value."""
    if column in NEVER_NUMBERS:
        return str
    if column in TIME_FIELDS:
        return _time
    return partial(_value, has_decimal_comma=delimiter == ";")


def _time(cell: str) -> Any:
    """A time is a number however it is written: 1.50 and 1,5 are both 1.5."""
    text = cell.replace(",", ".")
    if not (match := NUMBER.fullmatch(text)):
        return cell
    return float(text) if match[2] else int(text)


def _value(cell: str, has_decimal_comma: bool) -> Any:
    """A number only if it is written as one would be printed, so that 007, 1.10 and 1e5 stay text."""
    text = cell.replace(",", ".") if has_decimal_comma else cell
    if not (match := NUMBER.fullmatch(text)):
        return cell
    number = float(text) if match[2] else int(text)
    return number if str(number) == text else cell
