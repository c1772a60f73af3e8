"""From what the user typed, `NAME[=CHECKPOINT]` or `file.py:Class[=CHECKPOINT]`, to a model to load."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from inspector.errors import InspectorError
from inspector.models import hf_config
from inspector.models.info import CodeFormat, ModelInfo, Published
from inspector.models.plugins.discovery import describe_file, installed_plugins
from inspector.models.registry import BUILT_IN, HF, HF_KINDS
from inspector.settings import Settings
from inspector.storage.locations import shown

PLUGIN = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")
MOST_NAME_PARTS = 12


@dataclass(frozen=True)
class ModelSpec:
    name: str
    info: ModelInfo
    own_checkpoint: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def published(self) -> Published | None:
        """The published weights, if they are the ones in use."""
        published = self.info.published
        chosen = published[self.options["variant"]] if isinstance(published, Mapping) else published
        return chosen if chosen and self.own_checkpoint in (None, chosen.location) else None

    @property
    def checkpoint(self) -> str | None:
        return self.published.location if self.published else self.own_checkpoint

    @property
    def code_format(self) -> CodeFormat | None:
        """None unless it is known without loading: another checkpoint or sample rate may have other figures."""
        if (self.own_checkpoint and not self.published) or self.options.get("sample_rate"):
            return None
        known = self.info.code_format
        return known[self.options["variant"]] if isinstance(known, Mapping) else known

    @property
    def label(self) -> str:
        """The name and the checkpoint, safe to show."""
        return f"{self.name} ({shown(self.checkpoint)})" if self.checkpoint else self.name

    @property
    def typed_name(self) -> str:
        """What a user writes before =CHECKPOINT."""
        return HF if self.info.name == HF else self.name

    @property
    def shown_options(self) -> dict[str, Any]:
        return {key: shown(value) if isinstance(value, str) else value for key, value in self.options.items()}

    def with_options(self, options: Mapping[str, Any]) -> "ModelSpec":
        known = self.info.options
        if known is None:
            return replace(self, options={**self.options, **options})
        if unknown := options.keys() - known.keys():
            choices = f"Its options are: {', '.join(known)}." if known else "It takes none."
            raise InspectorError(f"{self.name}: has no option {min(unknown)!r}. {choices}")
        checked = {key: known[key].checked(f"{self.name}.{key}", value) for key, value in options.items()}
        return replace(self, options={**self.options, **checked})


def model_names(settings: Settings) -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *installed_plugins(), *settings.models]))


def shown_model(text: str) -> str:
    """What the user typed, without any credentials in the checkpoint's URL."""
    return "=".join(shown(part) for part in text.split("=", 1))


def resolve_model(text: str, settings: Settings) -> ModelSpec:
    name, _, checkpoint = text.partition("=")
    if name not in settings.models:
        return _resolve(text, settings)
    named = settings.models[name]
    checkpoint = checkpoint or named.checkpoint or ""
    model = f"{named.model.partition('=')[0]}={checkpoint}" if checkpoint else named.model
    return replace(_resolve(model, settings), name=name).with_options(named.options)


def shipped_codec(text: str) -> ModelSpec:
    """The codec that a shipped preset names. It is known to be one, so the Hub is not asked until it is used."""
    return _resolve(text, Settings(), hf_kind="codec")


def apply_options(specs: Sequence[ModelSpec], options: Mapping[str, Mapping[str, Any]]) -> list[ModelSpec]:
    """`options` holds the options of some of the models, by name. Those under "hf" are for every `hf=` model."""
    specs = told_apart(specs)
    names = [spec.name for spec in specs]
    if unused := options.keys() - names - {spec.typed_name for spec in specs}:
        raise InspectorError(f"{min(unused)}: has options set, but is not in use. Set those of {', '.join(names)}.")
    return [spec.with_options({**options.get(spec.typed_name, {}), **options.get(spec.name, {})}) for spec in specs]


def told_apart(specs: Sequence[ModelSpec]) -> list[ModelSpec]:
    """`hf=` models that would share a name take more of their paths, as run1/final and run2/final do."""
    named = list(specs)
    for parts in range(1, MOST_NAME_PARTS):
        for index, spec in enumerate(specs := list(named)):
            is_shared = any(other.name == spec.name and other.checkpoint != spec.checkpoint for other in specs)
            checkpoint = spec.checkpoint or ""
            if is_shared and spec.info.name == HF and spec.name == hf_config.name_of(checkpoint, parts):
                named[index] = replace(spec, name=hf_config.name_of(checkpoint, parts + 1))
    return named


def _resolve(text: str, settings: Settings, hf_kind: hf_config.Kind | None = None) -> ModelSpec:
    name, _, checkpoint = text.partition("=")
    if name in BUILT_IN:
        info = BUILT_IN[name]
    elif name == HF and checkpoint:
        info = HF_KINDS[hf_kind or hf_config.kind_of(checkpoint)]
    elif plugin := PLUGIN.fullmatch(name):
        info = describe_file(plugin["file"], plugin["name"])
    elif name in installed_plugins():
        info = installed_plugins()[name]
    else:
        raise InspectorError(
            f"{shown(name)}: no such model. Choose from {', '.join(model_names(settings))}; "
            "or name a transformers model as hf=ORG/NAME, or a plug-in as file.py:Class."
        )
    defaults = {key: option.default for key, option in (info.options or {}).items()}
    name = hf_config.name_of(checkpoint) if info.name == HF else info.name
    return _with_checkpoint(ModelSpec(name, info, options=defaults), checkpoint)


def _with_checkpoint(spec: ModelSpec, checkpoint: str | None) -> ModelSpec:
    if checkpoint and not spec.info.uses_torch:
        raise InspectorError(f"{spec.name}: has no weights. Leave out the checkpoint {shown(checkpoint)}.")
    return replace(spec, own_checkpoint=checkpoint) if checkpoint else spec
