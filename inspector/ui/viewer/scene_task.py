"""The task that makes a scene. The viewer draws each revision of the scene as it arrives."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

from fastapi import Depends

from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.limits import Limit
from inspector.scene import Scene
from inspector.ui.http import task_in_url
from inspector.ui.tasks import Task
from inspector.ui.viewer.blind_test import BlindTest
from inspector.ui.viewer.payload import ViewerPayload

MakeScenes = Callable[[Job], Iterator[Scene]]

_unfinished: set["SceneTask"] = set()


class SceneTask(Task[None]):
    def __init__(self, title: str, make: MakeScenes) -> None:
        self.payload: ViewerPayload | None = None
        self.blind_test: BlindTest | None = None
        super().__init__(title, partial(self._make, make))

    def report(self, seen: int) -> tuple[int, object]:
        payload = self.payload
        if payload is None or payload.revision <= seen:
            return seen, None
        return payload.revision, payload.description

    @property
    def stays_on_screen(self) -> bool:
        return self.payload is not None

    @property
    def is_reusable(self) -> bool:
        """Whether nothing has gone wrong so far, so that making the scene again would give the same."""
        return not (self.job.cancelled or self.error or (self.payload and self.payload.scene.errors))

    def _make(self, make: MakeScenes, job: Job) -> None:
        _unfinished.add(self)
        try:
            if len(_unfinished) > Limit.QUEUE.most:
                raise InspectorError(f"The server is busy: it {Limit.QUEUE.excess}. Try again in a moment.")
            for revision, scene in enumerate(make(job), 1):
                self.payload = ViewerPayload(scene, revision)
        finally:
            _unfinished.discard(self)


ThisSceneTask = Annotated[SceneTask, task_in_url(SceneTask)]


async def _payload(task: ThisSceneTask) -> ViewerPayload:
    if task.payload is None:
        raise InspectorError("There is nothing to show yet. Choose a clip or a row.")
    return task.payload


ThisPayload = Annotated[ViewerPayload, Depends(_payload)]
