"""Load a .npy, .npz or .pt file. No pickle is loaded unrestricted."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.stores.base import as_row, choose_field
from inspector.errors import InspectorError, cause, refuse_old_torch_format
from inspector.settings import LayoutOptions
from inspector.storage.files import File
from inspector.storage.locations import Unreachable

LARGEST_BYTES = 1 << 30  # the file is read whole


@contextmanager
def as_bad_row(name: str) -> Iterator[None]:
    """Whatever goes wrong with one clip's file spoils only its row."""
    try:
        yield
    except Unreachable:
        raise
    except InspectorError as error:
        raise BadRow(str(error)) from None
    except Exception as error:
        if re.search("pickle|weights.only", str(error), re.IGNORECASE):
            raise BadRow(
                f"{name}: is damaged, or holds Python objects, which are never loaded. Save plain arrays."
            ) from None
        raise BadRow(f"{name}: cannot be read ({cause(error)}). Write or copy it again.") from None


def whole(file: File) -> bytes:
    if file.size > LARGEST_BYTES:
        raise BadRow(f"{file.name}: is over 1 GB, too large to load whole. If it is a .npy store, name it alone.")
    return file.read(0, file.size)


def load(data: bytes, name: str) -> Any:
    """An array or a list, or a dictionary of them."""
    if name.lower().endswith((".pt", ".pth")):
        return _load_torch(data, name)
    content = np.load(io.BytesIO(data), allow_pickle=False)
    if isinstance(content, np.ndarray):
        return content
    arrays = {}
    for key in content:
        with suppress(ValueError):  # an array of objects, which the codes never are
            arrays[key] = content[key]
    return arrays


def codes_in(content: Any, stated: LayoutOptions, name: str) -> np.ndarray:
    """One clip's codes, from what `load` gave."""
    if isinstance(content, dict):
        arrays = {str(key): value for key, value in content.items() if getattr(value, "ndim", 0)}
        lists = {str(key): value for key, value in content.items() if is_number_list(value)}
        # A list beside a lone tensor is more often its shape or its speaker than the codes.
        arrays = arrays if arrays and stated.codes_field not in lists else lists
        content = arrays[choose_field(arrays, stated, name)]
    return as_row(content, name)


def is_number_list(value: object) -> bool:
    return isinstance(value, list) and bool(value) and (type(value[0]) in (int, float) or is_number_list(value[0]))


def _load_torch(data: bytes, name: str) -> Any:
    import torch

    def plain(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
        if isinstance(value, list | tuple):
            return list(value) if value and isinstance(value[0], int | float) else [plain(each) for each in value]
        return value

    try:
        content = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:
        refuse_old_torch_format(name, error)
        raise
    return {key: plain(value) for key, value in content.items()} if isinstance(content, dict) else plain(content)
