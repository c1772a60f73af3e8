"""A text file as UTF-8 lines, however it was compressed, encoded and ended."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

from inspector.errors import InspectorError, cause
from inspector.jobs import UNWATCHED, Job
from inspector.limits import Limit
from inspector.storage.files import File
from inspector.storage.locations import base_name

BLOCK_BYTES = (256 << 10, 16 << 20)  # the first, which the first row waits for, and the largest
UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh9": bz2.open}
NOT_UTF8 = "is not UTF-8 text"


def blocks(file: File, job: Job) -> Iterator[bytes]:
    """Whole lines, each ending in a line feed. One that is too long is cut, but stays too long."""
    size, longest = BLOCK_BYTES[0], longest_line()
    try:
        with file.open() as packed:
            text = _as_text(packed)
            while block := _bytes(text.read(size)):
                job.step(f"Indexing {base_name(file.location)}", min(packed.tell() / file.size, 1))
                rest = _bytes(text.readline(longest + 2))
                block += rest
                while rest and not rest.endswith(b"\n"):
                    rest = _bytes(text.readline(longest + 2))
                if codecs.BOM_UTF8[:1] in block:  # files that were joined have one at each seam
                    block = block.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
                yield block if block.endswith(b"\n") else block.removesuffix(b"\x1a") + b"\n"
                size = min(4 * size, BLOCK_BYTES[1])
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error) as error:
        raise InspectorError(f"{file.name}: cannot be read ({cause(error)}). Copy or save it again.") from None


def numbered_lines(file: File, job: Job) -> Iterator[tuple[int, str]]:
    """Without their endings. Bytes that are not UTF-8 become surrogates, which `fault_of` finds."""
    lines = (line for block in blocks(file, job) for line in block.decode(errors="surrogateescape").split("\n")[:-1])
    return enumerate((line.rstrip("\r") for line in lines), 1)


def fault_of(line: str) -> str | None:
    if len(line) > 1000 and len(line.encode(errors="replace")) > longest_line():
        return Limit.LINE.excess
    return NOT_UTF8 if not line.isascii() and re.search("[\udc80-\udcff]", line) else None


def longest_line() -> int:
    """In bytes."""
    return round(Limit.LINE.most * 1e6)


def first_text(file: File) -> str:
    return next(blocks(file, UNWATCHED), b"")[: 1 << 16].decode(errors="replace")


def _as_text(packed: IO[bytes]) -> IO[Any]:
    """Plain UTF-8 stays bytes, as decoding it would halve the speed."""
    magic = packed.read(8)
    packed.seek(0)
    stream = next((unpack(packed) for start, unpack in UNPACKERS.items() if magic.startswith(start)), packed)
    head = stream.read(1 << 16)
    stream.seek(0)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return io.TextIOWrapper(stream, "utf-16")
    if re.match(rb"([^\0]\0){8}", head):
        return io.TextIOWrapper(stream, "utf-16-le")
    if head.count(b"\r") > 2 * head.count(b"\n"):
        return io.TextIOWrapper(stream, "utf-8", errors="surrogateescape")
    return stream


def _bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
