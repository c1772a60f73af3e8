"""A clip: one file's sound and pictures on one time axis."""

import shutil
import tempfile
import weakref
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import av
from av.container import InputContainer

from inspector.errors import InspectorError, cause
from inspector.jobs import UNWATCHED, Job
from inspector.media.audio import Audio
from inspector.media.channels import ChannelView
from inspector.media.containers import chain_links, open_container, promised_seconds
from inspector.media.refusals import refusal
from inspector.media.soundtrack import Soundtrack, read_soundtrack
from inspector.media.video import Video, picture_stream, scan_video
from inspector.storage.cache import cache_root, digest, sha256_of
from inspector.storage.containers.members import MemberFile, is_member
from inspector.storage.files import File
from inspector.storage.locations import base_name, fetch, is_url, shown
from inspector.text import channel_layout, file_name, kilohertz

HEADER_SLACK_SECONDS = 0.2  # padding and priming make a whole file differ from its header by less


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    digest: str  # of the file's content
    audio: Audio | None  # every channel, at the file's own rate
    video: Video | None
    warnings: tuple[str, ...] = ()
    peak: float = 0.0
    silent_channels: tuple[int, ...] = ()
    channels_cancel: bool = False  # the mean of the channels is silent though they are not

    @property
    def duration(self) -> float:
        return max(part.duration for part in (self.audio, self.video) if part is not None)

    @property
    def best_channel(self) -> ChannelView:
        """The view of its channels to start with."""
        return "left" if self.channels_cancel else "mid"

    def description(self) -> list[str]:
        """Its duration and formats, as short phrases."""
        phrases = [f"{self.duration:.2f} s"]
        if self.audio:
            phrases.append(f"{kilohertz(self.audio.sample_rate)} {channel_layout(self.audio.channels)}")
        if self.video:
            phrases.append(f"{self.video.width}×{self.video.height}, {len(self.video):,} frames")
        return phrases if self.audio else [*phrases, "no sound track"]


def open_clip(location: str, job: Job = UNWATCHED, name: str | None = None, channels: tuple[int, ...] = ()) -> Clip:
    """Open a path or URL. `name` replaces it in messages, as for an upload. `channels` keeps only those."""
    if is_member(location):
        return _open_member(MemberFile(location, job), job, name, channels)
    path = fetch(location, job)
    where = name or (shown(location) if is_url(location) else location)
    if not path.is_file():
        raise InspectorError(f"{where}: not a file. Name an audio or video file.")
    with ExitStack() as opened:
        try:
            container = opened.enter_context(open_container(path, where))
            promised = promised_seconds(container, lambda: path.open("rb"))
        except (av.FFmpegError, OSError, ValueError):
            raise refusal(File(str(path)), where) from None
        try:
            return _read(path, container, name or base_name(location), where, promised, job, channels)
        except (av.FFmpegError, OSError) as error:
            raise undecodable(where, error) from None


def _open_member(member: MemberFile, job: Job, name: str | None, channels: tuple[int, ...]) -> Clip:
    """Through a temporary copy, so that it is read exactly as a file is. Only pictures need the copy afterwards."""
    folder = tempfile.mkdtemp(dir=cache_root())
    copy = Path(folder, file_name(f"media{Path(member.location).suffix[:8]}"))
    try:
        with member.open() as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        clip = open_clip(str(copy), job, name or member.name, channels)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    remove = weakref.finalize(clip.video or clip, shutil.rmtree, folder, ignore_errors=True)
    if not clip.video:
        remove()
    return replace(clip, name=name or base_name(member.name))


def clip_from(name: str, digest: str, sound: Soundtrack | None, video: Video | None, warnings: list[str]) -> Clip:
    if not sound:
        return Clip(name, digest, None, video, tuple(warnings))
    measured = (sound.peak, sound.silent_channels, sound.channels_cancel)
    return Clip(name, digest, sound.audio, video, tuple(warnings), *measured)


def undecodable(where: str, error: Exception) -> InspectorError:
    return InspectorError(f"{where}: cannot be decoded ({cause(error)}). Fetch it again, or convert it to WAV or MP4.")


def track_warnings(count: int) -> list[str]:
    return [f"The file has {count} audio tracks. Only the default one is used."] if count > 1 else []


def damage_warnings(seconds: float, promised: float | None, damaged: bool) -> list[str]:
    if promised and promised - seconds > HEADER_SLACK_SECONDS:
        ends = f"The file ends early, at {seconds:.2f} s of the {promised:.2f} s in its header."
        return [f"{ends} Fetch it again to get the rest."]
    return ["Part of the file is damaged, and was skipped."] if damaged else []


def is_damage(warning: str) -> bool:
    """Whether `damage_warnings` gave it."""
    return warning.startswith(("The file ends early", "Part of the file is damaged"))


def _read(
    path: Path,
    container: InputContainer,
    name: str,
    where: str,
    promised: float | None,
    job: Job,
    channels: tuple[int, ...],
) -> Clip:
    audio_streams = len(container.streams.audio)
    video = scan_video(path, name, job) if picture_stream(container) else None
    origin = video.origin if video else None
    sound = read_soundtrack(chain_links(path, container), promised, origin, name, job, channels)
    if not video and not sound:
        raise InspectorError(f"{where}: holds no audio or video, only a header. Record or export it again.")
    duration = max(video.duration if video else 0, sound.audio.duration if sound else 0)
    warnings = list(sound.warnings if sound else ())
    warnings += damage_warnings(duration, promised, any(part and part.damaged for part in (video, sound)))
    warnings += track_warnings(audio_streams)
    if audio_streams and not sound:
        warnings.append("The sound track is empty or cannot be decoded.")
    content = sha256_of(path)
    return clip_from(name, digest(content, channels) if channels else content, sound, video, warnings)
