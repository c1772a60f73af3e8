"""What the user asked for, in a form that can be sent to another machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspector.errors import InspectorError
from inspector.models.specs import ModelSpec, apply_options, resolve_model
from inspector.settings import LayoutOptions, Settings


@dataclass(frozen=True)
class ExtractionRequest:
    source: str  # a folder or a manifest
    output: str
    models: tuple[str, ...]  # as the user typed them, since a plug-in's class cannot be sent to another machine
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    stated: LayoutOptions = field(default_factory=LayoutOptions)
    tracks: tuple[str, ...] = ()  # NAME.TRACK
    semantic_pad: int | None = None
    shard_size: int | None = None
    keep_shards: bool = False
    release: str | None = None  # of Inspector
    working_folder: Path = field(default_factory=Path.cwd)

    def specs(self) -> list[ModelSpec]:
        specs = apply_options([resolve_model(it, self.settings) for it in dict.fromkeys(self.models)], self.options)
        names = [spec.name for spec in specs]
        for name in names:
            if names.count(name) > 1:
                raise InspectorError(f"{name}: is given twice. To use two checkpoints, name each in inspector.toml.")
        return specs
