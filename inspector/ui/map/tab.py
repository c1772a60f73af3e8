"""The Map tab: a whole collection as points."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from inspector.datasets.dataset import Dataset
from inspector.datasets.listing import DatasetListing, Listing
from inspector.datasets.row_audio import RowAudio
from inspector.datasets.stores.locate import locate
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.maps.collection import Opener
from inspector.maps.embedders import choose_embedder
from inspector.maps.extracted import with_embeddings
from inspector.maps.points import MOST_POINTS, WINDOW_SECONDS, embed
from inspector.models.loading.download import download_status
from inspector.models.specs import ModelSpec
from inspector.settings import LayoutOptions, Settings
from inspector.storage.locations import is_url
from inspector.ui.map.state import ARRANGE_SLOT, LIST_SLOT, MAP_SLOT, MapTask, MapView
from inspector.ui.sessions import DatasetPosition, Sessions
from inspector.ui.widget import INSTANT, browse_button, upload_target, widget
from inspector.ui.workspace import Workspace

AUTOMATIC = "Automatic"
WINDOWS = (1.0, 5.0, 10.0, WINDOW_SECONDS, 300.0)
SIZES = (2_000, MOST_POINTS, 200_000)


class MapTabState:
    was_opened = False


def map_tab(tab: gr.Tab, workspace: Workspace, sessions: Sessions) -> None:
    names = [*workspace.datasets, *_folders(workspace)]
    models = [(AUTOMATIC, AUTOMATIC), *map(_model_choice, workspace.models.extractors.values())]
    with gr.Row(elem_classes="workbench"):
        with gr.Column(elem_classes="sidebar", scale=0, min_width=272):
            browse_button("map", "map")
            choice = gr.Dropdown(names, value=names[0], label="Folder, manifest or dataset", allow_custom_value=True)
            model = gr.Dropdown(models, value=AUTOMATIC, label="Model")
            layer = gr.Textbox(
                label="Layer", placeholder="automatic, or a number and Enter", max_lines=1, visible="hidden"
            )
            with gr.Accordion("Windows and sampling", open=False, elem_classes="layout"), gr.Row():
                window = gr.Dropdown(
                    [(f"{it:g} s", it) for it in WINDOWS], value=WINDOW_SECONDS, label="Window", min_width=60
                )
                most = gr.Dropdown(
                    [(f"{it:,}", it) for it in SIZES], value=MOST_POINTS, label="Most points", min_width=60
                )
            widget("map/legend-widget", elem_id="map-legend")
            uploader = widget("shared/uploader", elem_id="map-uploader")
        with gr.Column(min_width=480):
            board = widget("map/map", elem_id="map")

    def draw(choice: str | None, model: str, layer: str, window: float, most: int, request: gr.Request) -> Any:
        session = sessions.of(request)
        make = partial(make_map, workspace, session.position, choice, model, layer, window, most)
        url = session.tasks.start(MAP_SLOT, MapTask(f"Mapping {choice}", make))
        for slot in (ARRANGE_SLOT, LIST_SLOT):  # work on the last map
            session.tasks.keep_only(slot, [])
        has_layers = model != AUTOMATIC and "layer" in (workspace.models.extractors[model].info.options or {})
        return {"url": url}, upload_target(session), gr.update(visible=has_layers or "hidden")

    def refresh(choice: str | None, model: str, layer: str, window: float, most: int, request: gr.Request) -> Any:
        """A change of codec or layout in the Dataset tab changes the points' seconds, and so their windows."""
        session = sessions.of(request)
        position = session.position
        if position.dataset is None or position.name != choice:
            return gr.skip()
        task = session.tasks.newest(MAP_SLOT)
        codec = _codec(workspace, position.dataset, position)
        if not (isinstance(task, MapTask) and task.is_outdated(position.dataset, codec)):
            return gr.skip()
        return draw(choice, model, layer, window, most, request)

    def compare(upload: gr.EventData) -> dict[str, str]:
        return {"upload": upload.label}

    def begin(request: gr.Request) -> Any:
        """The first map is of the dataset that the visitor has open."""
        session = sessions.of(request)
        state = session.state(MapTabState)
        is_first_time = not state.was_opened
        state.was_opened = True
        return session.position.name if is_first_time and session.position.dataset is not None else gr.skip()

    tab.select(begin, None, choice, **INSTANT)
    inputs = [choice, model, layer, window, most]
    changes = [choice.change, model.change, layer.submit, window.change, most.change, board.submit]
    gr.on(changes, draw, inputs, [board, uploader, layer], **INSTANT)
    tab.select(refresh, inputs, [board, uploader, layer], **INSTANT)
    uploader.upload(compare, None, board, **INSTANT)


