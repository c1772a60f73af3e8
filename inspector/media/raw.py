"""Sound that FFmpeg has to be told the form of: telephone files with no header, and big-endian WAV."""

import io
import os
import re
import struct
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, BinaryIO, Literal, cast

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# By suffix: FFmpeg's format, and the sample rate where that format has none of its own. All are mono.
TELEPHONE: dict[str, tuple[str, int | None]] = {
    **dict.fromkeys((".ul", ".ulaw", ".mulaw", ".mu", ".pcmu"), ("mulaw", 8000)),
    **dict.fromkeys((".al", ".alaw", ".pcma"), ("alaw", 8000)),
    **{f".sln{kilohertz}": ("s16le", kilohertz * 1000) for kilohertz in (12, 16, 24, 32, 48)},
    ".sln": ("s16le", 8000),
    ".gsm": ("gsm", None),
    ".g722": ("g722", None),
    ".g723": ("g723_1", None),
    ".g729": ("g729", None),
}
# A file that begins so has a header, or is no sound at all, whatever its suffix.
NOT_BARE = re.compile(rb"RIFF|RF64|\.snd|NIST_1A|FORM|OggS|fLaC|(?i:<!doctype|<html|<\?xml)|version https://git-lfs")
PCM, FLOAT, A_LAW, MU_LAW, EXTENSIBLE = 1, 3, 6, 7, 0xFFFE  # a WAV's codings
BIG_ENDIAN = {  # FFmpeg's format, by coding and bytes a sample
    **{(PCM, 1): "u8", (PCM, 2): "s16be", (PCM, 3): "s24be", (PCM, 4): "s32be"},
    **{(FLOAT, 4): "f32be", (FLOAT, 8): "f64be", (A_LAW, 1): "alaw", (MU_LAW, 1): "mulaw"},
}
UNSET_SIZE = 0x7FFF0000  # programs that write to a pipe put this, or more, for the size


@dataclass(frozen=True)
class RawSound:
    stream: BinaryIO
    format: str
    options: dict[str, str]


@dataclass(frozen=True)
class WavHeader:
    coding: int
    channels: int
    sample_rate: int
    block_bytes: int
    start: int  # of the samples
    size: int | None  # of the samples, in bytes
    samples: int | None  # as a compressed WAV states them

    @property
    def seconds(self) -> float | None:
        """The byte rate in the header is not used: FFmpeg writes a wrong one for ADPCM."""
        if self.size is None or not self.sample_rate or not self.block_bytes:
            return None
        if self.coding in (PCM, FLOAT, A_LAW, MU_LAW):
            return self.size / self.block_bytes / self.sample_rate
        return self.samples / self.sample_rate if self.samples and self.samples < UNSET_SIZE else None


def wav_header(file: BinaryIO) -> WavHeader | None:
    file.seek(0)
    order: Literal["<", ">"] = ">" if file.read(12)[:4] == b"RIFX" else "<"
    form, samples = None, None
    while len(head := file.read(8)) == 8:
        chunk, size = struct.unpack(f"{order}4sI", head)
        start = file.tell()
        if chunk == b"data":
            return form and WavHeader(*form, start, size if 0 < size < UNSET_SIZE else None, samples)
        body = file.read(min(size, 28)).ljust(28, b"\0")
        if chunk == b"fmt ":
            coding, channels, rate, _, block_bytes = struct.unpack_from(f"{order}HHIIH", body)
            if coding == EXTENSIBLE:  # writers differ in which half of this field they fill
                coding = max(struct.unpack_from(f"{order}HH", body, 24))
            form = (coding, channels, rate, block_bytes)
        elif chunk == b"fact":
            (samples,) = struct.unpack_from(f"{order}I", body)
        file.seek(start + size + size % 2)
    return None


def raw_sound(file: BinaryIO, name: str) -> RawSound | None:
    """None if FFmpeg can tell the form by itself. Raises ValueError for a big-endian WAV that is compressed."""
    head = file.read(32)
    file.seek(0)
    if head.startswith(b"RIFX"):
        return _big_endian(file)
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in TELEPHONE or not head or NOT_BARE.match(head):
        return None
    form, rate = TELEPHONE[suffix]
    return RawSound(file, form, {"sample_rate": str(rate)} if rate else {})


def _big_endian(file: BinaryIO) -> RawSound:
    """FFmpeg reads the header of such a file, but then takes its samples for little-endian ones."""
    header = wav_header(file)
    form = header and header.channels and BIG_ENDIAN.get((header.coding, header.block_bytes // header.channels))
    if not header or not form:
        raise ValueError("not plain samples")
    stop = min(file.seek(0, os.SEEK_END), header.start + (header.size or 2**62))
    samples = cast(BinaryIO, io.BufferedReader(_Window(file, header.start, stop)))
    return RawSound(samples, form, {"sample_rate": str(header.sample_rate), "ch_layout": f"{header.channels}c"})


class _Window(io.RawIOBase):
    """Bytes [start, stop) of a stream, so that the chunks after the samples are not played."""

    def __init__(self, file: BinaryIO, start: int, stop: int) -> None:
        self._file, self._start, self._size, self._position = file, start, stop - start, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        self._file.seek(self._start + self._position)
        data = self._file.read(max(0, min(len(view), self._size - self._position)))
        view[: len(data)] = data
        self._position += len(data)
        return len(data)
