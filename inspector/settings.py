"""What the operator chooses: `inspector.toml`, and the same things as command-line flags."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from inspector.errors import InspectorError, cause
from inspector.limits import Limit

SETTINGS_FILE = "inspector.toml"

_PACKAGE = Path(__file__).parent
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"

FloatType = Literal["float32", "tf32", "bfloat16", "float16"]
StoreType = Literal[
    "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "float32", "float64"
]
Axes = Literal["time-major", "codebook-major"]  # a row is [T, K], or [K, T]


def _numbers(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [value] if isinstance(value, int) else value


def _prefixes(value: Any) -> Any:
    rules = [value] if isinstance(value, str) else value
    if not isinstance(rules, list | tuple):
        return value
    if not all(isinstance(rule, str) and rule.find("=") > 0 for rule in rules):
        raise ValueError("write each as old=new")
    return dict(rule.split("=", 1) for rule in rules) or None


Id = Annotated[int, Field(ge=-(2**63), lt=2**64)]
PerCodebook = Annotated[tuple[Annotated[int, Field(ge=0, lt=2**62)], ...], BeforeValidator(_numbers)]
Slots = Annotated[tuple[Annotated[int, Field(ge=0, lt=1024)], ...], BeforeValidator(_numbers)]
Strides = Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], BeforeValidator(_numbers)]


# Saved audits are filed under digests of a dataset's settings. A later setting counts only once it is set.
FIRST_SETTINGS = frozenset(
    {"path", "made_by", "meta", "codec", "rewrite", "dtype", "max_frames", "columns", "semantic_columns", "axes"}
    | {"pad", "start_id", "end_id", "offsets", "delays", "frame_rate", "codebook_size", "semantic_size"}
    | {"semantic_labels", "codes_field", "id_field", "source_field", "offset_field", "duration_field"}
)


def for_digest(values: dict[str, Any]) -> dict[str, Any]:
    """A dataset's settings, without the later ones that are None."""
    return {key: value for key, value in values.items() if key in FIRST_SETTINGS or value is not None}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class LayoutOptions(Section):
    """What is stated about a store. Whatever is None is inferred."""

    meta: str | None = None
    dtype: StoreType | None = None
    max_frames: int | None = Field(default=None, ge=1, le=10**9)
    columns: int | None = Field(default=None, ge=1, le=10**4)
    semantic_columns: int | None = Field(default=None, ge=0)
    axes: Axes | None = None
    pad: Id | None = None
    start_id: Id | None = None
    end_id: Id | None = None
    offsets: PerCodebook | None = None
    delays: PerCodebook | None = None
    strides: Strides | None = None
    frame_rate: float | None = Field(default=None, ge=0.01, le=10**5)
    codebook_size: int | None = Field(default=None, ge=1, le=2**31)
    semantic_size: int | None = Field(default=None, ge=1, le=2**31)
    semantic_labels: tuple[str, ...] | None = None
    preset: str | None = None  # a name or a file; it fills in what is not stated
    slots: Slots | None = None  # the codebook of each id in a frame
    streams: int | None = Field(default=None, ge=1, le=64)
    stream: int | None = Field(default=None, ge=0)
    semantic_last: bool | None = None
    skip_zero_frames: bool | None = None
    skip_ids: PerCodebook | None = None
    token_names: dict[str, Annotated[int, Field(ge=0, lt=2**53)]] | None = None
    tokenizer: str | None = None
    codec: str | None = None
    reader: str | None = None  # a plug-in that reads the store
    codes_field: str | None = None
    id_field: str | None = None
    source_field: str | None = None
    offset_field: str | None = None
    duration_field: str | None = None
    root: str | None = None  # that relative sources are under
    rewrite: Annotated[dict[str, str] | None, BeforeValidator(_prefixes)] = None  # of sources' locations

    def overridden_by(self, other: "LayoutOptions") -> Self:
        return self.model_copy(update=other.model_dump(exclude_none=True))


class NamedDataset(LayoutOptions):
    path: str
    made_by: dict[str, Any] | None = None  # the models, checkpoints and options that wrote it


