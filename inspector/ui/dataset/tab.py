"""The Dataset tab: which dataset is open, with which layout and codec. Its widgets find, show and judge the rows."""

import time
from collections.abc import Mapping
from contextlib import suppress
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
from inspector.settings import LayoutOptions, validated
from inspector.storage.locations import base_name
from inspector.text import listed
from inspector.ui.dataset.routes import row_count, show_failure
from inspector.ui.sessions import DatasetPosition, Session, Sessions
from inspector.ui.widget import browse_button, progress_job, widget, with_progress_on
from inspector.ui.workspace import Workspace

NO_CODEC = "None: tokens and source only"
FORM = (  # each line of the form, with its fields' labels
    {"preset": "Preset", "stream": "Stream"},
    {"meta": "Metadata file"},
    {"max_frames": "Max frames", "columns": "Columns"},
    {"semantic_columns": "Semantic cols", "dtype": "Dtype"},
    {"axes": "Axes"},
    {"pad": "Pad", "codebook_size": "Codebook size"},
    {"start_id": "Start id", "end_id": "End id"},
    {"offsets": "Id offsets", "delays": "Delays"},
    {"strides": "Codebook strides"},
    {"frame_rate": "Frame rate", "codes_field": "Codes field"},
    {"id_field": "Id field", "source_field": "Source field"},
    {"offset_field": "Offset field", "duration_field": "Duration field"},
)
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
KEYS = [key for line in FORM for key in line]


class TableValue(TypedDict, total=False):
    """The value of the table widget, which hands it on to the tab's other widgets."""

    name: str
    failure: str  # the URL of a task that says why the dataset did not open. Then there is nothing else but the name
    url: str
    at: float  # the time. Gradio ignores a value that equals the last
    codec: str | None  # for the page's URL; None if the dataset names this codec itself
    rows: int
    counting: bool
    amount: str
    row: int | None  # None for the first that the filter picks
    about: list[str]
    suggestion: str | None  # a preset that the ids fit
    filter: str  # if it is left out, the page does not search again


