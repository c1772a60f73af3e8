"""A small JSON file that says what a store is. The format is described in docs/formats.md."""

import json
import os
from pathlib import Path
from typing import Any

from inspector.errors import InspectorError, cause
from inspector.models.registry import BUILT_IN
from inspector.settings import ASSETS, LayoutOptions, NamedDataset, validated
from inspector.storage.atomic import atomic_path
from inspector.storage.files import File
from inspector.storage.locations import resolve, shown
from inspector.text import listed

VERSION = 1
VERSION_KEY = "inspector_layout"
LARGEST_BYTES = 16 << 20
SHIPPED_PRESETS = {file.name.partition(".")[0]: file for file in sorted(ASSETS.glob("presets/*.layout.json"))}


class LayoutFile(LayoutOptions):
    store: str
    codec_version: int | None = None  # of a built-in codec's bitstream
    made_by: dict[str, Any] | None = None


def is_layout_file(name: str) -> bool:
    return name == "layout.json" or name.endswith(".layout.json")


def read_layout_file(location: str | Path) -> NamedDataset:
    location = os.fspath(location)
    saved = validated(LayoutFile, _read_values(location), shown(location))
    _check_names(saved, shown(location))
    _check_codec_version(saved, shown(location))
    options = saved.model_dump(exclude={"store", "codec_version"})
    options["meta"] = saved.meta and resolve(saved.meta, location)
    options["root"] = saved.root and resolve(saved.root, location)
    if saved.rewrite:
        options["rewrite"] = {old: _prefix(new, location) for old, new in saved.rewrite.items()}
    return NamedDataset(path=resolve(saved.store, location), **options)


def is_preset_file(location: str) -> bool:
    return "store" not in _read_values(location)


def read_preset_file(location: str, *, may_name_checkpoint: bool) -> LayoutOptions:
    """A layout file's conventions. What it says of one store's files is left out, so any layout file will do."""
    saved = validated(LayoutFile, _read_values(location) | {"store": ""}, shown(location))
    if not may_name_checkpoint:
        _check_names(saved, shown(location))
    _check_codec_version(saved, shown(location))
    keys = set(LayoutOptions.model_fields) - {"meta", "root", "rewrite", "reader"}
    return LayoutOptions(**saved.model_dump(include=keys))


def _read_values(location: str) -> dict[str, Any]:
    path = shown(location)
    try:
        values = json.loads(File(location).read(0, LARGEST_BYTES))
    except (ValueError, RecursionError) as error:
        raise InspectorError(f"{path}: is not a layout file ({cause(error)}). Correct it, or name the store.") from None
    version = values.pop(VERSION_KEY, None) if isinstance(values, dict) else None
    if type(version) is not int:
        raise InspectorError(f'{path}: is not a layout file: it lacks "{VERSION_KEY}": 1. Name the store instead.')
    if version > VERSION:
        raise InspectorError(f"{path}: has format version {version}. Upgrade Inspector.")
    return values


def write_layout_file(path: Path, layout: LayoutFile) -> None:
    values = {VERSION_KEY: VERSION, "store": layout.store, **layout.model_dump(exclude_none=True)}
    if ".py:" in (layout.reader or ""):  # a layout file may not name code
        del values["reader"]
    lines = [f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]
    with atomic_path(path) as partial:
        partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def bitstream_version(codec: str | None) -> int | None:
    """The version of a built-in codec that has no checkpoint. Only that number says what its ids mean."""
    info = BUILT_IN.get(codec or "")
    return int(info.version) if info and not info.uses_torch else None


def _prefix(prefix: str, beside: str) -> str:
    resolved = resolve(prefix, beside).removesuffix("/")
    return f"{resolved}/" if prefix.endswith("/") else resolved


def _check_names(saved: LayoutFile, path: str) -> None:
    """A layout file travels with data, so opening one must never run code or load a checkpoint it names."""
    if saved.reader and ".py:" in saved.reader:
        raise InspectorError(f"{path}: names a reader's file, which a layout file may not. Give that with --reader.")
    if saved.codec and ("=" in saved.codec or ".py:" in saved.codec):
        raise InspectorError(
            f"{path}: names a plug-in or checkpoint, which a layout file may not. Give that with --codec, or "
            "name it in inspector.toml and put the name here."
        )
    if saved.tokenizer:
        raise InspectorError(f"{path}: names a tokenizer, which a layout file may not. Give it with --tokenizer.")
    if saved.preset and saved.preset not in SHIPPED_PRESETS:
        raise InspectorError(
            f"{path}: names the preset {saved.preset}, and may name only {listed(SHIPPED_PRESETS, 20)}. Copy that "
            "preset's lines into it, or give it with --preset."
        )


def _check_codec_version(saved: LayoutFile, path: str) -> None:
    codec = BUILT_IN.get(saved.codec or "")
    if codec and saved.codec_version not in (None, codec.version):
        raise InspectorError(
            f"{path}: was encoded with version {saved.codec_version} of {codec.name}, and this is version "
            f"{codec.version}. Upgrade Inspector."
        )