class NamedModel(Section):
    model: str  # a built-in name or file.py:Class
    checkpoint: str | None = None
    options: dict[str, Any] = {}


class OpeningView(Section):
    tab: Literal["inspect", "dataset", "audit", "map"] | None = None
    clip: str | None = None
    models: tuple[str, ...] = ("mel-codec",)
    prompts: tuple[str, ...] = ()


class Compute(Section):
    """Where and how models run."""

    device: str = "auto"
    dtype: FloatType = "float32"
    batch_size: int | None = Field(default=None, ge=1)  # the default is the model's own, or 1 on a CPU
    model_memory_gb: float | None = Field(default=None, gt=0)  # the default is half of the device's memory

    def overridden_by(self, **flags: str | None) -> "Compute":
        stated = {key: value for key, value in flags.items() if value is not None}
        return validated(Compute, self.model_dump(include=set(Compute.model_fields)) | stated, "The device options")


class Settings(Compute):
    version: Literal[1] = 1
    media: tuple[str, ...] = ()
    open: OpeningView = OpeningView()
    models: dict[str, NamedModel] = {}
    datasets: dict[str, NamedDataset] = {}


AnySection = TypeVar("AnySection", bound=Section)


def validated(section: type[AnySection], values: Any, where: object) -> AnySection:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"])) or "content"
            reason = fault["msg"].lower().partition(", unable")[0]  # what follows repeats the first half
            faults.append(f"{key}: {'no such setting' if fault['type'] == 'extra_forbidden' else reason}")
        raise InspectorError(f"{where}: {'; '.join(faults)}. Correct or remove it.") from None


def load_settings(path: Path | None = None) -> Settings:
    """The given file, or else `inspector.toml` in the working directory, or else the defaults."""
    if path is None and not Path(SETTINGS_FILE).exists():
        return Settings()
    path = path or Path(SETTINGS_FILE)
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InspectorError(f"{path}: cannot be read ({cause(error)}). Check the path.") from None
    except ValueError as error:
        raise InspectorError(f"{path}: not valid UTF-8 TOML ({error}). Correct the file.") from None
    for limit in Limit:
        if limit.key not in values:
            continue
        most = values.pop(limit.key)
        if type(most) not in (int, float) or not 0 < most <= 1e9:
            raise InspectorError(f"{path}: {limit.key} is {most!r}. Make it a positive number.")
        os.environ.setdefault(limit.variable, str(most))
    validated(Settings, values, path)  # so that the paths are known to be text
    _anchor_paths(values, path.absolute().parent)
    return Settings.model_validate(values)


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """Paths in a settings file are relative to that file. Names and hub ids stay as they are."""

    def anchored(text: str) -> str:
        return text if "://" in text else str(folder / Path(text).expanduser())

    def anchored_if_there(text: str) -> str:
        file = text.partition(".py:")[0] + ".py" if ".py:" in text else text
        return anchored(text) if (folder / file).exists() else text

    def anchored_model(spec: str) -> str:
        model, equals, checkpoint = spec.partition("=")
        model = anchored_if_there(model) if ".py:" in model else model
        return f"{model}={anchored_if_there(checkpoint)}" if checkpoint else model + equals

    values["media"] = [anchored(text) for text in values.get("media", ())]
    rules = {
        "clip": anchored,
        "path": anchored,
        "meta": anchored,
        "root": anchored,
        "checkpoint": anchored_if_there,
        "preset": anchored_if_there,
        "tokenizer": anchored_if_there,
        "model": anchored_model,
        "codec": anchored_model,
        "reader": anchored_model,
    }
    named = [*values.get("models", {}).values(), *values.get("datasets", {}).values()]
    for section in [values.get("open", {}), *named]:
        section.update({key: rule(section[key]) for key, rule in rules.items() if key in section})
        if isinstance(section.get("rewrite"), dict):
            for old, new in section["rewrite"].items():
                lost_slash = "/" if new.endswith("/") and "://" not in new else ""  # Path drops it
                section["rewrite"][old] = anchored(new) + lost_slash
        for key, value in section.get("options", {}).items():
            if isinstance(value, str) and (folder / value).is_file():
                section["options"][key] = anchored(value)
