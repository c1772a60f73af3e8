"""The models that are in memory."""

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable

from inspector.models.base import Model
from inspector.models.devices import release_memory

_LOADING = threading.Lock()  # transformers can be neither imported nor loaded on two threads at once


class Pool:
    """Each model loads once. The least recently used go when their weights are over the budget."""

    def __init__(self, budget_bytes: Callable[[], float]) -> None:
        self._budget_bytes = budget_bytes
        self._models: OrderedDict[str, tuple[Model, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str, load: Callable[[], Model], expected_bytes: int) -> Model:
        if (model := self._used(key)) is not None:
            return model
        with _LOADING:
            if (model := self._used(key)) is None:
                if expected_bytes:
                    self._shrink_to(self._budget_bytes() - expected_bytes)
                model = load()
                if size := weight_bytes(model):
                    self._shrink_to(self._budget_bytes() - size)
                with self._lock:
                    self._models[key] = (model, size)
            return model

    def keep_only(self, key: str) -> bool:
        """Returns whether that freed anything."""
        return self._shrink_to(0, sparing=key)

    def _used(self, key: str) -> Model | None:
        with self._lock:
            if key not in self._models:
                return None
            self._models.move_to_end(key)
            return self._models[key][0]

    def _shrink_to(self, limit: float, sparing: str | None = None) -> bool:
        with self._lock:
            before = len(self._models)
            for key in [key for key, (_, size) in self._models.items() if size and key != sparing]:
                if sum(size for _, size in self._models.values()) > limit:
                    del self._models[key]
            freed = len(self._models) < before
        if freed:
            release_memory()
        return freed


def weight_bytes(model: Model) -> int:
    """Of the torch modules that the model holds, itself or through a plug-in."""
    if (torch := sys.modules.get("torch")) is None:
        return 0
    holders = [*vars(model).values(), *getattr(getattr(model, "plugin", None), "__dict__", {}).values()]
    modules = [each for each in holders if isinstance(each, torch.nn.Module)]
    tensors = {id(tensor): tensor for each in modules for tensor in (*each.parameters(), *each.buffers())}
    return sum(tensor.nbytes for tensor in tensors.values())
