"""The Audit tab: what to check, and what was found."""

import threading
import time
from functools import partial
from typing import Any, TypedDict

import gradio as gr

from inspector.audit.results import folder_of, saved
from inspector.datasets.dataset import Dataset
from inspector.datasets.ranges import parse_ranges
from inspector.errors import InspectorError
from inspector.settings import LayoutOptions
from inspector.ui.audit.state import FAULTS_DEMO, AuditView
from inspector.ui.sessions import Session, Sessions
from inspector.ui.tasks import Task
from inspector.ui.widget import browse_button, progress_job, widget, with_progress_on
from inspector.ui.workspace import Workspace

NO_CODEC, NO_OTHER = "None: scan only", "No other dataset"
SAMPLES = {"All rows": None, "A sample of 100,000": 100_000, "A sample of 1,000": 1000}
LISTENED = {"No rows": 0, "50 rows": 50, "500 rows": 500, "All rows": None}


class AuditValue(TypedDict):
    """The value of the audit widget."""

    url: str | None  # of the saved audits, if a dataset is open
    task: str | None  # the URL of the dataset's latest audit on this server
    error: str | None
    at: float  # the time. Gradio ignores a value that equals the last


class AuditTask(Task[object]):
    """It runs in a shared slot, so it goes on when its page is closed, and every page can follow it."""

    waits_when_cancelled = True  # the next audit cannot resume until this one has let go of the journal

    def report(self, seen: int) -> tuple[int, None]:
        return 0, None  # the page loads the result that the audit has saved


class AuditTab:
    def __init__(self, workspace: Workspace, sessions: Sessions) -> None:
        self._workspace, self._sessions = workspace, sessions
        self._starting = threading.Lock()
        names = list(workspace.datasets)
        first = FAULTS_DEMO if names[0] == "demo" and FAULTS_DEMO in names else names[0]
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="sidebar", scale=0, min_width=272):
                browse_button("audit", "dataset")
                choice = gr.Dropdown(names, value=first, label="Dataset to audit", allow_custom_value=True)
                sample = gr.Dropdown(list(SAMPLES), value="All rows", label="Scan")
                listen = gr.Dropdown(list(LISTENED), value="50 rows", label="Compare with their sources")
                reencode = gr.Dropdown(list(LISTENED), value="No rows", label="Re-encode, to check each codebook")
                codec = gr.Dropdown([NO_CODEC, *workspace.models.codecs], value=NO_CODEC, label="Decode with")
                with gr.Accordion("More", open=False, elem_classes="layout"):
                    rows = gr.Textbox(label="Only these rows", placeholder="0-9999", max_lines=1)
                    other = gr.Dropdown(
                        [NO_OTHER, *names], value=NO_OTHER, label="Find leaks into", allow_custom_value=True
                    )
                run = gr.Button("Run audit", variant="primary")
            with gr.Column(min_width=480):
                results = widget("audit/audit", elem_id="audit")

        opening = with_progress_on(results)
        gr.on([results.select], self.come_back, choice, [results, codec], **opening)
        choice.change(self.open, choice, [results, codec], **opening)
        form = [choice, codec, sample, listen, reencode, rows, other]
        gr.on([run.click, results.submit, rows.submit], self.run, form, results, **opening)

    def come_back(self, choice: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> tuple[Any, Any]:
        """Opens the dataset again when the tab comes into view, and keeps the codec that the visitor picked."""
        is_open = self._sessions.of(request).state(AuditView).name == choice
        value, codec = self.open(choice, request, progress)
        return value, gr.skip() if is_open else codec

    def open(self, choice: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> tuple[Any, Any]:
        session = self._sessions.of(request)
        view = session.state(AuditView)
        try:
            dataset = self._open(session, choice, progress)
            view.codec = session.position.codec if dataset is session.position.dataset else None
            if dataset.codec and view.codec is None:
                view.codec = self._workspace.models.codec_named(dataset.codec)
            if view.codec is None:  # the one that its last audit listened through, so that findings open with sound
                label = next((result.codec for result in saved(dataset) if result.codec), "")
                view.codec = self._workspace.models.codecs.get(label)
        except InspectorError as error:
            return self._value(session, error), NO_CODEC
        return self._value(session), view.codec.label if view.codec else NO_CODEC

    def run(
        self, request: gr.Request, progress: gr.Progress = gr.Progress(), choice: str = "", *form: str
    ) -> AuditValue:
        from inspector.audit.run import AuditPlan, audit  # imports numba, which would slow the start

        session = self._sessions.of(request)
        codec, sample, listen, reencode, rows, other = form
        try:
            dataset = self._open(session, choice, progress)
            rows = (rows or "").strip()
            if rows:
                parse_ranges(rows, len(dataset), "Rows")
            against = None if other in (NO_OTHER, "", None) else self._dataset(session, other, progress)
            spec = self._workspace.models.codecs.get(codec)
            session.state(AuditView).codec = spec
            plan = AuditPlan(
                rows or None, SAMPLES[sample], LISTENED[listen], spec, against, reencode=LISTENED[reencode]
            )
            with self._starting:
                latest = session.tasks.newest(_slot(dataset))
                if latest and not latest.finished:
                    raise InspectorError("This dataset is being audited already. Wait for that, or cancel it.")
                task = AuditTask(f"Auditing {choice}", partial(audit, dataset, plan, self._workspace.runner))
                session.tasks.start(_slot(dataset), task, shared=True)
        except InspectorError as error:
            return self._value(session, error)
        return self._value(session)

    def _open(self, session: Session, choice: str, progress: gr.Progress) -> Dataset:
        view = session.state(AuditView)
        view.name = choice
        view.dataset = None  # it stays so if opening fails
        view.dataset = self._dataset(session, choice, progress)
        return view.dataset

    def _dataset(self, session: Session, choice: str, progress: gr.Progress) -> Dataset:
        """Uses the Dataset tab's copy if that is the same dataset, so that corrections to its layout hold here too."""
        position = session.position
        if position.dataset is not None and position.name == choice and not position.dataset.is_stale:
            return position.dataset
        return self._workspace.open_dataset(choice or "", LayoutOptions(), progress_job(progress))

    def _value(self, session: Session, error: InspectorError | None = None) -> AuditValue:
        value = AuditValue(url=None, task=None, error=str(error) if error else None, at=time.time())
        dataset = session.state(AuditView).dataset
        if dataset is not None:
            value["url"] = f"{session.url}/audit"
            if task := session.tasks.newest(_slot(dataset)):
                value["task"] = session.tasks.url(_slot(dataset), task)
        return value


def _slot(dataset: Dataset) -> str:
    """One for each store, under whatever name it was opened."""
    return f"audit-{folder_of(dataset).name}"
