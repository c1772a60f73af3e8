"""Open a media file by its content, and tell whether it is whole."""

import io
import mmap
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from inspector.limits import Limit
from inspector.media.raw import BIG_ENDIAN, TELEPHONE, raw_sound, wav_header
from inspector.storage.files import File

# Self-contained formats only: a playlist (hls, concat, dash) would make FFmpeg open other files and URLs.
FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,gif,ircam,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,sox,tta,voc,w64,wav,wv"
)
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "3gp aac ac3 aif aifc aiff amr ape au avi caf flac flv gif m2ts m4a m4v mka mkv mov mp3 "  # noqa: SIM905
    "mp4 mpeg mpg mts mxf oga ogg ogv opus sph ts tta voc w64 wav webm wma wmv wv".split()
) | frozenset(TELEPHONE)
LONGEST_OGG_PAGE = 65_307  # bytes
# PyAV 18 refuses a file whose tags are not UTF-8 unless it is told otherwise. PyAV 19 opens it, and has no such option.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def is_media(name: str) -> bool:
    """By its suffix alone."""
    return Path(name).suffix.lower() in SUFFIXES


@contextmanager
def open_container(path: Path, name: str = "") -> Iterator[InputContainer]:
    with path.open("rb") as file, open_stream(file, name or path.name) as container:
        yield container


def open_stream(file: BinaryIO, name: str = "") -> InputContainer:
    """`name` matters only for a file with no header. Raises ValueError if FFmpeg can decode nothing in the file."""
    if raw := raw_sound(file, name):
        return av.open(raw.stream, "r", format=raw.format, container_options=raw.options)
    options = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
    probing = {"max_pixels": str(4 * most_pixels())}  # enough to learn the size of a picture that is too large
    container = av.open(file, "r", container_options=options, options=probing, **LENIENT_TAGS)
    if container.streams.audio and not any(stream.codec_context for stream in container.streams):
        container.close()
        raise ValueError("no decoder")
    return container


def most_pixels() -> int:
    """The picture limit as FFmpeg's max_pixels: a little higher, as decoders pad pictures, but within its range."""
    return min(round(Limit.PICTURE.most * 1.2e6) + 20_000, 2**29 - 1)


def chain_links(path: Path, whole: InputContainer) -> Iterator[InputContainer]:
    """Usually the `whole` file. FFmpeg cannot read Ogg streams that are joined end to end, so each is opened alone."""
    if whole.format.name != "ogg":
        yield whole
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        starts = _ogg_link_starts(data) if data[:4] == b"OggS" else []
        if len(starts) < 2:
            yield whole
            return
        for start, stop in pairwise([*starts, len(data)]):
            with open_stream(io.BytesIO(data[start:stop])) as container:
                yield container


def is_chained(file: File) -> bool:
    """Whether it is several Ogg streams end to end: its last page then belongs to none of the streams that begin it."""
    if file.read_start(0, 4) != b"OggS":
        return False
    first = re.findall(rb"OggS\x00\x02.{8}(.{4})", file.read_start(0, 1024), re.DOTALL)
    tail = file.read_start(max(0, file.size - LONGEST_OGG_PAGE), LONGEST_OGG_PAGE)
    return any(serial not in first for serial in re.findall(rb"OggS\x00[\x00-\x07].{8}(.{4})", tail, re.DOTALL))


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


def promised_seconds(container: InputContainer, reopen: Callable[[], BinaryIO]) -> float | None:
    """The duration that the header states. None if it states none, and FFmpeg has only estimated one."""
    kind = container.format.name.partition(",")[0]
    if kind == "wav" or kind in BIG_ENDIAN.values():
        with reopen() as stream:  # FFmpeg corrects a WAV's duration to the file's size, which hides a cut
            header = wav_header(stream) if kind == "wav" or stream.read(4) == b"RIFX" else None
        return header.seconds if header else None
    # Only an MP3 with a Xing header starts late, by its encoder delay; the others have no stated length.
    if container.duration and (kind in ("mov", "flac", "aiff") or (kind == "mp3" and container.start_time)):
        return container.duration / av.time_base
    if container.duration and kind == "matroska":
        return (container.duration - max(container.start_time or 0, 0)) / av.time_base
    return None