class DatasetTab:
    def __init__(self, workspace: Workspace, sessions: Sessions) -> None:
        self._workspace, self._sessions = workspace, sessions
        names = list(workspace.datasets)
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="sidebar", scale=0, min_width=272):
                browse_button("dataset", "dataset")
                self.choice = gr.Dropdown(names, value=names[0], label="Dataset", allow_custom_value=True)
                self.codec = gr.Dropdown([NO_CODEC, *workspace.models.codecs], value=NO_CODEC, label="Codec")
                with gr.Accordion("Layout", open=False, elem_classes="layout") as self.layout:
                    self.fields = []
                    for line in FORM:
                        with gr.Row():
                            self.fields += [_field(key, label, workspace) for key, label in line.items()]
                    apply = gr.Button("Apply corrections", size="sm")
                self.table = widget("dataset/table", elem_id="rows")
            with gr.Column(min_width=480, elem_classes="stack"):
                widget("dataset/bar", elem_id="dataset-bar")
                widget("dataset/row-viewer", elem_id="dataset-viewer")

        self.outputs = [self.table, self.codec, self.layout, *self.fields]
        self.opening = with_progress_on(self.table)
        self.choice.change(self.open, self.choice, self.outputs, **self.opening)
        preset, *boxes = self.fields
        corrections = [apply.click, self.table.submit, *(box.submit for box in boxes)]
        gr.on(corrections, self.correct, [self.choice, *self.fields], self.outputs, **self.opening)
        preset.select(self.use_preset, [self.choice, *self.fields], self.outputs, **self.opening)
        self.table.select(self.use_suggestion, [self.choice, *boxes], self.outputs, **self.opening)
        self.codec.input(self.use_codec, self.codec, [self.table, *self.fields], **self.opening)

    def open_first(self, choice: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> list[Any]:
        """Opens the chosen dataset when the tab comes into view, unless a link has opened another."""
        session = self._sessions.of(request)
        with session.opening_lock:
            return self.open(session.position.name or choice, request, progress)

    def open(self, choice: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> list[Any]:
        """Does nothing if the dataset is open already, as it is when a link has set the dropdown."""
        session = self._sessions.of(request)
        with session.opening_lock:
            if choice == session.position.name:
                return [gr.skip()] * len(self.outputs)
            session.position = DatasetPosition(choice)
            return self.correct(request, progress, choice, *[""] * len(KEYS))

    def follow(self, link: Mapping[str, str], request: gr.Request, progress: gr.Progress) -> list[Any]:
        """The values of the dropdown and of `outputs` for a link's view."""
        session = self._sessions.of(request)
        name = link.get("dataset") or session.position.name or next(iter(self._workspace.datasets))
        _, *form = self.open(name, request, progress)
        if session.position.dataset is None:
            return [name, _failure(session), *form]
        row = link.get("row", "")
        asked = int(row) if row.isascii() and row.isdecimal() and len(row) < 19 else None
        with session.opening_lock:
            codec = self._workspace.models.codecs.get(link.get("codec", ""), session.position.codec)
            dataset = self._change_codec(session, codec, progress)
        view = _table(session) | {"filter": link.get("filter", ""), "row": asked}
        _, layout, *fields = form
        fields = [field | hint for field, hint in zip(fields, _placeholders(dataset), strict=True)]
        return [name, view, codec.label if codec else NO_CODEC, layout, *fields]

    def correct(
        self, request: gr.Request, progress: gr.Progress = gr.Progress(), choice: str = "", *typed: str
    ) -> list[Any]:
        """Opens the dataset with the fields that are filled in. The row, the filter and the codec stay."""
        session = self._sessions.of(request)
        position = session.position
        try:
            stated = {key: text.strip() for key, text in zip(KEYS, typed, strict=True) if text and text.strip()}
            if "preset" in stated:
                stated["preset"] = self._workspace.preset_named(stated["preset"])
            corrections = validated(LayoutOptions, stated, "Layout")
            dataset = self._workspace.open_dataset(choice or "", corrections, progress_job(progress), position.codec)
        except InspectorError as error:
            session.move(position.opening, warnings=(str(error),))
            hints = [gr.update() if position.dataset else _hint(key, "") for key in KEYS]
            fields = [hint | {"value": text} for hint, text in zip(hints, typed, strict=True)]
            table = (
                _table(session) if position.dataset else _failure(session)
            )  # a slip in the form leaves what was open
            return [table, gr.skip(), gr.update(open=True), *fields]

        codec = position.codec
        warnings = []
        try:
            if dataset.codec and not codec:
                codec = self._workspace.models.codec_named(dataset.codec)
        except InspectorError as error:
            warnings.append(str(error))
        row = position.row if dataset.store.has_row(position.row) else len(dataset) - 1
        everything = EveryRow(dataset.store)
        session.position = DatasetPosition(choice, dataset, Review(dataset), everything, row, codec, tuple(warnings))
        self._sessions.stop_unwatched_indexing()
        table = _table(session)
        table["filter"] = "" if position.selection is None else position.selection.text
        table["row"] = row if position.dataset else None
        layout = gr.update(open=True) if dataset.metadata_choices else gr.skip()
        fields = [hint | {"value": text} for hint, text in zip(_placeholders(dataset), typed, strict=True)]
        return [table, codec.label if codec else NO_CODEC, layout, *fields]

    def use_preset(
        self, request: gr.Request, progress: gr.Progress = gr.Progress(), choice: str = "", *typed: str
    ) -> list[Any]:
        """A preset brings its own codec, unless the visitor has chosen one."""
        session = self._sessions.of(request)
        position = session.position
        with suppress(InspectorError):
            own = position.dataset and position.dataset.codec
            if own and position.codec is self._workspace.models.codec_named(own):
                session.move(position.opening, codec=None)
        return self.correct(request, progress, choice, *typed)

    def use_suggestion(
        self,
        event: gr.EventData,
        request: gr.Request,
        progress: gr.Progress = gr.Progress(),
        choice: str = "",
        *typed: str,
    ) -> list[Any]:
        return self.use_preset(request, progress, choice, str(event.preset), *typed)

    def use_codec(self, label: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> Any:
        """The row and the filter stay. The filter is run again if the codec changes the rows' seconds."""
        session = self._sessions.of(request)
        codec = self._workspace.models.codecs.get(label)
        with session.opening_lock:
            position = session.position
            # A dropdown also sends its input when it only loses the focus.
            if codec is position.codec or position.dataset is None or position.selection is None:
                return gr.skip()
            session.move(position.opening, warnings=())
            dataset = self._change_codec(session, codec, progress)
            return [_table(session) | {"filter": position.selection.text}, *_placeholders(dataset)]

    def _change_codec(self, session: Session, codec: ModelSpec | None, progress: gr.Progress) -> Dataset:
        opening, earlier = session.position.opening, session.position.dataset
        assert earlier is not None
        dataset = self._workspace.with_codec(earlier, codec, progress_job(progress))
        position = session.move(opening, dataset=dataset, codec=codec)
        if position.opening == opening and dataset.layout != earlier.layout:
            # A new position has a new `opening`, so the page drops what it worked out at the old frame rate.
            everything = EveryRow(dataset.store)
            session.position = DatasetPosition(
                position.name, dataset, position.review, everything, position.row, codec, position.warnings
            )
        return dataset


def _table(session: Session) -> TableValue:
    position = session.position
    assert position.dataset
    dataset = position.dataset
    is_usual = position.codec is None or position.codec.name == dataset.codec
    return {
        "url": f"{session.url}/datasets/{position.opening}",
        "at": time.time(),
        "name": position.name,
        "codec": None if is_usual or position.codec is None else position.codec.label,
        **row_count(dataset),
        "row": position.row,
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


def _placeholders(dataset: Dataset) -> list[Any]:
    """A Gradio update for each field of the form."""
    return [_hint(key, _in_use(dataset, key)) | {"visible": dataset.has_codes or _is_of_records(key)} for key in KEYS]


def _is_of_records(key: str) -> Any:
    """The other fields describe codes. Gradio keeps a field that is "hidden" in the page, so it is still sent."""
    return key.endswith("_field") or key in ("meta", "root") or "hidden"


def _field(key: str, label: str, workspace: Workspace) -> Any:
    if key == "preset":
        choices = [("default", ""), *((name, name) for name in workspace.presets)]
        return gr.Dropdown(choices, value="", label=label, filterable=False, min_width=60)
    return gr.Textbox(label=label, max_lines=1, min_width=60)


def _hint(key: str, text: str) -> Any:
    """The preset is chosen from a menu, which has no placeholder."""
    return gr.update() if key == "preset" else gr.update(placeholder=text)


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
