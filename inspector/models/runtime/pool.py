"""The models that are in memory."""

import math
import sys
import threading
from collections.abc import Callable

from cachetools import LRUCache

from inspector.models.base import Model
from inspector.models.devices import release_memory

_LOADING = threading.Lock()  # transformers can be neither imported nor loaded on two threads at once


class Pool:
    """Each model loads once. The least recently used go when their weights are over the budget."""

    def __init__(self, budget_bytes: Callable[[], float]) -> None:
        self._budget_bytes = budget_bytes
        # Unbounded, because room is made before a model loads, and one that is over the budget must still be kept.
        self._models: LRUCache[str, Model] = LRUCache(math.inf, getsizeof=weight_bytes)
        self._weightless: dict[str, Model] = {}  # evicting these would free nothing
        self._lock = threading.Lock()

    def get(self, key: str, load: Callable[[], Model], expected_bytes: int) -> Model:
        if model := self._find(key):
            return model
        with _LOADING:
            if model := self._find(key):  # another thread has just loaded it
                return model
            if expected_bytes:
                self._shrink_to(self._budget_bytes() - expected_bytes)
            model = load()
            size = weight_bytes(model)
            if size:
                self._shrink_to(self._budget_bytes() - size)
            with self._lock:
                (self._models if size else self._weightless)[key] = model
            return model

    def keep_only(self, key: str) -> bool:
        """Evicts every other model, and returns whether there was one."""
        with self._lock:
            others = set(self._models) - {key}
            for other in others:
                del self._models[other]
        if others:
            release_memory()
        return bool(others)

    def _find(self, key: str) -> Model | None:
        with self._lock:
            return self._models.get(key) or self._weightless.get(key)

    def _shrink_to(self, limit: float) -> None:
        with self._lock:
            is_over = self._models.currsize > max(limit, 0)
            while self._models.currsize > max(limit, 0):
                self._models.popitem()
        if is_over:
            release_memory()


def weight_bytes(model: Model) -> int:
    """The size of the torch modules that the model holds, itself or through a plug-in."""
    if (torch := sys.modules.get("torch")) is None:
        return 0
    plugin = getattr(model, "plugin", None)
    attributes = [*vars(model).values(), *getattr(plugin, "__dict__", {}).values()]
    modules = [each for each in attributes if isinstance(each, torch.nn.Module)]
    tensors = {id(tensor): tensor for each in modules for tensor in (*each.parameters(), *each.buffers())}
    return sum(tensor.nbytes for tensor in tensors.values())
