"""The Inspect tab: one clip, and what the ticked models make of it."""

import time
from collections.abc import Iterator
from functools import partial

import gradio as gr

from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.scene import Scene
from inspector.ui.following import Follower, View, in_browser, link_form, link_menu
from inspector.ui.inspect.generations import EXAMPLE_LABELS, TOKENS, Generations
from inspector.ui.inspect.picked import Picked, read_picked, usual_picked
from inspector.ui.sessions import Session, Sessions
from inspector.ui.viewer.scene_task import MakeScenes, SceneTask
from inspector.ui.widget import INSTANT, browse_button, upload_target, widget
from inspector.ui.workspace import Workspace

TAB = "inspect"
NOT_THEIRS = (
    "{}: is an upload, and a link does not carry its file. It was made in another browser, or is no longer on the "
    "server. Upload or paste it here to see this view."
)


class _OnScreen:
    """What the page's viewer was last given."""

    asked: object = None


class InspectTab:
    def __init__(self, workspace: Workspace, sessions: Sessions) -> None:
        self._workspace, self._sessions = workspace, sessions
        self._follower = follower = Follower(TAB, sessions)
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
                self.uploader = widget("shared/uploader")
                self.reading = widget("inspect/reading", elem_id="reading")
                self.picker = widget("inspect/models", elem_id="models")
            with gr.Column(min_width=480):
                self.viewer = widget("viewer/viewer", elem_id="inspect-viewer")

        follower.follow(self.show, [self.clip, self.picker], [self.uploader, self.reading, self.viewer])
        link_menu("clip", self.clip)
        link_form([self.viewer.submit], again=True)
        in_browser([self.picker.input], "controls.pickModels(values[0])", [self.picker])
        self.uploader.upload(self.choose_upload, None, follower.widget, **INSTANT)

    def show(self, view: View) -> None:
        workspace, link, session = self._workspace, view.link, view.session
        visitor, on_screen = session.visitor, session.state(_OnScreen)
        generations = visitor.state(Generations)
        clip, picked = link.text("clip", workspace.opening_clip), read_picked(link, workspace)
        view.offer(self.clip, clip, [*visitor.uploads, *workspace.clips, *EXAMPLE_LABELS])
        self._show_picked(view, picked)
        if on_screen.asked is None:
            examples = [(label, example.title) for label, example in EXAMPLE_LABELS.items()]
            view.updates[self.uploader] = {**upload_target(session), "examples": examples}

        mark, choices = link.text("upload"), None
        scenes: MakeScenes
        if mark and (mark != visitor.mark or clip not in visitor.uploads):
            scenes = partial(_refuse, NOT_THEIRS.format(clip.removeprefix("uploads/")))
        elif clip in generations:
            choices = generations.read(link, workspace, clip, is_just_chosen=not mark)
            scenes = partial(generations.scenes, workspace, session, clip, choices)
        else:
            for key in link.section(TOKENS):
                link.refuse(TOKENS + key, "This clip is not tokens.")
            scenes = partial(self._scenes, session, clip, picked)
        if clip in visitor.uploads and not mark:
            mark = visitor.mark
            link.write("upload", mark)

        asked = (clip, mark, choices or picked)
        if view.again or asked != on_screen.asked:
            on_screen.asked = asked
            view.updates[self.reading] = generations.form(workspace, session, clip, choices) if choices else {}
            task = SceneTask(f"Inspecting {clip}", scenes)
            view.updates[self.viewer] = {"url": session.tasks.start(TAB, task, {"tab": TAB})}
        elif link.text("t") and (newest := session.tasks.newest(TAB)):  # the scene stays, and so do its edits
            view.updates[self.viewer] = {"url": session.tasks.url(TAB, newest), "seeksAt": time.time()}

    def choose_upload(self, upload: gr.EventData, request: gr.Request) -> object:
        session = self._sessions.of(request)
        session.visitor.state(Generations).notice(session, upload.label, upload.isTokens)
        return self._follower.go({"clip": upload.label, "upload": None})

    def _show_picked(self, view: View, picked: Picked) -> None:
        shown = view.shown[self.picker] or {}
        if "models" not in shown or any(shown.get(key) != value for key, value in picked.items()):
            view.updates[self.picker] = {
                "models": self._workspace.models.describe(),
                "usual": usual_picked(self._workspace),
                **picked,
            }

    def _scenes(self, session: Session, clip: str, picked: Picked, job: Job) -> Iterator[Scene]:
        workspace = self._workspace
        path, name = session.uploads.get(clip) or (workspace.clip_location(clip), None)
        specs, errors = workspace.models.pick(picked["ticked"], picked["options"])
        prompts = picked["prompts"].strip().splitlines()
        return (scene.with_errors(*errors) for scene in workspace.inspect(str(path), name, specs, prompts, job))


def _refuse(message: str, _: Job) -> Iterator[Scene]:
    raise InspectorError(message)
