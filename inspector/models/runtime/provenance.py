"""What a stored result records of the model that made it: the same on any machine with the same weights."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from inspector.models.base import Setup
from inspector.models.loading.download import file_hash, sidecars
from inspector.models.loading.hub import is_hub_id, matches
from inspector.models.specs import ModelSpec
from inspector.storage.locations import shown


class Provenance(TypedDict):
    name: str
    model: str
    version: int | str
    checkpoint: str | None
    sha256: str | None  # of the checkpoint's file; for a folder, of what `sha256sum` prints for its `files`
    options: dict[str, Any]
    files: dict[str, str]  # the SHA-256 of each, by name


def provenance(spec: ModelSpec, setup: Setup) -> Provenance:
    checkpoint = setup.checkpoint
    files, sha256 = {}, None
    if checkpoint and checkpoint.is_dir():
        patterns = spec.info.hub_files if is_hub_id(spec.checkpoint or "") else ("*",)
        files = {name: file_hash(checkpoint / name) for name in _names_in(checkpoint, patterns)}
        sha256 = hashlib.sha256("".join(f"{it}  {name}\n" for name, it in files.items()).encode()).hexdigest()
    elif checkpoint:
        files = {file.name: file_hash(file) for file in sidecars(checkpoint)}
        sha256 = file_hash(checkpoint)
    return {
        "name": spec.name,
        "model": spec.info.name,
        "version": spec.info.version,
        "checkpoint": spec.checkpoint and shown(spec.checkpoint),
        "sha256": sha256,
        "options": spec.shown_options,
        "files": files | {key: file_hash(it) for key, it in setup.options.items() if isinstance(it, Path)},
    }


def _names_in(folder: Path, patterns: Sequence[str]) -> list[str]:
    names = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    return sorted(name for name in names if "/." not in f"/{name}" and matches(name, patterns))
