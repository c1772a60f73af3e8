"""The Dataset tab: which dataset is open, with which layout and codec. Its widgets find, show and judge the rows."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import gradio as gr

from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.field_names import ID_FIELDS, SOURCE_FIELDS
from inspector.datasets.review.review import Review
from inspector.datasets.search.selection import Selection
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.specs import ModelSpec
from inspector.settings import LayoutOptions, validated
from inspector.storage.locations import base_name
from inspector.text import counted, listed
from inspector.ui.dataset.routes import show_failure
from inspector.ui.sessions import DatasetPosition, Session, Sessions
from inspector.ui.widget import INSTANT, widget
from inspector.ui.workspace import Workspace

NO_CODEC = "None: tokens and source only"
FORM = (  # each line of the form, with its fields' labels
    {"meta": "Metadata file"},
    {"max_frames": "Max frames", "columns": "Columns"},
    {"semantic_columns": "Semantic cols", "dtype": "Dtype"},
    {"axes": "Axes"},
    {"pad": "Pad", "codebook_size": "Codebook size"},
    {"start_id": "Start id", "end_id": "End id"},
    {"offsets": "Id offsets", "delays": "Delays"},
    {"frame_rate": "Frame rate", "codes_field": "Codes field"},
    {"id_field": "Id field", "source_field": "Source field"},
    {"offset_field": "Offset field", "duration_field": "Duration field"},
)
UNLESS_STATED = {
    "codebook_size": "unknown",
    "codes_field": "found by name",
    "id_field": ID_FIELDS[0],
    "source_field": listed(SOURCE_FIELDS, 1),
    "offset_field": "offset",
    "duration_field": "duration",
}
RATE_BASIS = {"stated": "", "inferred": ", from the codec", "assumed": ", assumed"}
KEYS = [key for line in FORM for key in line]


class DatasetTab:
    def __init__(self, workspace: Workspace, visits: Sessions) -> None:
        self._workspace, self._visits = workspace, visits
        names = list(workspace.datasets)
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="sidebar", scale=0, min_width=272):
                self.choice = gr.Dropdown(names, value=names[0], label="Dataset", allow_custom_value=True)
                self.codec = gr.Dropdown([NO_CODEC, *workspace.models.codecs], value=NO_CODEC, label="Codec")
                with gr.Accordion("Layout", open=False, elem_classes="layout") as self.layout:
                    self.fields = []
                    for line in FORM:
                        with gr.Row():
                            self.fields += [gr.Textbox(label=text, max_lines=1, min_width=60) for text in line.values()]
                    apply = gr.Button("Apply corrections", size="sm")
                self.table = widget("dataset/table", elem_id="rows")
            with gr.Column(min_width=480, elem_classes="stack"):
                widget("dataset/bar", elem_id="dataset-bar")
                widget("dataset/row-viewer", elem_id="dataset-viewer")

        self.outputs = [self.table, self.codec, self.layout, *self.fields]
        with_progress = {"queue": True, "show_progress": "minimal", "show_progress_on": self.table}
        self.opening: dict[str, Any] = {**INSTANT, **with_progress, "concurrency_limit": 8}
        self.choice.change(self.open, self.choice, self.outputs, **self.opening)
        corrections = [apply.click, self.table.submit, *(field.submit for field in self.fields)]
        gr.on(corrections, self.correct, [self.choice, *self.fields], self.outputs, **self.opening)
        self.codec.input(self.use_codec, self.codec, [self.table, *self.fields], **self.opening)

    def open_first(self, choice: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> list[Any]:
        """When the tab comes into view, unless a link has brought it there."""
        visit = self._visits.of(request)
        with _turn(visit):
            return self.open(visit.place.name or choice, request, progress)

    def open(self, choice: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> list[Any]:
        """Unless it is open already, as when a link has set the dropdown."""
        visit = self._visits.of(request)
        with _turn(visit):
            if choice == visit.place.name:
                return [gr.skip()] * len(self.outputs)
            visit.place = DatasetPosition(choice)
            return self.correct(request, progress, choice, *[""] * len(KEYS))

    def follow(self, link: Mapping[str, str], request: gr.Request, progress: gr.Progress) -> list[Any]:
        """The values of the dropdown and of `outputs` for a link's view."""
        visit = self._visits.of(request)
        name = link.get("dataset") or visit.place.name or next(iter(self._workspace.datasets))
        _, *form = self.open(name, request, progress)
        if visit.place.dataset is None:
            return [name, _failure(visit), *form]
        row = link.get("row", "")
        asked = int(row) if row.isascii() and row.isdecimal() and len(row) < 19 else None
        with _turn(visit):
            codec = self._workspace.models.codecs.get(link.get("codec", ""), visit.place.codec)
            dataset = self._change_codec(visit, codec, progress)
        view = _table(visit) | {"filter": link.get("filter", ""), "row": asked}
        _, layout, *fields = form
        fields = [field | hint for field, hint in zip(fields, _placeholders(dataset), strict=True)]
        return [name, view, codec.label if codec else NO_CODEC, layout, *fields]

    def correct(
        self, request: gr.Request, progress: gr.Progress = gr.Progress(), choice: str = "", *typed: str
    ) -> list[Any]:
        """Opens the dataset with the fields that are filled in. The row, the filter and the codec stay."""
        visit = self._visits.of(request)
        place = visit.place
        try:
            stated = {key: text.strip() for key, text in zip(KEYS, typed, strict=True) if text and text.strip()}
            corrections = validated(LayoutOptions, stated, "Layout")
            dataset = self._workspace.open_dataset(choice or "", corrections, _job(progress), place.codec)
        except InspectorError as error:
            visit.move(place.opening, warnings=(str(error),))
            hints: dict[str, Any] = {} if place.dataset else {"placeholder": ""}
            fields = [gr.update(value=text, **hints) for text in typed]
            table = _table(visit) if place.dataset else _failure(visit)  # a slip in the form leaves what was open
            return [table, gr.skip(), gr.update(open=True), *fields]

        codec, warnings = place.codec, []
        try:
            if dataset.codec and not codec:
                codec = self._workspace.models.codec_named(dataset.codec)
        except InspectorError as error:
            warnings.append(str(error))
        row, everything = min(place.row, len(dataset) - 1), Selection(range(len(dataset)))
        visit.place = DatasetPosition(choice, dataset, Review(dataset), everything, row, codec, tuple(warnings))
        self._visits.stop_unwatched_indexing()
        table = _table(visit) | ({"filter": place.selection.text} if place.selection is not None else {"filter": ""})
        layout = gr.update(open=True) if dataset.metadata_choices else gr.skip()
        fields = [hint | {"value": text} for hint, text in zip(_placeholders(dataset), typed, strict=True)]
        return [table | {"row": row if place.dataset else None}, codec.label if codec else NO_CODEC, layout, *fields]

    def use_codec(self, label: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> Any:
        """The row and the filter stay. The filter is run again if the codec changes the rows' seconds."""
        visit, codec = self._visits.of(request), self._workspace.models.codecs.get(label)
        with _turn(visit):
            place = visit.place
            # A dropdown also sends its input when it only loses the focus.
            if codec is place.codec or place.dataset is None or place.selection is None:
                return gr.skip()
            visit.move(place.opening, warnings=())
            dataset = self._change_codec(visit, codec, progress)
            return [_table(visit) | {"filter": place.selection.text}, *_placeholders(dataset)]

    def _change_codec(self, visit: Session, codec: ModelSpec | None, progress: gr.Progress) -> Dataset:
        opening, earlier = visit.place.opening, visit.place.dataset
        assert earlier is not None
        dataset = self._workspace.with_codec(earlier, codec, _job(progress))
        place = visit.move(opening, dataset=dataset, codec=codec)
        if place.opening == opening and dataset.layout != earlier.layout:
            # As a new opening, it makes the page drop the rows, the search and the histograms of the old rate.
            everything = Selection(range(len(dataset)))
            visit.place = DatasetPosition(
                place.name, dataset, place.review, everything, place.row, codec, place.warnings
            )
        return dataset


def _job(progress: gr.Progress) -> Job:
    return Job(lambda doing, done: progress(done, desc=doing))


def _turn(visit: Session) -> AbstractContextManager[Any]:
    """A link and the tab's own event can ask for a dataset at once. The second must find it open, not opening."""
    return visit.keep("opening", threading.RLock)


def _table(visit: Session) -> dict[str, Any]:
    """The widgets' value. They search again only if it has a "filter"."""
    place = visit.place
    assert place.dataset
    dataset, layout = place.dataset, place.dataset.layout
    padding = "No pad" if layout.pad is None else f"Pad {layout.pad}"
    kind = f"shape {dataset.basis['max_frames']}" if dataset.store.kind == "memmap" else dataset.store.kind
    is_usual = place.codec is None or place.codec.name == dataset.codec
    rate = f"{layout.frame_rate:g} frames a second{RATE_BASIS[dataset.basis['frame_rate']]}"
    return {
        "url": f"{visit.url}/datasets/{place.opening}",
        "serial": visit.serial(),
        "name": place.name,
        "codec": None if is_usual or place.codec is None else place.codec.label,
        "rows": len(dataset),
        "row": place.row,
        "about": [f"{counted(len(dataset), 'row')} of {layout.shape}", f"{padding}; {kind}", rate],
    }


def _failure(visit: Session) -> dict[str, Any]:
    return {"failure": show_failure(visit, " ".join(visit.place.warnings)), "name": visit.place.name}


def _placeholders(dataset: Dataset) -> list[dict[str, Any]]:
    return [gr.update(placeholder=_in_use(dataset, key)) for key in KEYS]


def _in_use(dataset: Dataset, key: str) -> str:
    """What an empty field stands for."""
    if key == "meta":
        choices = " or ".join(map(base_name, dataset.metadata_choices))
        return choices or (base_name(dataset.metadata.name) if dataset.metadata else "none found")
    value = getattr(dataset.layout if key in dataset.basis else dataset.stated, key)
    if value is None:
        return UNLESS_STATED.get(key, "none")
    text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value).removesuffix(".0")
    return f"{text}, {dataset.basis[key]}" if key in dataset.basis else text
