"""The Inspect tab: one clip, and what the ticked models make of it."""

from collections.abc import Iterator, Mapping
from typing import Any, NotRequired, TypedDict

import gradio as gr

from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.scene import Scene
from inspector.settings import validated
from inspector.ui.inspect.generations import EXAMPLE_LABELS, Choices, Generations
from inspector.ui.sessions import Sessions
from inspector.ui.viewer.scene_task import SceneTask
from inspector.ui.widget import INSTANT, browse_button, upload_target, widget
from inspector.ui.workspace import Workspace

TAB = "inspect"


class Picked(TypedDict):
    """What the visitor has chosen in the list of models."""

    ticked: list[str]
    options: NotRequired[dict[str, dict[str, object]]]  # by model
    prompts: NotRequired[str]  # one on each line


class ViewerValue(TypedDict):
    url: str  # of the scene task
    link: dict[str, str | None]  # what the viewer writes into the page's URL


class InspectTab:
    def __init__(self, page: gr.Blocks, workspace: Workspace, sessions: Sessions) -> None:
        self._workspace, self._sessions = workspace, sessions
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="sidebar", scale=0, min_width=272):
                widget("inspect/examples", elem_id="examples")
                browse_button("inspect", "clip")
                self.clip = gr.Dropdown(
                    [*workspace.clips, *EXAMPLE_LABELS],
                    value=workspace.opening_clip,
                    label="Clip",
                    allow_custom_value=True,
                )
                uploader = widget("shared/uploader")
                reading = widget("inspect/reading", elem_id="reading")
                self.picker = widget("inspect/models", elem_id="models")
            with gr.Column(min_width=480):
                self.viewer = widget("viewer/viewer", elem_id="inspect-viewer")

        page.load(self.start, None, [uploader, self.picker, self.viewer, self.clip], **INSTANT)
        changes = [self.clip.change, self.picker.input, self.viewer.submit]
        gr.on(changes, self.show, [self.clip, self.picker], self.viewer, **INSTANT)
        self.clip.change(self.reading_form, self.clip, reading, **INSTANT)
        reading.select(self.read_again, [self.clip, self.picker], [reading, self.viewer], **INSTANT)
        uploader.upload(self.choose_upload, None, self.clip, **INSTANT)

    def start(self, request: gr.Request) -> tuple[Any, ...]:
        workspace, models = self._workspace, self._workspace.models
        picked: Picked = {"ticked": models.ticked, "options": {}, "prompts": "\n".join(workspace.settings.open.prompts)}
        linked = dict(request.query_params).get("clip")
        viewer = self.show(linked or workspace.opening_clip, picked, request)
        examples = [(label, example.title) for label, example in EXAMPLE_LABELS.items()]
        return (
            {**upload_target(self._sessions.of(request)), "examples": examples},
            {"models": models.describe(), **picked},
            viewer,
            linked or gr.skip(),
        )

    def show(self, choice: str | None, picked: Picked, request: gr.Request) -> ViewerValue:
        workspace, session = self._workspace, self._sessions.of(request)

        def scenes(job: Job) -> Iterator[Scene]:
            if not choice:
                raise InspectorError("No clip is chosen. Pick one, type its path, or upload a file.")
            if choice in session.state(Generations):
                return session.state(Generations).scenes(workspace, session, choice, job)
            path, name = session.uploads.get(choice) or (workspace.clip_location(choice), None)
            specs, errors = workspace.models.pick(picked["ticked"], picked.get("options", {}))
            prompts = picked.get("prompts", "").strip().splitlines()
            return (scene.with_errors(*errors) for scene in workspace.inspect(str(path), name, specs, prompts, job))

        is_linkable = choice not in session.uploads and choice != workspace.opening_clip
        url = session.tasks.start(TAB, SceneTask(f"Inspecting {choice}", scenes))
        return {"url": url, "link": {"clip": choice if is_linkable else None}}

    def choose_upload(self, upload: gr.EventData, request: gr.Request) -> Any:
        session = self._sessions.of(request)
        session.state(Generations).notice(session, upload.label, upload.isTokens)
        return gr.update(choices=[*session.uploads, *self._workspace.clips, *EXAMPLE_LABELS], value=upload.label)

    def reading_form(self, choice: str | None, request: gr.Request) -> Mapping[str, object]:
        """Empty for a clip of audio or video."""
        session = self._sessions.of(request)
        generations = session.state(Generations)
        return generations.form(self._workspace, session, choice) if choice and choice in generations else {}

    def read_again(
        self, choice: str | None, picked: Picked, event: gr.EventData, request: gr.Request
    ) -> tuple[Mapping[str, object], ViewerValue]:
        self._sessions.of(request).state(Generations).choose(event.label, validated(Choices, event.choices, "Tokens"))
        return self.reading_form(choice, request), self.show(choice, picked, request)
