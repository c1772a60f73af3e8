"""The ticked models, their options and the prompts, as a link gives them."""

from contextlib import suppress
from typing import TypedDict

from inspector.errors import InspectorError
from inspector.models.info import Option
from inspector.ui.links import NONE, Link
from inspector.ui.workspace import Workspace

OPTION = "option."  # then MODEL.KEY


class Picked(TypedDict):
    """What the visitor has chosen in the list of models."""

    ticked: list[str]
    options: dict[str, dict[str, object]]  # by model
    prompts: str  # one on each line


def usual_picked(workspace: Workspace) -> Picked:
    """What a link with none of these keys stands for."""
    return {"ticked": workspace.models.ticked, "options": {}, "prompts": "\n".join(workspace.settings.open.prompts)}


def read_picked(link: Link, workspace: Workspace) -> Picked:
    prompts = link.text("prompts", usual_picked(workspace)["prompts"])  # a line break alone stands for no prompts
    return {
        "ticked": _ticked(link, workspace),
        "options": _options(link, workspace),
        "prompts": prompts if prompts.strip() else "",
    }


def _ticked(link: Link, workspace: Workspace) -> list[str]:
    models = workspace.models
    text = link.text("models", ",".join(models.ticked) or NONE)
    ticked = []
    for name in dict.fromkeys(text.split(",") if text != NONE else []):
        if name in models.extractors or name in models.ticked:
            ticked.append(name)
        else:
            offered = ", ".join(models.extractors)
            link.say(f"The link's model “{name[:80]}” was left out. This server has {offered}.")
    link.write("models", None if set(ticked) == set(models.ticked) else ",".join(ticked) or NONE)
    return ticked


def _options(link: Link, workspace: Workspace) -> dict[str, dict[str, object]]:
    """A value that the option does not take is kept. The viewer says so, and leaves its model out."""
    options: dict[str, dict[str, object]] = {}
    for path, text in link.section(OPTION).items():
        name, _, key = path.rpartition(".")
        try:
            spec = workspace.models.extractor_named(name, {})
            workspace.models.extractor_named(name, {key: spec.options.get(key)})  # may a visitor set it?
        except InspectorError as error:
            link.refuse(OPTION + path, str(error))
            continue
        value = _value((spec.info.options or {})[key], text)
        if value == spec.options[key]:
            link.write(OPTION + path, None)
        else:
            options.setdefault(name, {})[key] = value
    return options


def _value(option: Option, text: str) -> object:
    if option.kind is bool:
        return {"true": True, "false": False}.get(text, text)
    with suppress(ValueError):
        if option.kind in (int, float) and abs(float(text)) < 1e15:  # so not nan, which JSON cannot hold
            return option.kind(text)
    return text
