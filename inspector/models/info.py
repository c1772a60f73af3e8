"""What is known of a model without loading it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from inspector.errors import InspectorError

if TYPE_CHECKING:
    from inspector.models.base import Model, Setup

TRANSFORMERS_FILES = (
    "config.json",
    "preprocessor_config.json",
    "*.json",
    "merges*.txt",
    "model*.safetensors",
    "pytorch_model*.bin",
)
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", Path: "a path or URL"}


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    kind: type = int
    choices: tuple[Any, ...] = ()
    limits: tuple[float, float] | None = None
    for_visitors: bool = True
    reloads: bool = True  # false if the model reads it on each run, so that all its values share the weights
    unit: str = ""  # shown after its box in the page

    @property
    def on_page(self) -> bool:
        return self.for_visitors and self.kind is not Path

    def checked(self, name: str, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None and self.default is None:
            return None
        if self.kind is Path and isinstance(value, str | Path):
            return str(value)
        value = float(value) if self.kind is float and type(value) is int else value
        if self.choices and value not in self.choices:
            expected = f"one of {', '.join(map(str, self.choices))}"
        elif type(value) is not self.kind:
            expected = _KINDS[self.kind]
        elif self.limits and not self.limits[0] <= cast(float, value) <= self.limits[1]:
            expected = f"from {self.limits[0]:g} to {self.limits[1]:g}"
        else:
            return value
        raise InspectorError(f"{name}: {value!r} is not {expected}. It sets {self.help}.")


@dataclass(frozen=True)
class Published:
    """The weights that are downloaded when a model is named with no checkpoint."""

    location: str
    megabytes: int
    licence: str
    files: tuple[str, ...] = ()  # where a repository holds several models
    sha256: str | None = None  # of the file at a URL
    also_on_hub: str | None = None  # the publisher's repository with that same file, which is tried first


@dataclass(frozen=True)
class CodeFormat:
    """What a store of a codec's codes does not record."""

    frame_rate: float | None  # frames a second; None for a plug-in that declares no rate
    codebook_size: int | None = None  # None for latents, and for a plug-in that declares no size
    strides: tuple[int, ...] | None = None  # frames that an id of each codebook lasts, if their rates differ


@dataclass(frozen=True)
class ModelInfo:
    name: str
    build: Callable[["Setup"], "Model"]
    gives: str
    verified: str
    published: Published | Mapping[str, Published] | None = None  # by the option "variant", if there are several
    code_format: CodeFormat | Mapping[str, CodeFormat] | None = None  # of a codec's published weights, likewise
    options: Mapping[str, Option] | None = field(default_factory=dict)  # None: a plug-in takes any
    extracts: bool = True
    decodes: bool = False
    prompted: bool = False
    uses_torch: bool = True
    watches: bool = False  # it looks at a video's pictures
    embeds: bool = True  # it has a track "embeddings", to which the runner applies the option "centroids"
    stored_tracks: tuple[str, ...] = ()  # what a dataset keeps by default, if not just its tokens or embeddings
    streamed_track: str = "embeddings"  # what FeatureDataset gives by default, if the model has this track
    # Options that were added after a release. They are recorded only when they differ from their defaults, so that
    # records written before they existed still match.
    later_options: tuple[str, ...] = ()
    hub_files: tuple[str, ...] = TRANSFORMERS_FILES
    # Small files that it reads, besides those that `hub_files` names in full. Any one of each group will do.
    also_needs: tuple[tuple[str, ...], ...] = ()
    caveat: str | None = None  # said wherever its audio is played
    made_for: Literal["speech", "music"] | None = None  # the sound that an encoder was trained on
    version: int | str = 1  # of its output; part of every cache key
