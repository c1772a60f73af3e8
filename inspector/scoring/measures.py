"""The measures of one row, by the names of their columns."""

import math
from itertools import pairwise

import numpy as np

from inspector.analysis import recording
from inspector.analysis.quality import MOST_SECONDS, quality
from inspector.analysis.token_stats import bitrate
from inspector.analysis.transcripts import character_error_rate, normalised
from inspector.datasets.metadata.field_names import TEXT_FIELDS
from inspector.datasets.metadata.records import Record, as_text
from inspector.datasets.search.scores import CER, HEARD, Value
from inspector.media.audio import Audio
from inspector.media.clip import Clip
from inspector.models.decoding import DecodedAudio
from inspector.tracks import Tokens

TRANSCRIPT_FIELDS = tuple(name for name in TEXT_FIELDS if name not in ("caption", "description"))
PREDICTION_FIELD = "pred_text"  # as NeMo names what a recogniser heard


def transcript_of(record: Record) -> str:
    return as_text(record.find(*TRANSCRIPT_FIELDS) or "")


def prediction_of(record: Record) -> str | None:
    """An empty text is a prediction too: the recogniser heard nothing."""
    if record.fields.get(PREDICTION_FIELD) == "":
        return ""
    return None if (value := record.find(PREDICTION_FIELD)) is None else as_text(value)


def source_measures(audio: Audio, transcript: str) -> dict[str, Value]:
    characters = len(normalised(transcript))
    return {
        "clipping": recording.clipping(audio),
        "silence": recording.silence(audio),
        "bandwidth_hz": recording.bandwidth(audio),
        "loudness_lufs": recording.loudness_lufs(audio),
        "chars_per_second": characters / audio.duration if characters else None,
    }


def text_measures(transcript: str, heard: str) -> dict[str, Value]:
    return {CER: character_error_rate(transcript, heard), HEARD: heard}


def reference_of(clip: Clip) -> Audio:
    """The sound that a codec is compared with. Channels that cancel each other would average to nothing."""
    assert clip.audio
    return clip.audio.channel(0) if clip.channels_cancel else clip.audio


def codec_measures(clip: Clip, decoded: DecodedAudio) -> dict[str, Value]:
    """A long clip is measured in equal parts, which bounds the memory, and has the mean of them."""
    source, heard = reference_of(clip), decoded.channel(0) if clip.channels_cancel else decoded
    seconds = min(source.duration, heard.duration)
    edges = np.linspace(0, seconds, math.ceil(seconds / MOST_SECONDS) + 1).tolist()
    parts = [quality(source.between(*span), heard.between(*span)) for span in pairwise(edges)]
    return {
        "mel_distance": _mean([part.mel_distance_db for part in parts]),
        "stoi": _mean([part.stoi for part in parts]),
        "si_sdr": _mean([part.si_sdr_db for part in parts]),
        "bitrate": bitrate(decoded.track) if isinstance(decoded.track, Tokens) else None,
    }


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
