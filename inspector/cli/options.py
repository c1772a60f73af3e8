"""Flags that several commands share."""

import functools
import inspect
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inspector.errors import InspectorError
from inspector.settings import LayoutOptions, Settings, load_settings, validated

if TYPE_CHECKING:
    from inspector.models.specs import ModelSpec

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings, in place of ./inspector.toml.")]
Device = Annotated[str | None, typer.Option(help="auto (the default), cpu, cuda, cuda:N or mps.")]
_PRECISION_HELP = "The models' type: float32 (the default), tf32, bfloat16 or float16."
Precision = Annotated[str | None, typer.Option("--precision", help=_PRECISION_HELP)]
# For the commands that have no store, where --dtype can mean nothing else.
PrecisionOrDtype = Annotated[str | None, typer.Option("--dtype", "--precision", help=_PRECISION_HELP)]
DatasetArgument = Annotated[
    str, typer.Argument(help="A store, its folder, its layout file, or its name; - for token text.")
]
Models = Annotated[list[str], typer.Option("--model", "-m", help="NAME or NAME=CHECKPOINT. Repeat for more.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="NAME.KEY=VALUE", help="Set a model's option.")]

LAYOUT_FLAGS: dict[str, tuple[Any, str]] = {
    "meta": (str, "The metadata, as a path or URL: JSONL, CSV, TSV, Parquet or wav.scp."),
    "codec": (str, "The model that decodes rows: NAME or file.py:Class, then =CHECKPOINT if need be."),
    "preset": (
        str,
        "A language model's conventions: orpheus, llasa, yue, csm, moshi, parler, dia, musicgen or a file.",
    ),
    "stream": (int, "Which of several streams to read, such as two speakers. The first is 0."),
    "tokenizer": (str, "The hub id or folder of the tokenizer that shows text ids as words."),
    "reader": (str, "Your own reader of the store: file.py:Class, or an installed one's name."),
    "max_frames": (int, "Frames in a row."),
    "columns": (int, "Ids in a frame."),
    "semantic_columns": (int, "How many leading columns are not the codec's."),
    "dtype": (str, "The store's type, such as uint16, or float16 for latents."),
    "axes": (str, "time-major if a row is frames by codebooks; else codebook-major."),
    "pad": (int, "The id that fills a row after its end."),
    "start_id": (int, "The id that a row's codes follow."),
    "end_id": (int, "The id that ends a row's codes."),
    "offsets": (str, "What was added to the ids: one number, or one for each codebook, such as 0,1024,2048."),
    "delays": (str, "How many frames late each codebook is stored, such as 0,1,2,3."),
    "strides": (str, "For codebooks of several rates, how many frames an id of each lasts, such as 4,2,1."),
    "frame_rate": (float, "Frames a second."),
    "codebook_size": (int, "Ids in each of the codec's codebooks."),
    "semantic_size": (int, "Ids in a semantic column's vocabulary."),
    "codes_field": (str, "The Parquet column, JSON field or .npz key that holds the codes."),
    "id_field": (str, "The metadata field that names a row."),
    "source_field": (str, "The field with the source's path or URL."),
    "offset_field": (str, "The field with the row's start in its source, in seconds."),
    "duration_field": (str, "The field with the row's duration, in seconds."),
    "root": (str, "The folder or URL that relative sources are under."),
    "rewrite": (list[str], "OLD=NEW: read sources that begin with OLD from NEW. Repeat for more."),
}


def with_layout_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command one flag for each layout setting, and hands them to it as `layout`."""

    own = inspect.signature(command).parameters

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        stated = {name: arguments.pop(name) for name in LAYOUT_FLAGS}
        # --dtype is the store's type. It is the models' if there is no store, or if no store can have that type.
        no_store = "datasets" in own and not arguments["datasets"]
        if "precision" in own and stated["dtype"] and (no_store or stated["dtype"] in ("tf32", "bfloat16")):
            arguments["precision"] = stated.pop("dtype")
        command(layout=validated(LayoutOptions, stated, "The command line"), **arguments)

    parameters = [each for each in own.values() if each.name != "layout"]
    for name, (kind, text) in LAYOUT_FLAGS.items():
        option = typer.Option(help=text, rich_help_panel="Dataset (these override what is inferred)")
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathered


def settings_from(config: Path | None, device: str | None, precision: str | None) -> Settings:
    settings = load_settings(config)
    return settings.model_copy(update=dict(settings.overridden_by(device=device, dtype=precision)))


def model_options(sets: Sequence[str] | None) -> dict[str, dict[str, Any]]:
    """`--set` flags, by model. A value is JSON if it reads as JSON, and otherwise text."""
    options: dict[str, dict[str, Any]] = {}
    for text in sets or ():
        if not (match := re.fullmatch(r"([^=]+)\.(\w+)=(.*)", text)):
            raise InspectorError(f"--set {text}: is not NAME.KEY=VALUE. Write it like --set whisper.layer=4.")
        name, key, value = match.groups()
        with suppress(ValueError):
            value = json.loads(value.lower() if value in ("True", "False") else value)
        options.setdefault(name, {})[key] = value
    return options


def resolve_models(texts: Sequence[str], sets: Sequence[str] | None, settings: Settings) -> list["ModelSpec"]:
    from inspector.models.specs import apply_options, resolve_model

    specs = [resolve_model(text, settings) for text in dict.fromkeys(texts)]
    return apply_options(specs, model_options(sets))
