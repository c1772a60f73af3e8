"""Speech recognisers. Each is an extractor whose track "tokens" spells what it heard."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

from inspector.errors import InspectorError
from inspector.models import hf_config
from inspector.models.base import Model, Setup
from inspector.models.loading import hub
from inspector.models.specs import ModelSpec, resolve_model, shown_model
from inspector.settings import Settings
from inspector.tracks import Tokens, Track

RECOGNISERS = ("whisper", "wav2vec2")  # built-in models, and their model types in transformers
TRACK = "tokens"
CHOICES = "Give whisper or wav2vec2, or the hub id or folder of one, such as openai/whisper-tiny"


def resolve_transcriber(text: str, settings: Settings) -> ModelSpec:
    """`text` names a model as anywhere else, or is only a checkpoint."""
    name = text.partition("=")[0]
    if name in RECOGNISERS or name in settings.models:
        return as_transcriber(resolve_model(text, settings))
    is_checkpoint = hub.is_hub_id(text) or Path(text).is_dir()
    if is_checkpoint and (kind := hf_config.model_type(text)) in RECOGNISERS:
        return as_transcriber(resolve_model(f"{kind}={text}", settings))
    raise InspectorError(f"{shown_model(text)}: is not a speech recogniser that Inspector runs. {CHOICES}.")


def as_transcriber(spec: ModelSpec) -> ModelSpec:
    if spec.info.name not in RECOGNISERS:
        raise InspectorError(f"{spec.name}: is not a speech recogniser that Inspector runs. {CHOICES}.")
    if spec.info.name != "whisper":
        return spec
    # The built-in model keeps only the encoder.
    info = replace(spec.info, name="whisper-text", build=_build_whisper, embeds=False, options={})
    return replace(spec, info=info, options={})


def text_of(track: Track) -> str:
    """A CTC model's labelled ids, or else frames of UTF-8 bytes that are padded with zeros."""
    if isinstance(track, Tokens) and track.labels:
        text = "".join(track.labels[id_] for id_, _ in groupby(track.values[:, 0].tolist()))
    else:
        text = " ".join(bytes(frame.tolist()).rstrip(b"\0").decode(errors="ignore") for frame in track.values)
    return " ".join(text.split())


def _build_whisper(setup: Setup) -> Model:
    from inspector.models.transcribers.whisper import WhisperText

    return WhisperText(setup)
