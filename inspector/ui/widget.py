"""Mount a plain ES module from `widgets/` as a Gradio component."""

import json
from pathlib import Path
from typing import Any, TypedDict

import gradio as gr

from inspector.jobs import Job
from inspector.limits import Limit
from inspector.storage import cache
from inspector.ui.sessions import Session

FOLDER = Path(__file__).parent / "widgets"
FILES = {path.relative_to(FOLDER).as_posix(): path for path in FOLDER.rglob("*") if path.suffix in (".js", ".css")}
VERSION = cache.fingerprint(FOLDER)[:12]  # in the URL, so that browsers may keep the files for ever

# For events that return at once. By default Gradio drops those that fire while another is pending.
INSTANT: dict[str, Any] = {
    "queue": False,
    "show_progress": "hidden",
    "trigger_mode": "always_last",
    "api_visibility": "private",
}


def with_progress_on(component: gr.HTML) -> dict[str, Any]:
    """The options of an event that may take a while, such as opening a dataset."""
    return INSTANT | {"queue": True, "show_progress": "minimal", "show_progress_on": component, "concurrency_limit": 8}


def module_url(name: str) -> str:
    """JavaScript for the URL of a module in `widgets/`."""
    url = json.dumps(f"inspector/widgets/{VERSION}/{name}.js")
    return f"new URL({url}, document.baseURI)"


def widget(name: str, **options: Any) -> Any:
    script = f"import({module_url(name)}).then(it => it.default({{element, props, trigger, watch}}))"
    return gr.HTML(html_template="", js_on_load=script, apply_default_css=False, padding=False, **options)


class UploadTarget(TypedDict):
    """The value of the uploader widget."""

    url: str
    limit: float  # MB


def upload_target(session: Session) -> UploadTarget:
    return {"url": f"{session.url}/uploads", "limit": Limit.UPLOAD.most}


def progress_job(progress: gr.Progress) -> Job:
    """A job for work inside a Gradio event, whose progress Gradio shows."""
    return Job(lambda doing, done: progress(done, desc=doing))


def browse_button(tab: str, key: str) -> None:
    """Goes just before a tab's menu. The path that the visitor picks becomes this key of the link."""
    widget("folders/browse", value={"tab": tab, "key": key}, elem_classes="browse")
