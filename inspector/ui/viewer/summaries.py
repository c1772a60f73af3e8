"""The figures in the viewer's cards, toolbar and table of codecs."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict, get_args

from inspector.analysis.alignment import DelayMethod
from inspector.analysis.comparison import TimeSpan, delay_in, levels_of, overlap
from inspector.analysis.loudness import Normalization, gains
from inspector.analysis.quality import quality
from inspector.analysis.token_stats import bitrate
from inspector.media.audio import Audio
from inspector.models.decoding import DecodedAudio
from inspector.tracks import Tokens, Track
from inspector.ui.viewer.payload import SOURCE
from inspector.ui.viewer.track_kinds import Summary, shown_track


class MeasuredDelay(TypedDict):
    seconds: float
    method: DelayMethod


class MeasuredSound(TypedDict):
    gains: dict[Normalization, float]
    lufs: float | None
    delay: NotRequired[MeasuredDelay | None]  # this and `extra` compare decoded audio with its source
    extra: NotRequired[float]  # seconds by which it is longer


class SoundComparison(TypedDict):
    sounds: dict[str, MeasuredSound]
    seconds: float  # how much was measured
    whole: bool


class CodecGrade(TypedDict):
    rate: float | None
    codebooks: int | None  # that were decoded
    bitrate: float | None
    seconds: float
    mel_distance_db: float | None
    si_sdr_db: float | None
    stoi: float | None


def summarise(track: Track) -> Summary:
    return shown_track(track).summary()


def compare(sounds: Mapping[str, Audio], playhead: float) -> SoundComparison:
    """Gains for the player, and how each sound differs from the source. It measures only what is decoded so far."""
    spans = [_available(audio, playhead) for audio in sounds.values()]
    levels = levels_of(list(sounds.values()), spans)
    modes = {mode: gains(levels, mode) for mode in get_args(Normalization)}
    shared, source = overlap(spans), sounds.get(SOURCE)
    measured: dict[str, MeasuredSound] = {}
    for index, (name, audio) in enumerate(sounds.items()):
        measured[name] = {"gains": {mode: modes[mode][index] for mode in modes}, "lufs": levels[index].lufs}
        if source and audio is not source:
            delay = delay_in(source, audio, shared)
            measured[name]["delay"] = {"seconds": delay.seconds, "method": delay.method} if delay else None
            measured[name]["extra"] = audio.duration - source.duration
    seconds = sum(stop - start for start, stop in shared)
    whole = seconds >= min(audio.duration for audio in sounds.values()) - 1e-6
    return {"sounds": measured, "seconds": seconds, "whole": whole}


def grade(source: Audio, decoded: Audio) -> CodecGrade:
    """A codec's row in the table of codecs."""
    measured = quality(source, decoded)
    track = decoded.track if isinstance(decoded, DecodedAudio) else None
    return {
        "rate": track.rate if track else None,
        "codebooks": track.values.shape[1] if isinstance(track, Tokens) else None,
        "bitrate": bitrate(track) if isinstance(track, Tokens) else None,
        "seconds": measured.seconds,
        "mel_distance_db": measured.mel_distance_db,
        "si_sdr_db": measured.si_sdr_db,
        "stoi": measured.stoi,
    }


def _available(audio: Audio, playhead: float) -> list[TimeSpan]:
    if not isinstance(audio, DecodedAudio):
        return [(0, audio.duration)]
    sample = min(audio.sample_at(playhead), audio.num_samples - 1)
    audio.read(sample, sample + 1)  # decodes the playhead's window, so that all the sounds have a span in common
    return audio.decoded_spans()
