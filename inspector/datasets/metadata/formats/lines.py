"""A text file as UTF-8 lines, however it was compressed, encoded and ended."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import chardet
from cachetools import LRUCache, cached

from inspector.errors import InspectorError, cause
from inspector.jobs import UNWATCHED, Job
from inspector.limits import Limit
from inspector.storage.files import File
from inspector.storage.locations import base_name
from inspector.text import listed

BLOCK_BYTES = (256 << 10, 16 << 20)  # the first, which the first row waits for, and the largest
UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh9": bz2.open}
HEAD_BYTES = 200_000  # the encoding is detected from these
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Only one single-byte code page: given more, chardet takes a Western file that has few accents, such as one "naïve"
# or "José", for Polish or Cyrillic.
CODE_PAGES = ("cp1252", "cp932", "cp949", "gb18030")


def blocks(file: File, job: Job) -> Iterator[bytes]:
    """UTF-8 in whole lines, each ending in a line feed. A line over the limit is cut, but is still over it."""
    size = BLOCK_BYTES[0]
    longest = longest_line()
    with _open_text(file) as (packed, text, _):
        while block := _bytes(text.read(size)):
            job.step(f"Indexing {base_name(file.location)}", min(packed.tell() / file.size, 1))
            rest = _bytes(text.readline(longest + 2))
            block += rest
            while rest and not rest.endswith(b"\n"):
                rest = _bytes(text.readline(longest + 2))
            if codecs.BOM_UTF8[:1] in block:  # files that were joined have a byte order mark at each seam
                block = block.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
            yield block if block.endswith(b"\n") else block.removesuffix(b"\x1a") + b"\n"
            size = min(4 * size, BLOCK_BYTES[1])


def whole_text(file: File, most_bytes: int, job: Job) -> bytes | None:
    """All of it as UTF-8, however long its lines. None if that is more than `most_bytes`."""
    data = bytearray()
    with _open_text(file) as (packed, text, _):
        while len(data) <= most_bytes and (block := _bytes(text.read(BLOCK_BYTES[0]))):
            job.step(f"Indexing {base_name(file.location)}", min(packed.tell() / file.size, 1))
            data += block
    return bytes(data).removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a") if len(data) <= most_bytes else None


def is_comment(line: str) -> bool:
    """`#1.wav` is a clip's name, so a line that begins with a mark and a word is a comment only if it has one cell."""
    return re.match(r"\s*(#|//)([\s#]|[^\t|]*$)", line) is not None and not re.fullmatch(r"\S+\.\w{2,4}", line)


def check_text(file: File) -> tuple[str, ...]:
    """Refuses a file that is not text in one encoding. Returns a warning if that encoding is a guess."""
    if "\0" in first_text(file):
        raise InspectorError(f"{file.name}: is not text. Save the metadata as JSONL, CSV, TSV or Parquet.")
    with _open_text(file) as (_, text, encoding):
        if encoding in UNICODE:
            return ()
        lines = text.read(HEAD_BYTES).encode(encoding, "surrogateescape").split(b"\n")
    is_utf8 = {
        number: not _is_undecoded(line.decode(errors="surrogateescape"))
        for number, line in enumerate(lines, 1)
        if not line.isascii()
    }
    if any(is_utf8.values()):  # a code page would garble those lines
        others = listed(number for number, valid in is_utf8.items() if not valid)
        raise InspectorError(f"{file.name}: is UTF-8 except on line {others}. Correct that, and save it as UTF-8.")
    return (f"{file.name}: is not UTF-8, and is read as {encoding}. If its text looks wrong, save it as UTF-8.",)


def numbered_lines(file: File, job: Job) -> Iterator[tuple[int, str]]:
    """The lines without their endings. Bytes that cannot be decoded become surrogates, which `fault_of` finds."""
    lines = (line for block in blocks(file, job) for line in block.decode(errors="surrogateescape").split("\n")[:-1])
    return enumerate((line.rstrip("\r") for line in lines), 1)


def fault_of(line: str) -> str | None:
    if len(line) > 1000 and len(line.encode(errors="replace")) > longest_line():
        return Limit.LINE.excess
    return "is not UTF-8 text" if _is_undecoded(line) else None


def longest_line() -> int:
    """In bytes."""
    return round(Limit.LINE.most * 1e6)


def text_up_to(file: File, size: int) -> str:
    """The start of a file, however long its lines are."""
    with _open_text(file) as (_, text, _):
        return _bytes(text.read(size)).decode(errors="replace")


@cached(LRUCache(8), key=lambda file: (file.location, file.version), lock=threading.Lock())
def first_text(file: File) -> str:
    """Kept for a while, as each format asks for it in turn."""
    return next(blocks(file, UNWATCHED), b"")[: 1 << 16].decode(errors="replace")


@contextmanager
def _open_text(file: File) -> Iterator[tuple[IO[bytes], IO[Any], str]]:
    """The file as it is stored, its text and its encoding. Plain UTF-8 stays bytes, as decoding halves the speed."""
    try:
        with file.open() as packed:
            magic = packed.read(8)
            packed.seek(0)
            stream = next((unpack(packed) for start, unpack in UNPACKERS.items() if magic.startswith(start)), packed)
            head = stream.read(HEAD_BYTES)
            stream.seek(0)
            found = chardet.detect(head, include_encodings=UNICODE + CODE_PAGES, compat_names=False)["encoding"]
            encoding = "utf-8" if found in (None, "ascii", "utf-8-sig") else str(found)
            ends_lines_with_cr = head.count(b"\r") > 2 * head.count(b"\n")
            if encoding != "utf-8" or ends_lines_with_cr:
                stream = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
            yield packed, stream, encoding
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error) as error:
        raise InspectorError(f"{file.name}: cannot be read ({cause(error)}). Copy or save it again.") from None


def _is_undecoded(line: str) -> bool:
    return not line.isascii() and re.search("[\udc80-\udcff]", line) is not None


def _bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
