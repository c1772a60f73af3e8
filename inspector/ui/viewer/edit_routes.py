"""Edit and listen. An edit makes a new scene: the original one, with the edited tokens and their sound added."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.scene import Scene
from inspector.tracks import Extraction, Tokens
from inspector.ui.http import TASK, ThisSession, json_response
from inspector.ui.viewer import token_edits
from inspector.ui.viewer.payload import EDITED
from inspector.ui.viewer.scene_task import SceneTask, ThisPayload, ThisSceneTask

MOST_STEPS = 100
MOST_ADDED_SECONDS = 600  # each repeat can double the length
SLOT_SUFFIX = "-edits"

router = APIRouter(prefix=TASK + "/edits")


class Target(BaseModel):
    codec: Annotated[int, Field(ge=0)]  # the index of its reconstruction; it counts only for the first edit
    start: Annotated[float, Field(ge=0, lt=1e7)]
    end: Annotated[float, Field(ge=0, lt=1e7)]
    codebooks: Annotated[list[int], Field(max_length=4096)]


class Edit(Target):
    action: token_edits.Action
    text: Annotated[str, Field(max_length=12 * token_edits.MOST_TEXT_IDS)] = ""


@dataclass(frozen=True)
class History:
    original: Scene
    codec: int
    steps: tuple[tuple[Tokens, str], ...] = ()  # each result, with a phrase for what was done

    @property
    def tokens(self) -> Tokens:
        if self.steps:
            return self.steps[-1][0]
        codecs = self.original.reconstructions
        track = codecs[self.codec].track if self.codec < len(codecs) else None
        if not isinstance(track, Tokens):
            raise InspectorError(f"{self.original.title}: has no tokens that a codec decodes. Choose a codec.")
        return track

    def scene(self) -> Scene:
        scene = self.original
        if not self.steps:
            return scene
        before = scene.reconstructions[self.codec]
        spec = replace(before.spec, name=f"{before.spec.name} {EDITED}")
        decoded = before.of(self.tokens, spec)
        done = tuple(phrase for _, phrase in self.steps)
        settings = {"model": before.spec.name, "checkpoint": None, "edits": list(done)}
        # Bad ids that the edits only kept are listed among the row's faults, in the numbers that the user gave.
        bad_ids = self.tokens.values[self.tokens.out_of_range()]
        fault = None if np.isin(bad_ids, before.track.values).all() else self.tokens.describe_out_of_range()
        return replace(
            scene.with_warnings(f"The edited tokens have {fault}. Those frames are silent.") if fault else scene,
            extractions=(*scene.extractions, Extraction(EDITED, {"tokens": self.tokens}, settings, done)),
            reconstructions=(*scene.reconstructions, decoded),
            length=max(scene.duration, self.tokens.end) if len(self.tokens) > len(before.track) else None,
        )


class EditedTask(SceneTask):
    def __init__(self, history: History) -> None:
        self.history = history
        scene = history.scene()  # before the task starts, so that a refused edit leaves the last one in place

        def scenes(_: Job) -> Iterator[Scene]:
            yield scene

        super().__init__(f"Editing {scene.title}", scenes)


@router.post("")
def edit(session: ThisSession, task: ThisSceneTask, payload: ThisPayload, slot: str, asked: Edit) -> Response:
    history = _history(task, payload.scene, asked.codec)
    if len(history.steps) >= MOST_STEPS:
        raise InspectorError(f"There are {MOST_STEPS} edits already. Undo some, or download the tracks.")
    cells = token_edits.select(history.tokens, asked.start, asked.end, asked.codebooks)
    tokens, phrase = token_edits.apply(asked.action, cells, asked.text, np.random.default_rng())
    if not len(tokens):
        raise InspectorError("That would delete every frame. Select a part, or choose only some codebooks.")
    if tokens.end > history.original.duration + MOST_ADDED_SECONDS:
        raise InspectorError(f"Edits may add at most {MOST_ADDED_SECONDS // 60} minutes. Select less.")
    return _show(session, slot, replace(history, steps=(*history.steps, (tokens, phrase))))


@router.post("/undo")
def undo(session: ThisSession, task: ThisSceneTask, slot: str, everything: bool = False) -> Response:
    if not isinstance(task, EditedTask):
        raise InspectorError("There is no edit to undo.")
    return _show(session, slot, replace(task.history, steps=() if everything else task.history.steps[:-1]))


@router.post("/text")
def text(task: ThisSceneTask, payload: ThisPayload, asked: Target) -> Response:
    tokens = _history(task, payload.scene, asked.codec).tokens
    return json_response(token_edits.as_text(token_edits.select(tokens, asked.start, asked.end, asked.codebooks)))


def _history(task: SceneTask, scene: Scene, codec: int) -> History:
    if isinstance(task, EditedTask) and task.history.steps:
        return task.history
    return History(scene, codec)


def _show(session: ThisSession, slot: str, history: History) -> Response:
    """Edits have a slot of their own, so that the original's task is still there when the user comes back to it."""
    return json_response(session.tasks.start(slot.removesuffix(SLOT_SUFFIX) + SLOT_SUFFIX, EditedTask(history)))
