"""The Audit tab: what to check, and what was found."""

import time
from typing import Any

import gradio as gr

from inspector.audit.results import saved
from inspector.datasets.dataset import Dataset
from inspector.datasets.ranges import parse_ranges
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.settings import LayoutOptions
from inspector.ui.audit.state import FAULTS_DEMO, Audits, AuditView
from inspector.ui.sessions import Session, Sessions
from inspector.ui.widget import INSTANT, widget
from inspector.ui.workspace import Workspace

TAB = "audit"
NO_CODEC, NO_OTHER = "None: scan only", "No other dataset"
SAMPLES = {"All rows": None, "A sample of 100,000": 100_000, "A sample of 1,000": 1000}
LISTENED = {"No rows": 0, "50 rows": 50, "500 rows": 500, "All rows": None}


class AuditTab:
    def __init__(self, workspace: Workspace, visits: Sessions) -> None:
        self._workspace, self._visits, self._audits = workspace, visits, Audits(workspace.runner)
        names = list(workspace.datasets)
        first = FAULTS_DEMO if names[0] == "demo" and FAULTS_DEMO in names else names[0]
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="sidebar", scale=0, min_width=272):
                choice = gr.Dropdown(names, value=first, label="Dataset to audit", allow_custom_value=True)
                sample = gr.Dropdown(list(SAMPLES), value="All rows", label="Scan")
                listen = gr.Dropdown(list(LISTENED), value="50 rows", label="Compare with their sources")
                codec = gr.Dropdown([NO_CODEC, *workspace.models.codecs], value=NO_CODEC, label="Decode with")
                with gr.Accordion("More", open=False, elem_classes="layout"):
                    rows = gr.Textbox(label="Only these rows", placeholder="0-9999", max_lines=1)
                    other = gr.Dropdown(
                        [NO_OTHER, *names], value=NO_OTHER, label="Find leaks into", allow_custom_value=True
                    )
                run = gr.Button("Run audit", variant="primary")
            with gr.Column(min_width=480):
                results = widget("audit/audit", elem_id="audit")

        opening: dict[str, Any] = {**INSTANT, "queue": True, "show_progress": "minimal", "concurrency_limit": 8}
        opening["show_progress_on"] = results
        gr.on([results.select], self.come_back, choice, [results, codec], **opening)
        choice.change(self.open, choice, [results, codec], **opening)
        form = [choice, codec, sample, listen, rows, other]
        gr.on([run.click, results.submit, rows.submit], self.run, form, results, **opening)

    def come_back(self, choice: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> tuple[Any, Any]:
        """A codec that the visitor picked stays."""
        is_open = self._view(self._visits.of(request)).name == choice
        value, codec = self.open(choice, request, progress)
        return value, gr.skip() if is_open else codec

    def open(self, choice: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> tuple[Any, Any]:
        visit = self._visits.of(request)
        view = self._view(visit)
        try:
            dataset = self._open(visit, choice, progress)
            view.codec = visit.place.codec if dataset is visit.place.dataset else None
            if dataset.codec and view.codec is None:
                view.codec = self._workspace.models.codec_named(dataset.codec)
            if view.codec is None:  # the one that its last audit listened through, so that findings open with sound
                label = next((result.codec for result in saved(dataset) if result.codec), "")
                view.codec = self._workspace.models.codecs.get(label)
        except InspectorError as error:
            return self._value(visit, error), NO_CODEC
        return self._value(visit), view.codec.label if view.codec else NO_CODEC

    def run(
        self, request: gr.Request, progress: gr.Progress = gr.Progress(), choice: str = "", *form: str
    ) -> dict[str, Any]:
        from inspector.audit.run import AuditPlan  # imports numba, which would slow the start

        visit = self._visits.of(request)
        codec, sample, listen, rows, other = form
        try:
            dataset = self._open(visit, choice, progress)
            if rows := (rows or "").strip():
                parse_ranges(rows, len(dataset), "Rows")
            against = None if other in (NO_OTHER, "", None) else self._dataset(visit, other, progress)
            spec = self._view(visit).codec = self._workspace.models.codecs.get(codec)
            self._audits.start(dataset, AuditPlan(rows or None, SAMPLES[sample], LISTENED[listen], spec, against))
        except InspectorError as error:
            return self._value(visit, error)
        return self._value(visit)

    def _view(self, visit: Session) -> AuditView:
        return visit.keep(TAB, AuditView)

    def _open(self, visit: Session, choice: str, progress: gr.Progress) -> Dataset:
        view = self._view(visit)
        view.name, view.dataset, view.audits = choice, None, self._audits
        view.dataset = self._dataset(visit, choice, progress)
        return view.dataset

    def _dataset(self, visit: Session, choice: str, progress: gr.Progress) -> Dataset:
        """As the Dataset tab has it, if it does, so that corrections to its layout hold here too."""
        place = visit.place
        if place.dataset is not None and place.name == choice and not place.dataset.is_stale:
            return place.dataset
        job = Job(lambda doing, done: progress(done, desc=doing))
        return self._workspace.open_dataset(choice or "", LayoutOptions(), job)

    def _value(self, visit: Session, error: InspectorError | None = None) -> dict[str, Any]:
        """The time makes it a new value, so that the widget looks again."""
        url = None if self._view(visit).dataset is None else f"{visit.url}/audit"
        return {"url": url, "error": error and str(error), "at": time.time()}
