"""Shared by the models that transformers implements."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from inspector.errors import InspectorError
from inspector.models.base import Setup
from inspector.models.loading.weights import read_json
from inspector.text import listed

# Missing keys are refused below; the rest of its output would bury our own progress.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def model_folder(setup: Setup) -> Path:
    assert setup.checkpoint  # these models all have a published one
    folder = setup.checkpoint if setup.checkpoint.is_dir() else setup.checkpoint.parent
    if not (folder / "config.json").is_file():
        raise InspectorError(f"{folder}: has no config.json. {setup.name} needs a transformers model folder.")
    return folder


def load_pretrained(kind: Any, setup: Setup, optional: tuple[str, ...] = (), **arguments: Any) -> Any:
    """Refuses a checkpoint that is not whole, where transformers would fill the gaps with random weights."""
    folder = model_folder(setup)
    if setup.checkpoint and setup.checkpoint.is_file() and setup.checkpoint != _weights_file(folder):
        raise InspectorError(
            f"{setup.checkpoint}: is not the file that would be read from its folder. Put it in a folder of its own "
            "as model.safetensors, with the config files."
        )
    found, wanted = read_json(folder / "config.json").get("model_type"), kind.config_class.model_type
    if found != wanted:
        raise InspectorError(f"{folder}: holds a {found} model, not a {wanted} one. Name a checkpoint of {setup.name}.")
    return _whole_network(kind, folder, setup, optional, **arguments)


def load_converted(kind: Any, config: Any, tensors: Mapping[str, torch.Tensor], setup: Setup) -> Any:
    """For a checkpoint in another layout, whose config and tensors were turned into those of transformers."""
    return _whole_network(kind, None, setup, (), config=config, state_dict=dict(tensors))


def _whole_network(kind: Any, folder: Path | None, setup: Setup, optional: tuple[str, ...], **arguments: Any) -> Any:
    # Misshapen weights are let through only to be named below.
    lenient = {"output_loading_info": True, "ignore_mismatched_sizes": True}
    network, report = kind.from_pretrained(folder, local_files_only=True, dtype=torch.float32, **lenient, **arguments)
    faults = {
        "lacks": [key for key in report["missing_keys"] if not key.endswith(optional)],
        "has other shapes for": [key for key, *_ in report["mismatched_keys"]],
        "has the unknown": [key for key in report["unexpected_keys"] if re.search(r"\.\d+\.", key)],  # not a spare head
    }
    if said := [f"{verb} {listed(sorted(keys), 3)}" for verb, keys in faults.items() if keys]:
        raise InspectorError(f"{model_folder(setup)}: {' and '.join(said)}. Name a whole checkpoint of {setup.name}.")
    return network.to(setup.device).eval()


def load_tokenizer(setup: Setup) -> Any:
    """Refuses a folder with no vocabulary, from which transformers would build a tokenizer that knows no words."""
    folder = model_folder(setup)
    if not any((folder / name).is_file() for name in ("tokenizer.json", "vocab.json")):
        raise InspectorError(f"{folder}: has no tokenizer.json. Copy the model's whole folder.")
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def tokenized(tokenizer: Any, prompts: Sequence[str], most_tokens: int, device: str) -> dict[str, torch.Tensor]:
    text = tokenizer(list(prompts), padding=True, truncation=True, max_length=most_tokens, return_tensors="pt")
    return {key: text[key].to(device) for key in ("input_ids", "attention_mask")}


def _weights_file(folder: Path) -> Path:
    safe = folder / "model.safetensors"
    return safe if safe.exists() else folder / "pytorch_model.bin"


def hidden_state(output: Any, layer: int) -> torch.Tensor:
    """[B, T, D]. Only `last_hidden_state` is sure to have the closing norm applied."""
    return output.last_hidden_state if layer == len(output.hidden_states) - 1 else output.hidden_states[layer]
