"""The Dataset tab: which dataset is open, with which layout and codec. Its widgets find, show and judge the rows."""

import time
from dataclasses import replace
from typing import Any, TypedDict

import gradio as gr

from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import Layout
from inspector.datasets.metadata.field_names import ID_FIELDS, SOURCE_FIELDS
from inspector.datasets.review.review import Review
from inspector.datasets.search.selection import EveryRow
from inspector.datasets.streams.pasted import suggested_preset
from inspector.datasets.streams.rows import convention_of
from inspector.errors import InspectorError
from inspector.models.specs import ModelSpec
from inspector.storage.locations import base_name
from inspector.text import counted, listed
from inspector.ui.dataset.choice import FORM, LAYOUT, DatasetChoice, own_codec
from inspector.ui.dataset.routes import TAB, row_count, show_failure
from inspector.ui.following import Follower, View, link_form, link_menu
from inspector.ui.links import NONE
from inspector.ui.sessions import DatasetPosition, Session, Sessions
from inspector.ui.widget import browse_button, widget
from inspector.ui.workspace import Workspace

NO_CODEC = "None: tokens and source only"
UNLESS_STATED = {
    "stream": "0",
    "codebook_size": "unknown",
    "codes_field": "found by name",
    "id_field": ID_FIELDS[0],
    "source_field": listed(SOURCE_FIELDS, 1),
    "offset_field": "offset",
    "duration_field": "duration",
}
RATE_BASIS = {"stated": "", "inferred": ", from the codec", "assumed": ", assumed"}


class TableValue(TypedDict, total=False):
    """The value of the table widget, which hands it on to the tab's other widgets."""

    name: str
    failure: str  # the URL of a task that says why the dataset did not open. Then there is nothing else but the name
    url: str
    at: float  # the time. Gradio ignores a value that equals the last
    rows: int
    counting: bool
    amount: str
    row: int | None  # None for the first that the filter picks
    about: list[str]
    suggestion: str | None  # a preset that the ids fit
    filter: str


class _OnScreen:
    """The choice that the page was last shown. If it failed to open, the position is still of the one before."""

    choice: DatasetChoice | None = None


class DatasetTab:
    def __init__(self, workspace: Workspace, sessions: Sessions) -> None:
        self._workspace, self._sessions = workspace, sessions
        self._names = names = list(workspace.datasets)
        follower = Follower(TAB, sessions)
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="sidebar", scale=0, min_width=272):
                browse_button("dataset", "dataset")
                self.choice = gr.Dropdown(names, value=names[0], label="Dataset", allow_custom_value=True)
                self.codec = gr.Dropdown([(NO_CODEC, NONE), *workspace.models.codecs], value=NONE, label="Codec")
                with gr.Accordion("Layout", open=False, elem_classes="layout") as self.layout:
                    self.fields: dict[str, Any] = {}
                    for line in FORM:
                        with gr.Row():
                            self.fields |= {key: _field(key, label, workspace) for key, label in line.items()}
                    apply = gr.Button("Apply corrections", size="sm")
                self.table = widget("dataset/table", elem_id="rows")
            with gr.Column(min_width=480, elem_classes="stack"):
                widget("dataset/bar", elem_id="dataset-bar")
                widget("dataset/row-viewer", elem_id="dataset-viewer")

        preset, *boxes = self.fields.values()
        controls = [self.choice, self.codec, preset, *boxes]
        follower.follow(self.show, controls, [self.layout, self.table], progress_on=self.table)
        link_menu("dataset", self.choice)
        link_menu("codec", self.codec)
        corrections = {LAYOUT + key: field for key, field in self.fields.items()}
        link_form([apply.click, preset.select, *(box.submit for box in boxes)], corrections, step=True, again=True)
        link_form([self.table.submit], again=True)

    def show(self, view: View) -> None:
        link, session = view.link, view.session
        on_screen, earlier = session.state(_OnScreen), session.position
        choice = DatasetChoice.read(link, self._workspace)
        text, row = link.text("filter").strip(), link.count("row")
        is_open = choice == on_screen.choice and earlier.dataset is not None and not earlier.dataset.is_stale
        if is_open and not view.again:  # Back may have undone a choice before it reached the server
            view.set(self.choice, choice.name)
            view.set(self.codec, _codec_in_menu(earlier, choice))
        if is_open and _is_at(earlier, text, row) and not (view.again or link.text("t")):
            return
        if view.again or not is_open:
            choice = self._open(view, choice)
            view.offer(self.choice, choice.name, view.with_recent(self._names))
            self._show_form(view, choice, on_screen.choice)
            on_screen.choice = choice
        dataset = session.position.dataset
        if dataset is None:
            view.updates[self.table] = _failure(session)
            return
        if row and (choice.name, row) == (earlier.name, earlier.row) and not dataset.store.has_row(row):
            row = len(dataset) - 1  # a correction has left fewer rows
        view.updates[self.table] = _table(session) | {"filter": text, "row": row}

    def _open(self, view: View, choice: DatasetChoice) -> DatasetChoice:
        """Returns the choice without its codec, if that is the dataset's own."""
        session, earlier = view.session, view.session.position
        try:
            dataset, codec = choice.open(self._workspace, view.job)
        except InspectorError as error:
            # A slip in the form leaves what was open.
            kept = earlier if earlier.name == choice.name else DatasetPosition(choice.name)
            session.position = replace(kept, warnings=(str(error),))
            view.update(self.layout, open=True)
            return choice

        warnings = _codec_warnings(self._workspace, dataset, codec)
        link = choice.link(TAB)
        if earlier.name == choice.name and earlier.dataset and _has_same_rows(dataset, earlier.dataset):
            session.move(earlier.opening, dataset=dataset, codec=codec, warnings=warnings, link=link)
        else:  # a new position has a new `opening`, so the page drops what it had worked out
            review, everything = Review(dataset), EveryRow(dataset.store)
            session.position = DatasetPosition(choice.name, dataset, review, everything, 0, codec, warnings, link)
            self._sessions.stop_unwatched_indexing()
        view.opened = choice.name
        if codec is not own_codec(self._workspace, dataset):
            return choice
        view.link.write("codec", None)  # so that another preset brings its own
        return replace(choice, codec="")

    def _show_form(self, view: View, choice: DatasetChoice, earlier: DatasetChoice | None) -> None:
        dataset = view.session.position.dataset
        view.set(self.codec, _codec_in_menu(view.session.position, choice))
        # After a change of codec alone, the fields keep what is typed and not yet applied.
        is_new = earlier is None or (earlier.name, earlier.corrections) != (choice.name, choice.corrections)
        for key, field in self.fields.items():
            text = choice.corrections.get(key, "") if is_new else view.shown[field] or ""
            view.set(field, text, visible=dataset is None or dataset.has_codes or _is_of_records(key))
            if key == "preset":
                view.offer(field, text, [(_own_preset(dataset, choice), ""), *self._workspace.presets])
            else:
                view.set(field, text, placeholder=_in_use(dataset, key) if dataset else "")
        label = f"Layout, with {counted(len(choice.corrections), 'correction')}" if choice.corrections else "Layout"
        view.update(self.layout, label=label)
        if is_new and dataset and dataset.metadata_choices:
            view.update(self.layout, open=True)


