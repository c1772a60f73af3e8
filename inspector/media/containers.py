"""Open a media file by its content, and say why when it cannot be opened or is not whole."""

import io
import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from inspector.errors import InspectorError
from inspector.limits import Limit
from inspector.storage.files import File

# Self-contained formats only: a playlist (hls, concat, dash) would make FFmpeg open other files and URLs.
FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,gif,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,tta,w64,wav,wv"
)
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "3gp aac ac3 aif aifc aiff amr ape au avi caf flac flv gif m2ts m4a m4v mka mkv mov mp3 "  # noqa: SIM905
    "mp4 mpeg mpg mts mxf oga ogg ogv opus sph ts w64 wav webm wma wmv wv".split()
)
# PyAV 18 refuses a file whose tags are not UTF-8 unless it is told otherwise. PyAV 19 opens it, and has no such option.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def is_media(name: str) -> bool:
    """By its suffix alone."""
    return Path(name).suffix.lower() in SUFFIXES


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file, open_stream(file) as container:
        yield container


def open_stream(file: BinaryIO) -> InputContainer:
    options = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
    probing = {"max_pixels": str(4 * most_pixels())}  # enough to learn the size of a picture that is too large
    return av.open(file, "r", container_options=options, options=probing, **LENIENT_TAGS)


def most_pixels() -> int:
    """The picture limit as FFmpeg's max_pixels: a little higher, as decoders pad pictures, but within its range."""
    return min(round(Limit.PICTURE.most * 1.2e6) + 20_000, 2**29 - 1)


def chain_links(path: Path) -> Iterator[InputContainer]:
    """Usually one container. FFmpeg cannot read Ogg streams that are joined end to end, so each gets its own."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        starts = _ogg_link_starts(data) if data[:4] == b"OggS" else []
        if len(starts) < 2:
            with open_stream(file) as container:
                yield container
            return
        for start, stop in pairwise([*starts, len(data)]):
            with open_stream(io.BytesIO(data[start:stop])) as container:
                yield container


def _ogg_link_starts(data: mmap.mmap) -> list[int]:
    """The offsets of beginning-of-stream pages. Several in a row belong to one link, so only the first counts."""
    pages = [match.start() for match in re.finditer(rb"OggS\x00\x02\x00{8}", data)]
    return pages[:1] + [page for last, page in pairwise(pages) if data.find(b"OggS", last + 4) != page]


class Frames:
    """The decoded frames of one stream. Damaged packets are skipped, and noted in `damaged`."""

    def __init__(self, container: InputContainer, stream: Any) -> None:
        self._container = container
        self._stream = stream
        self.damaged = False

    def __iter__(self) -> Iterator[Any]:
        try:
            for packet in self._container.demux(self._stream):
                # A threaded video decoder that meets half a packet loses the good frames before it.
                if packet.is_corrupt and self._stream.type == "video":
                    self.damaged = True
                else:
                    yield from self._decode(packet)
        except av.FFmpegError:
            self.damaged = True
            yield from self._decode(None)  # the frames that the decoder still holds

    def _decode(self, packet: av.Packet | None) -> list[Any]:
        try:
            return self._stream.decode(packet)
        except av.FFmpegError:
            self.damaged = True
            return []


def promised_seconds(container: InputContainer, file: File) -> float | None:
    """The duration that the header states. None if it states none, and FFmpeg has only estimated one."""
    kind = container.format.name.partition(",")[0]
    if kind == "wav":
        return _wav_seconds(file)
    # Only an MP3 with a Xing header starts late, by its encoder delay; the others have no stated length.
    if container.duration and (kind in ("mov", "flac", "aiff") or (kind == "mp3" and container.start_time)):
        return container.duration / av.time_base
    if container.duration and kind == "matroska":
        return (container.duration - max(container.start_time or 0, 0)) / av.time_base
    return None


def _wav_seconds(wav: File) -> float | None:
    """FFmpeg corrects a WAV's duration to the file's size, which hides a cut."""
    bytes_a_second = 0
    with wav.open() as file:
        file.seek(12)
        while len(head := file.read(8)) == 8:
            chunk, size = struct.unpack("<4sI", head)
            if chunk == b"data":
                unset = size >= 0x7FFF0000  # what programs that write to a pipe put here
                return size / bytes_a_second if bytes_a_second and not unset else None
            end = file.tell() + size + size % 2
            if chunk == b"fmt ":
                bytes_a_second = int.from_bytes(file.read(12)[8:], "little")
            file.seek(end)
    return None


def refusal(file: File, name: str) -> InspectorError:
    """FFmpeg has one error for every file that it cannot open, so look at the bytes."""
    head = file.read(0, 512)
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not head:
        reason = "the file is empty (0 bytes). Copy or download it again."
    elif text.startswith((b"<!doctype html", b"<html", b"<?xml")):
        reason = "this is a web page, not audio or video. Its download probably failed: fetch it again."
    elif text.startswith((b"#extm3u", b"ffconcat")):
        reason = "this is a playlist, which is never followed. Open the media file itself."
    elif text.startswith(b"version https://git-lfs"):
        reason = "this is a Git LFS pointer, not the media. Run `git lfs pull`."
    elif head[4:8] == b"ftyp":
        reason = "the file is incomplete: its index (moov) is missing. Fetch it again."
    else:
        reason = "not audio or video in a known format. Convert it to WAV, FLAC or MP4."
    return InspectorError(f"{name}: {reason}")
