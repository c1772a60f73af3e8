"""Extractions as .safetensors, .npz or .json. The format is described in docs/formats.md."""

import json
from collections.abc import Callable, Sequence
from dataclasses import fields
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from inspector.errors import InspectorError, cause
from inspector.storage.atomic import atomic_path
from inspector.tracks import Embeddings, Extraction, Regular, Scores, Spans, Spectrogram, Tokens, Track, unknown_kind

VERSION = 2
RATE_FIELDS = ("strides", "phase")  # all that version 2 adds. A file that needs neither is written as version 1.
HEADER = "inspector"
KINDS = {"tokens": Tokens, "embeddings": Embeddings, "spectrogram": Spectrogram, "scores": Scores}

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def save_tracks(path: Path, extractions: Sequence[Extraction]) -> None:
    container = container_for(path)
    arrays: Arrays = {}
    models = {}
    for extraction in extractions:
        if extraction.model in models:
            raise InspectorError(f"{path}: two results are named {extraction.model}. Save them apart.")
        for name, track in extraction.tracks.items():
            arrays[f"{extraction.model}.{name}"] = np.ascontiguousarray(track.values)
            arrays[f"{extraction.model}.{name}.times"] = np.ascontiguousarray(track.times)
        models[extraction.model] = {
            "settings": extraction.settings,
            "notes": extraction.notes,
            "tracks": {name: _describe(track) for name, track in extraction.tracks.items()},
        }
    tracks = [track for extraction in extractions for track in extraction.tracks.values()]
    version = VERSION if any(map(_has_several_rates, tracks)) else 1
    with atomic_path(path) as partial:
        container.write(partial, {"version": version, "models": models}, arrays)


def load_tracks(path: Path) -> list[Extraction]:
    container = container_for(path)
    try:
        header, arrays = container.read(path)
        if header["version"] > VERSION:
            raise InspectorError(f"{path}: has format version {header['version']}. Upgrade Inspector.")
        return [
            Extraction(
                model,
                {name: _track(about, arrays, f"{model}.{name}") for name, about in saved["tracks"].items()},
                saved["settings"],
                tuple(saved["notes"]),
            )
            for model, saved in header["models"].items()
        ]
    except InspectorError:
        raise
    except Exception as error:
        message = f"{path}: not a whole track file ({cause(error)}). Export it from Inspector again."
        raise InspectorError(message) from None


def _describe(track: Track) -> Header:
    kind = next((name for name in KINDS if isinstance(track, KINDS[name])), None)
    if kind is None:
        raise unknown_kind(track, "saved")
    about: Header = {"kind": kind, "dtype": track.values.dtype.name, "shape": track.values.shape}
    if isinstance(track.time, Regular):
        about |= {"rate": str(track.time.rate), "start": str(track.time.start)}
    names = [name for name in _own_fields(type(track)) if name not in RATE_FIELDS or _has_several_rates(track)]
    return about | {name: getattr(track, name) for name in names}


def _has_several_rates(track: Track) -> bool:
    return isinstance(track, Tokens) and track.period > 1


def _track(about: Header, arrays: Arrays, key: str) -> Track:
    if about["kind"] not in KINDS:
        raise ValueError(f"{key} is of the unknown kind {about['kind']!r}")
    kind = KINDS[about["kind"]]
    values = np.asarray(arrays[key], about["dtype"]).reshape(about["shape"])
    time: Regular | Spans
    if "rate" in about:
        time = Regular(Fraction(about["rate"]), Fraction(about["start"]))
    else:
        time = Spans(np.asarray(arrays[f"{key}.times"], np.float64).reshape(-1, 2))
    names = [name for name in _own_fields(kind) if name in about or name not in RATE_FIELDS]
    own: Header = {name: tuple(about[name]) if isinstance(about[name], list) else about[name] for name in names}
    return kind(values, time, **own)


def _own_fields(kind: type[Track]) -> list[str]:
    """The fields that this kind adds to those of every track."""
    return [field.name for field in fields(kind)[len(fields(Track)) :]]


def _write_safetensors(path: Path, header: Header, arrays: Arrays) -> None:
    path.write_bytes(safetensors.numpy.save(arrays, {HEADER: json.dumps(header)}))


def _read_safetensors(path: Path) -> tuple[Header, Arrays]:
    with safetensors.safe_open(path, "np") as file:
        header = json.loads(file.metadata()[HEADER])
    return header, safetensors.numpy.load_file(path)


def _write_npz(path: Path, header: Header, arrays: Arrays) -> None:
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays, **{HEADER: np.array(json.dumps(header))})


def _read_npz(path: Path) -> tuple[Header, Arrays]:
    with np.load(path, allow_pickle=False) as file:
        return json.loads(str(file[HEADER])), dict(file)


def _write_json(path: Path, header: Header, arrays: Arrays) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"{HEADER}": {json.dumps(header)}')
        for key, array in arrays.items():  # a row at a time, since an hour of states takes gigabytes as lists
            file.write(f",\n{json.dumps(key)}: [")
            file.writelines(("," if i else "") + json.dumps(row.tolist()) for i, row in enumerate(array))
            file.write("]")
        file.write("}\n")


def _read_json(path: Path) -> tuple[Header, Arrays]:
    content = json.loads(path.read_bytes())
    return content[HEADER], content


class Container(NamedTuple):
    write: Callable[[Path, Header, Arrays], None]
    read: Callable[[Path], tuple[Header, Arrays]]


CONTAINERS = {
    ".safetensors": Container(_write_safetensors, _read_safetensors),
    ".npz": Container(_write_npz, _read_npz),
    ".json": Container(_write_json, _read_json),
}


def container_for(path: Path) -> Container:
    if path.suffix.lower() not in CONTAINERS:
        raise InspectorError(f"{path}: unknown track format. End the name in {', '.join(CONTAINERS)}.")
    return CONTAINERS[path.suffix.lower()]
