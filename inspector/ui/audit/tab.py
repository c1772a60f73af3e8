"""The Audit tab: what to check, and what was found."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypedDict

import gradio as gr

from inspector.audit.results import current, saved
from inspector.datasets.audits import folder_of
from inspector.datasets.dataset import Dataset
from inspector.datasets.ranges import parse_ranges
from inspector.errors import InspectorError
from inspector.models.specs import ModelSpec
from inspector.settings import ASSETS
from inspector.ui.audit.state import FAULTS_DEMO, AuditView, result_id
from inspector.ui.dataset.choice import LAYOUT, DatasetChoice, read_codec
from inspector.ui.following import Follower, View, link_form, link_menu
from inspector.ui.links import NONE, Link
from inspector.ui.sessions import Sessions
from inspector.ui.widget import browse_button, widget
from inspector.ui.wording import for_page
from inspector.ui.workspace import Workspace

TAB = "audit"
NO_CODEC, NO_OTHER = "None: scan only", "No other dataset"
ALL, RUN = "all", "run"
SAMPLES = {ALL: "All rows", "100000": "A sample of 100,000", "1000": "A sample of 1,000"}
LISTENED = {"0": "No rows", "50": "50 rows", "500": "500 rows", ALL: "All rows"}
MENUS = {  # by key in the link: the label, the choices and the default
    "audit.scan": ("Scan", SAMPLES, ALL),
    "audit.listen": ("Compare with their sources", LISTENED, "50"),
    "audit.reencode": ("Re-encode, to check each codebook", LISTENED, "0"),
}


class AuditValue(TypedDict, total=False):
    """The value of the audit widget."""

    url: str  # of the saved audits, if a dataset is open
    which: str  # the id of the one to show; "" for the newest that is not outdated
    task: str  # the URL of the dataset's latest audit on this server
    error: str
    at: float  # the time. Gradio ignores a value that equals the last


@dataclass(frozen=True)
class Form:
    """What the visitor wants checked. A count of None is all rows."""

    sample: int | None
    listen: int | None
    reencode: int | None
    rows: str
    against: str


class AuditTab:
    def __init__(self, workspace: Workspace, sessions: Sessions) -> None:
        self._workspace = workspace
        self._names = names = list(workspace.datasets)
        self._first = FAULTS_DEMO if names[0] == "demo" and FAULTS_DEMO in names else names[0]
        follower = Follower(TAB, sessions)
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="sidebar", scale=0, min_width=272):
                browse_button("audit", "dataset")
                self.choice = gr.Dropdown(names, value=self._first, label="Dataset to audit", allow_custom_value=True)
                self.menus = {
                    key: gr.Dropdown([(text, value) for value, text in choices.items()], value=default, label=label)
                    for key, (label, choices, default) in MENUS.items()
                }
                self.codec = gr.Dropdown([(NO_CODEC, NONE), *workspace.models.codecs], value=NONE, label="Decode with")
                with gr.Accordion("More", open=False, elem_classes="layout") as self.more:
                    self.rows = gr.Textbox(label="Only these rows", placeholder="0-9999", max_lines=1)
                    self.other = gr.Dropdown(
                        [(NO_OTHER, ""), *names], value="", label="Find leaks into", allow_custom_value=True
                    )
                run = gr.Button("Run audit", variant="primary")
            with gr.Column(min_width=480):
                self.results = widget("audit/audit", elem_id="audit")

        controls = [self.choice, *self.menus.values(), self.codec, self.rows, self.other]
        follower.follow(self.show, controls, [self.more, self.results], progress_on=self.results)
        link_menu("dataset", self.choice)
        for key, menu in (self.menus | {"audit.codec": self.codec, "audit.against": self.other}).items():
            link_menu(key, menu, step=False)
        link_form([self.rows.blur], {"audit.rows": self.rows})
        link_form([run.click, self.results.submit, self.rows.submit], {"audit.rows": self.rows}, again=True)

    def show(self, view: View) -> None:
        link, tasks, state = view.link, view.session.tasks, view.session.state(AuditView)
        if view.is_repeat and state.name:  # an error that the button caused stays
            view.set(self.choice, state.name)  # Back may have undone a choice before it reached the server
            return
        is_demo_to_run = self._take_demo_to_run(link)
        choice, form = DatasetChoice.read(link, self._workspace, self._first), self._read_form(view)
        value = AuditValue(at=time.time())
        dataset, codec = None, None
        try:
            dataset, usual_codec = choice.open(self._workspace, view.job)
            codec = self._read_codec(link, dataset, usual_codec)
            view.opened = choice.name
            value["url"] = f"{view.session.url}/audit"
            if view.again or (is_demo_to_run and not any(it.rows_checked == it.rows for it in current(dataset))):
                link.write("audit", None)
                self._run(view, choice, dataset, codec, form)
            value["which"] = _read_which(link, dataset)
        except InspectorError as error:
            value["error"] = for_page(str(error))
        state.name, state.dataset, state.codec, state.link = choice.name, dataset, codec, choice.link(TAB)
        if dataset is not None and (task := tasks.newest(_slot(dataset))):
            value["task"] = tasks.url(_slot(dataset), task)
        view.updates[self.results] = value
        view.set(self.codec, codec.label if codec else NONE)
        view.offer(self.choice, choice.name, view.with_recent(self._names))
        view.offer(self.other, form.against, [(NO_OTHER, ""), *view.with_recent(self._names)])

    def _take_demo_to_run(self, link: Link) -> bool:
        """A link may start only the usual audit of a demo. Any other could take hours, so it needs a click."""
        if link.text("audit") != RUN:
            return False
        named = self._workspace.datasets.get(link.text("dataset") or self._first)
        if named is None or not Path(named.path).is_relative_to(ASSETS):  # the operator's own may have a demo's name
            link.refuse("audit", "A link starts an audit only of a demo. Press Run audit.")
            return False
        for key in link.asked:
            if key in ("audit", "codec") or key.startswith(("audit.", LAYOUT)):
                link.write(key, None)
        return True

    def _read_form(self, view: View) -> Form:
        counts = []
        for key, (_, choices, default) in MENUS.items():
            text = view.link.choice(key, choices, default)
            view.set(self.menus[key], text)
            counts.append(None if text == ALL else int(text))
        rows, against = view.link.text("audit.rows"), view.link.text("audit.against")
        view.set(self.rows, rows)
        if rows or against:  # or the next audit would be narrowed out of sight
            view.update(self.more, open=True)
        sample, listen, reencode = counts
        return Form(sample, listen, reencode, rows.strip(), against)

    def _read_codec(self, link: Link, dataset: Dataset, usual: ModelSpec | None) -> ModelSpec | None:
        codecs = self._workspace.models.codecs
        # With none, it is the one that the last audit listened through, so that findings open with sound.
        usual = usual or codecs.get(next((result.codec for result in saved(dataset) if result.codec), ""))
        label = read_codec(link, "audit.codec", self._workspace)
        if label == (usual.label if usual else NONE):
            link.write("audit.codec", None)
        return codecs.get(label) if label else usual

    def _run(self, view: View, choice: DatasetChoice, dataset: Dataset, codec: ModelSpec | None, form: Form) -> None:
        from inspector.audit.run import AuditPlan, audit  # imports numba, which would slow the start

        if form.rows:
            parse_ranges(form.rows, len(dataset), "Rows")
        against = DatasetChoice(form.against).open(self._workspace, view.job)[0] if form.against else None
        plan = AuditPlan(form.rows or None, form.sample, form.listen, codec, against, reencode=form.reencode)
        work = partial(audit, dataset, plan, self._workspace.runner)
        asked = (dataset.version, codec, form)
        view.session.tasks.start_shared(_slot(dataset), f"Auditing {choice.name}", work, asked, choice.link(TAB))


def _read_which(link: Link, dataset: Dataset) -> str:
    if link.text("audit") not in ("", *map(result_id, saved(dataset))):
        link.refuse("audit", "This dataset has no such audit here. A newer audit of the same rows replaces the last.")
    return link.text("audit")


def _slot(dataset: Dataset) -> str:
    """One for each store, under whatever name it was opened."""
    return f"audit-{folder_of(dataset).name}"
