"""The models that the page lists. A visitor picks among them by name, and so can never load a checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from inspector.datasets.streams.presets import SHIPPED, load_preset
from inspector.errors import InspectorError
from inspector.models.info import ModelInfo, Option
from inspector.models.loading.download import needs_download
from inspector.models.specs import ModelSpec, apply_options, model_names, resolve_model, shipped_codec, shown_model
from inspector.settings import Settings

PURPOSES = {  # the headings of the list, in order
    "codec": "Codecs",
    "speech": "Speech",
    "music": "Music",
    "video": "Video",
    "prompts": "Text prompts",
    "other": "Other encoders",
}


class OptionControl(TypedDict):
    key: str
    value: object
    help: str
    unit: str
    choices: tuple[object, ...]
    limits: tuple[float, float] | None


class Weights(TypedDict):
    ready: bool  # there is nothing to download
    megabytes: int | None  # None unless they are the published ones
    licence: str | None


class ModelCard(TypedDict):
    name: str
    gives: str
    prompted: bool
    purpose: str  # the heading that it is listed under
    options: list[OptionControl]
    weights: dict[str, Weights]  # by variant; "" is the default


class ModelCatalog:
    def __init__(
        self, settings: Settings, models: Sequence[str], codecs: Sequence[str], options: Mapping[str, Mapping[str, Any]]
    ) -> None:
        ticked = models or settings.open.models
        listed = [*model_names(settings), *ticked]
        # A bare name is listed already, or comes from a layout file and is reported when that is opened.
        own_codecs = [text for text in codecs if "=" in text or ".py:" in text]
        texts = list(dict.fromkeys(listed + own_codecs))
        specs = apply_options([resolve_model(text, settings) for text in texts], options)
        self._by_text = dict(zip(texts, specs, strict=True))
        self._by_name = {self._by_text[text].name: self._by_text[text] for text in listed}  # the last one wins
        self.extractors = {name: spec for name, spec in self._by_name.items() if spec.info.extracts}
        self.ticked = [self._by_text[text].name for text in ticked]
        decoders = [self._by_text[text] for text in own_codecs] + list(self._by_name.values())
        for preset in SHIPPED:  # some name a checkpoint of their own
            if (text := load_preset(preset).codec) and "=" in text:
                decoders.append(self._by_text.setdefault(text, shipped_codec(text)))
        self.codecs = {spec.label: spec for spec in decoders if spec.info.decodes}
        named = [self._by_text[name] for name in model_names(settings)]
        self.portable_codecs = [spec.label for spec in named]  # those that a layout file may name

    def codec_named(self, text: str) -> ModelSpec:
        spec = self._by_name.get(text) or self._by_text.get(text)
        if spec is None or not spec.info.decodes:
            names = ", ".join(spec.name for spec in self.codecs.values())
            raise InspectorError(
                f"{shown_model(text)}: no such codec. Choose from {names}; or start Inspector with "
                "--codec file.py:Class=CHECKPOINT."
            )
        return spec

    def extractor_named(self, name: str, options: Mapping[str, Any]) -> ModelSpec:
        if (spec := self.extractors.get(name)) is None:
            raise InspectorError(f"{shown_model(name)}: no such model. Choose from {', '.join(self.extractors)}.")
        if refused := sorted(options.keys() - _on_page(spec).keys()):
            raise InspectorError(f"{name}: has no option {refused[0]!r} that a visitor may set. Leave it out.")
        return spec.with_options(options)

    def pick(self, names: Sequence[str], options: Mapping[str, Mapping[str, Any]]) -> tuple[list[ModelSpec], list[str]]:
        """The ticked models, with the options that a visitor may set; and why any is left out."""
        specs, errors = [], []
        for spec in (spec for name, spec in self.extractors.items() if name in names):
            theirs = {key: value for key, value in options.get(spec.name, {}).items() if key in _on_page(spec)}
            try:
                specs.append(spec.with_options(theirs))
            except InspectorError as error:
                errors.append(str(error))
        return specs, errors

    def describe(self) -> list[ModelCard]:
        specs = sorted(self.extractors.values(), key=lambda spec: list(PURPOSES).index(_purpose(spec.info)))
        return [_describe(spec) for spec in specs]


def _purpose(info: ModelInfo) -> str:
    if info.decodes:
        return "codec"
    if info.prompted:
        return "prompts"
    if info.watches:
        return "video"
    return info.made_for or "other"


def _weights(spec: ModelSpec) -> Weights:
    published = spec.published
    return {
        "ready": not needs_download(spec),
        "megabytes": published.megabytes if published else None,
        "licence": published.licence if published else None,
    }


def _on_page(spec: ModelSpec) -> dict[str, Option]:
    """The options that a visitor may set. The variant of the operator's own checkpoint is not one of them."""
    known = spec.info.options or {}
    return {
        key: option for key, option in known.items() if option.on_page and (key != "variant" or not spec.own_checkpoint)
    }


def _describe(spec: ModelSpec) -> ModelCard:
    options = _on_page(spec)
    variants = {"": spec}
    if "variant" in options:
        variants |= {name: spec.with_options({"variant": name}) for name in options["variant"].choices}
    return {
        "name": spec.name,
        "gives": spec.info.gives,
        "prompted": spec.info.prompted,
        "purpose": PURPOSES[_purpose(spec.info)],
        "options": [
            {
                "key": key,
                "value": spec.options[key],
                "help": it.help,
                "unit": it.unit,
                "choices": it.choices,
                "limits": it.limits,
            }
            for key, it in options.items()
        ],
        "weights": {name: _weights(it) for name, it in variants.items()},
    }