def _codec_in_menu(position: DatasetPosition, choice: DatasetChoice) -> str:
    return position.codec.label if position.codec else choice.codec or NONE


def _is_at(position: DatasetPosition, text: str, row: int | None) -> bool:
    """Whether the page has this filter and row already. A link leaves out row 0, unless it has a filter."""
    if position.selection is None or position.selection.text.strip() != text:
        return False
    return position.row == row or (row is None and not text and position.row == 0)


def _has_same_rows(dataset: Dataset, other: Dataset) -> bool:
    return dataset.store is other.store and dataset.layout == other.layout


def _codec_warnings(workspace: Workspace, dataset: Dataset, codec: ModelSpec | None) -> tuple[str, ...]:
    try:
        if dataset.codec and not codec:
            workspace.models.codec_named(dataset.codec)
    except InspectorError as error:
        return (str(error),)
    return ()


def _table(session: Session) -> TableValue:
    position = session.position
    assert position.dataset
    dataset = position.dataset
    return {
        "url": f"{session.url}/datasets/{position.opening}",
        "at": time.time(),
        "name": position.name,
        **row_count(dataset),
        "suggestion": suggested_preset(dataset) if any("--preset" in it for it in dataset.store.warnings) else None,
        "about": _about(dataset),
    }


def _about(dataset: Dataset) -> list[str]:
    rows, layout = row_count(dataset)["amount"], _as_stored(dataset)
    if not dataset.has_codes:
        return [f"{rows}; {dataset.store.kind}", "No codes: a codec encodes each row"]
    padding = "No pad" if layout.pad is None else f"Pad {layout.pad}"
    kind = f"shape {dataset.basis['max_frames']}" if dataset.store.kind == "memmap" else dataset.store.kind
    rate = f"{layout.frame_rate:g} frames a second{RATE_BASIS[dataset.basis['frame_rate']]}"
    preset = [f"Preset {base_name(dataset.stated.preset)}"] if dataset.stated.preset else []
    return [f"{rows} of {layout.shape}", f"{padding}; {kind}", rate, *preset]


def _failure(session: Session) -> TableValue:
    return {"failure": show_failure(session, " ".join(session.position.warnings)), "name": session.position.name}


def _is_of_records(key: str) -> Any:
    """The other fields describe codes. Gradio keeps a field that is "hidden" in the page, so it is still sent."""
    return key.endswith("_field") or key in ("meta", "root") or "hidden"


def _field(key: str, label: str, workspace: Workspace) -> Any:
    if key == "preset":
        choices = [("default", ""), *((name, name) for name in workspace.presets)]
        return gr.Dropdown(choices, value="", label=label, filterable=False, min_width=60)
    return gr.Textbox(label=label, max_lines=1, min_width=60)


def _own_preset(dataset: Dataset | None, choice: DatasetChoice) -> str:
    """What the menu calls its first choice, which corrects nothing. A layout file or a flag may state a preset."""
    if dataset is None or "preset" in choice.corrections:
        return "default"
    return f"{base_name(dataset.stated.preset)}, stated" if dataset.stated.preset else "none"


def _as_stored(dataset: Dataset) -> Layout:
    """With a preset, the dataset's own layout describes its frames after the offsets and delays are undone."""
    return convention_of(dataset.store, dataset.layout).stored


def _in_use(dataset: Dataset, key: str) -> str:
    """What an empty field stands for."""
    if key == "meta" and (not dataset.has_codes or _has_only_own_fields(dataset)):
        return "its own"
    if key == "meta":
        choices = " or ".join(map(base_name, dataset.metadata_choices))
        return choices or (base_name(dataset.metadata.name) if dataset.metadata else "none found")
    value = getattr(_as_stored(dataset) if key in dataset.basis else dataset.stated, key)
    if key == "strides":  # they may follow from a preset's slots, or come from the codec
        value = dataset.layout.strides
    if value is None:
        return UNLESS_STATED.get(key, "none")
    text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value).removesuffix(".0")
    return f"{text}, {dataset.basis[key]}" if key in dataset.basis else text


def _has_only_own_fields(dataset: Dataset) -> bool:
    return dataset.metadata is not None and dataset.meta is None and not dataset.metadata_choices
