"""A scene that is being made on a thread, while the page follows its progress."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from inspector.errors import InspectorError
from inspector.jobs import Background, Job
from inspector.limits import Limit
from inspector.scene import Scene
from inspector.ui.polling import state_of
from inspector.ui.viewer.blind_test import BlindTest
from inspector.ui.viewer.payload import ViewerPayload

MakeScenes = Callable[[Job], Iterator[Scene]]

_unfinished: set["SceneTask"] = set()


class SceneTask:
    def __init__(self, make: MakeScenes) -> None:
        self.exhibit: ViewerPayload | None = None
        self.blind_test: BlindTest | None = None
        self.lifetime = Job()  # for work that the page asks for later
        self._making = Background(partial(self._make, make))
        self.job = self._making.job

    def state(self, seen: int) -> dict[str, Any]:
        """Has the scene only if it is newer than the revision `seen`."""
        state, exhibit = state_of(self._making), self.exhibit
        return state | {"scene": exhibit.description if exhibit and exhibit.revision > seen else None}

    @property
    def is_sound(self) -> bool:
        """Whether making it again would give nothing better."""
        return not (self.job.cancelled or self._making.error or (self.exhibit and self.exhibit.scene.errors))

    def close(self) -> None:
        self.job.cancel()
        self.lifetime.cancel()

    def _make(self, make: MakeScenes, job: Job) -> None:
        _unfinished.add(self)
        try:
            if len(_unfinished) > Limit.QUEUE.most:
                raise InspectorError(f"The server is busy: it {Limit.QUEUE.excess}. Try again in a moment.")
            for revision, scene in enumerate(make(job), 1):
                self.exhibit = ViewerPayload(scene, revision)
        finally:
            _unfinished.discard(self)
