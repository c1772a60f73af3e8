"""Loads a checkpoint as the class that saved it, and refuses with the reason one that does not fit."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from inspector.errors import InspectorError, cause
from inspector.models.base import Setup
from inspector.models.devices import is_out_of_memory
from inspector.models.loading.pretrained import load_pretrained, model_folder
from inspector.models.loading.weights import read_json
from inspector.models.registry import BUILT_IN

PROCESSOR_FILES = ("preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json")


def refusal(setup: Setup, reason: str) -> InspectorError:
    model_type = read_json(model_folder(setup) / "config.json").get("model_type")
    fix = f"Try {model_type}=CHECKPOINT" if model_type in BUILT_IN else "Wrap it in a plug-in"
    return InspectorError(f"{setup.name}: {reason}. hf= cannot run it. {fix}.")


def load_network(setup: Setup, takes: str, input_names: tuple[str, ...], or_method: str | None = None) -> Any:
    """The saved class has all its weights, where AutoModel might add a pooler with random ones."""
    config = read_json(model_folder(setup) / "config.json")
    class_name = str((config.get("architectures") or [""])[0])
    kind = getattr(transformers, class_name, None)
    is_known = isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel)
    names_a_kernel = any("attn_implementation" in key and "/" in str(value) for key, value in config.items())
    if names_a_kernel or (config.get("auto_map") and not is_known):
        raise refusal(setup, "needs code from its repository, and remote code is never run")
    if not class_name:
        raise refusal(setup, "its config.json names no class under architectures")
    if not is_known:
        raise refusal(setup, f"is a {class_name}, which transformers {transformers.__version__} does not have")
    if not _takes(kind, input_names, or_method):
        raise refusal(setup, f"is a {class_name}, which does not take {takes}")
    return load_pretrained(kind, setup, optional=("masked_spec_embed",), trust_remote_code=False)  # only for training


def load_processor(auto_class: Any, setup: Setup) -> Any:
    folder = model_folder(setup)
    if not any((folder / name).is_file() for name in PROCESSOR_FILES):
        raise InspectorError(
            f"{folder}: has no {PROCESSOR_FILES[0]}, so nothing says how to prepare the model's input. Save its "
            "feature extractor or processor there too."
        )
    with trying(setup, "reading how to prepare its input"):
        return auto_class.from_pretrained(folder, local_files_only=True, trust_remote_code=False)


def call(method: Callable[..., Any], inputs: Mapping[str, Any], device: str) -> Any:
    """Calls it with those of the inputs that it names, as a processor may give more."""
    names = inspect.signature(method.forward if isinstance(method, torch.nn.Module) else method).parameters
    taken = {key: value for key, value in inputs.items() if key in names or key == "output_hidden_states"}
    return method(**{key: it.to(device) if isinstance(it, torch.Tensor) else it for key, it in taken.items()})


@contextmanager
def trying(setup: Setup, doing: str) -> Iterator[None]:
    """Whatever goes wrong inside is a reason to refuse the model. The caller's random numbers are left alone."""
    try:
        with torch.inference_mode(), torch.random.fork_rng(devices=[]):
            yield
    except InspectorError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise refusal(setup, f"failed when {doing} ({cause(error)})") from error


def check_repeatable(setup: Setup, first: torch.Tensor, second: torch.Tensor) -> None:
    if not torch.isclose(first.float(), second.float(), atol=1e-3, equal_nan=True).all():
        raise refusal(setup, "gives another result each time that it is run, as models that mask their input do")


def _takes(kind: Any, input_names: tuple[str, ...], or_method: str | None) -> bool:
    return kind.main_input_name in input_names or hasattr(kind, or_method or "")
