"""Read a checkpoint without running anything in it, and load it whole or not at all."""

import json
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import safetensors.torch
import torch

from inspector.errors import InspectorError, cause, refuse_old_torch_format
from inspector.models.base import Setup
from inspector.text import listed

AnyModule = TypeVar("AnyModule", bound=torch.nn.Module)


class Weights(dict[str, torch.Tensor]):
    """A state dict that names its file when something is wrong with it."""

    def __init__(
        self, tensors: Mapping[str, torch.Tensor], file: Path, extras: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(tensors)
        self.file, self.extras = file, extras or {}

    def __missing__(self, key: str) -> NoReturn:
        self.refuse(f"lacks {key}")

    def refuse(self, fault: str) -> NoReturn:
        raise InspectorError(f"{self.file}: {fault}. Name a whole checkpoint of this model.")

    def holding(self, tensors: Mapping[str, torch.Tensor]) -> "Weights":
        return Weights(tensors, self.file, self.extras)

    def under(self, prefix: str) -> "Weights":
        """The keys with this prefix, without it; or all of them, if none has it."""
        found = {key.removeprefix(prefix): tensor for key, tensor in self.items() if key.startswith(prefix)}
        return self.holding(found or self)

    def without(self, pattern: str) -> "Weights":
        return self.holding({key: tensor for key, tensor in self.items() if not re.match(pattern, key)})

    def renamed(self, rules: Sequence[tuple[str, str]]) -> "Weights":
        """Each rule is (old prefix, new prefix). A key is renamed by the first rule that matches it."""

        def rename(key: str) -> str:
            return next((new + key.removeprefix(old) for old, new in rules if key.startswith(old)), key)

        return self.holding({rename(key): tensor for key, tensor in self.items()})

    def count(self, pattern: str) -> int:
        """How many numbered parts there are. The pattern's group matches the number."""
        return 1 + max((int(match[1]) for key in self if (match := re.match(pattern, key))), default=-1)

    def into(self, network: AnyModule, device: str) -> AnyModule:
        """Loads these into a network, which may have been built on the meta device."""
        shapes = {key: tensor.shape for key, tensor in network.state_dict().items()}
        misshapen = [
            f"{key} is {list(self[key].shape)}, not {list(shape)}"
            for key, shape in shapes.items()
            if key in self and self[key].shape != shape
        ]
        if misshapen:
            self.refuse(listed(misshapen, 3))
        floats = {key: tensor.float() if tensor.is_floating_point() else tensor for key, tensor in self.items()}
        # Call the base class's method, as some networks override it with one that hides missing keys.
        missing, unexpected = torch.nn.Module.load_state_dict(network, floats, strict=False, assign=True)
        if missing or unexpected:
            faults = {"lacks": missing, "has the unknown": unexpected}
            self.refuse(" and ".join(f"{verb} {listed(keys, 3)}" for verb, keys in faults.items() if keys))
        return network.to(device).eval().requires_grad_(False)


def checkpoint_files(setup: Setup, *patterns: str) -> list[Path]:
    """The checkpoint itself, if it is a file. In a folder, the patterns are tried in order until one finds files."""
    assert setup.checkpoint  # every built-in network has a published one
    if not setup.checkpoint.is_dir():
        return [setup.checkpoint]
    for pattern in patterns:
        if files := sorted(setup.checkpoint.glob(pattern)):
            return files
    raise InspectorError(f"{setup.checkpoint}: holds no {' or '.join(patterns)}. Name the weights of {setup.name}.")


def checkpoint_file(setup: Setup, *patterns: str) -> Path:
    first, *others = checkpoint_files(setup, *patterns)
    if others:
        raise InspectorError(f"{first.parent}: holds {listed(it.name for it in [first, *others])}. Name one of them.")
    return first


def read_weights(files: Iterable[Path]) -> Weights:
    """One file, or the shards of one checkpoint."""
    first, *others = map(_read, files)
    for shard in others:
        first.update(shard)
    return first


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InspectorError(f"{path}: cannot be read ({cause(error)}). It belongs beside the weights.") from None


def _read(file: Path) -> Weights:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if any(name.endswith(".data/extern_modules") or "/code/" in name for name in archive.namelist()):
                raise InspectorError(f"{file}: is an archive of code, which is never run. Save its state dict.")
    try:
        if file.suffix == ".safetensors":
            return Weights(safetensors.torch.load_file(file), file)
        content = torch.load(file, map_location="cpu", weights_only=True)
        return Weights(content.get("state_dict", content), file, content.get("metadata"))
    except Exception as error:
        refuse_old_torch_format(str(file), error)
        raise InspectorError(
            f"{file}: is damaged, or holds more than tensors ({type(error).__name__}). Fetch it again, or save its "
            "state dict alone."
        ) from None
