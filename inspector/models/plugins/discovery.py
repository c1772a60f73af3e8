"""Find a team's own models: a class in a Python file, or one that a package offers by an entry point."""

import functools
import importlib.metadata
import importlib.util
import inspect
import logging
import sys
from pathlib import Path
from typing import Any

from inspector.errors import InspectorError, cause
from inspector.models.base import Model, Setup
from inspector.models.info import ModelInfo
from inspector.storage.cache import digest
from inspector.storage.locations import fetch, is_url, shown

ENTRY_POINTS = "inspector.models"

log = logging.getLogger(__name__)


def describe_file(file: str, name: str) -> ModelInfo:
    kind, version = class_in_file(file, name)
    return _describe(name, kind, file, version)


def class_in_file(file: str, name: str) -> tuple[type, str]:
    """The class, and a version that changes with its file."""
    if is_url(file):
        raise InspectorError(f"{shown(file)}: remote code is never run. Download the plug-in, and name that.")
    path = fetch(file).resolve()
    kind = getattr(_import(path), name, None)
    if not inspect.isclass(kind):
        raise InspectorError(f"{file}: has no class {name}. Check the name after the colon.")
    return kind, digest(path.read_bytes())


@functools.cache
def installed_plugins() -> dict[str, ModelInfo]:
    """A broken plug-in is left out with a warning, so that it does not stop every other model."""
    plugins = {}
    for point in importlib.metadata.entry_points(group=ENTRY_POINTS):
        try:
            kind = point.load()
            source = Path(inspect.getfile(kind)).read_bytes()
            version = digest(source, point.dist and point.dist.version)
            plugins[point.name] = _describe(point.name, kind, point.value, version)
        except Exception as error:
            log.warning("The plug-in %s cannot be loaded (%s). Repair or uninstall it.", point.value, cause(error))
    return plugins


def _describe(name: str, kind: type, where: str, version: str) -> ModelInfo:
    extracts, decodes = (callable(getattr(kind, method, None)) for method in ("encode", "decode"))
    if not (extracts or decodes):
        raise InspectorError(f"{where}: {name} has no method decode(codes) or encode(audio). Add either.")

    def build(setup: Setup) -> Model:
        from inspector.models.plugins.adapter import PluginModel

        return PluginModel(kind, setup)

    return ModelInfo(
        name,
        build,
        gives=inspect.cleandoc(kind.__doc__ or f"Plug-in from {Path(where).name}").partition("\n")[0],
        verified="a plug-in: not verified by Inspector",
        options=None,
        extracts=extracts,
        decodes=decodes,
        embeds=extracts and "centroids" not in inspect.signature(kind).parameters,
        hub_files=("*",),
        version=version,
    )


@functools.cache
def _import(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"inspector_plugin_{digest(path)}", path)
    assert spec and spec.loader  # the name ends in .py
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # for the modules beside it
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InspectorError(f"{path}: cannot be imported ({cause(error)}). Run it with python to see why.") from error
    return module