def make_map(
    workspace: Workspace,
    position: DatasetPosition,
    choice: str | None,
    model: str,
    layer: str,
    window: float,
    most: int,
    job: Job,
) -> MapView:
    if not choice:
        raise InspectorError("Nothing is chosen. Pick a folder or a dataset, or type a path.")
    opener = _opener(workspace, job)
    collection = _open(workspace, opener, choice, position)
    dataset = collection.dataset
    spec = _spec(workspace, model, layer, collection)
    collection = with_embeddings(collection, spec, _trusting_opener(job) if choice in workspace.datasets else opener)
    sounds = RowAudio(workspace.runner, collection.dataset, _codec(workspace, collection.dataset, position))
    embedder = choose_embedder(sounds, spec, workspace.models.extractors.values(), job)
    view = MapView(embed(collection, embedder, job, window, most), choice, _location(workspace, choice))
    if dataset is not None:
        view.opened_as = dataset.version, _codec(workspace, dataset, position)
    return view


def _folders(workspace: Workspace) -> dict[str, Path]:
    names = [folder.name for folder in workspace.media]
    return {f"{it.name if names.count(it.name) == 1 else it}/": it for it in workspace.media}


def _model_choice(spec: ModelSpec) -> tuple[str, str]:
    return f"{spec.name} ({download_status(spec)})", spec.name


def _opener(workspace: Workspace, job: Job) -> Opener:
    def open_dataset(location: str) -> Dataset:
        return workspace.open_dataset(location, LayoutOptions(), job)

    return Opener(LayoutOptions(), open_dataset, job, lambda it: not is_url(it) and workspace.folders.allows(Path(it)))


def _trusting_opener(job: Job) -> Opener:
    """For the other layout files of a store that the operator named, which may lie outside their folders."""
    return Opener(LayoutOptions(), lambda location: Dataset(locate(location, Settings()), job), job)


def _location(workspace: Workspace, choice: str) -> str:
    return choice if choice in workspace.datasets else str(_folders(workspace).get(choice, choice))


def _open(workspace: Workspace, opener: Opener, choice: str, position: DatasetPosition) -> Listing:
    if position.dataset is not None and position.name == choice:  # with the corrections made in the Dataset tab
        return DatasetListing(position.dataset, choice, opener.job)
    if choice in workspace.datasets:
        return opener.dataset(choice)
    return opener.open(workspace.folders.check(_location(workspace, choice)))


def _spec(workspace: Workspace, model: str, layer: str, collection: Listing) -> ModelSpec | None:
    """With no choice made, a dataset is mapped by what it stores, and files by the model that the app opens with."""
    catalog = workspace.models
    if model == AUTOMATIC:
        usual = next((name for name in catalog.ticked if name in catalog.extractors), next(iter(catalog.extractors)))
        return None if collection.dataset is not None and collection.dataset.has_codes else catalog.extractors[usual]
    text = (layer or "").strip()
    options = {"layer": int(text) if text.isdecimal() and len(text) < 9 else text} if text else {}
    specs, errors = catalog.pick([model], {model: options})
    if errors:
        raise InspectorError(errors[0])
    return specs[0]


def _codec(workspace: Workspace, dataset: Dataset | None, position: DatasetPosition) -> ModelSpec | None:
    if dataset is not None and dataset is position.dataset and position.codec:
        return position.codec
    with suppress(InspectorError):  # the Dataset tab explains a codec that is not in the catalog
        return workspace.models.codec_named(dataset.codec) if dataset is not None and dataset.codec else None
    return None
