"""The Map tab: a whole collection as points."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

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
from inspector.maps.points import MOST_POINTS, WINDOW_SECONDS, ProjectionName, embed
from inspector.models.loading.download import download_status
from inspector.models.specs import ModelSpec
from inspector.settings import LayoutOptions, Settings
from inspector.storage.locations import is_url
from inspector.ui.dataset.choice import DatasetChoice, own_codec
from inspector.ui.following import Follower, View, link_form, link_menu
from inspector.ui.links import Link
from inspector.ui.map.state import ARRANGE_SLOT, LIST_SLOT, MAP_SLOT, MapTask, MapView
from inspector.ui.sessions import Sessions
from inspector.ui.widget import INSTANT, browse_button, upload_target, widget
from inspector.ui.workspace import Workspace

TAB = "map"
WINDOWS = {f"{seconds:g}": f"{seconds:g} s" for seconds in (1, 5, 10, WINDOW_SECONDS, 300)}
SIZES = {str(points): f"{points:,}" for points in (2_000, MOST_POINTS, 200_000)}


@dataclass(frozen=True)
class MapChoice:
    source: DatasetChoice | str  # the dataset that the tabs share, or a folder, a manifest or another dataset
    model: str = ""  # "" to choose one that suits the source
    layer: str = ""
    window: float = WINDOW_SECONDS
    most: int = MOST_POINTS

    @property
    def name(self) -> str:
        return self.source if isinstance(self.source, str) else self.source.name


class _OnScreen:
    choice: MapChoice | None = None


class MapTab:
    def __init__(self, workspace: Workspace, sessions: Sessions) -> None:
        self._workspace = workspace
        self._names = names = [*workspace.datasets, *_folders(workspace)]
        models = [("Automatic", ""), *map(_model_choice, workspace.models.extractors.values())]
        follower = Follower(TAB, sessions)
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="sidebar", scale=0, min_width=272):
                browse_button("map", "map")
                self.choice = gr.Dropdown(
                    names, value=names[0], label="Folder, manifest or dataset", allow_custom_value=True
                )
                self.model = gr.Dropdown(models, value="", label="Model")
                self.layer = gr.Textbox(
                    label="Layer", placeholder="automatic, or a number and Enter", max_lines=1, visible="hidden"
                )
                with gr.Accordion("Windows and sampling", open=False, elem_classes="layout"), gr.Row():
                    self.window = _menu("Window", WINDOWS, f"{WINDOW_SECONDS:g}")
                    self.most = _menu("Most points", SIZES, str(MOST_POINTS))
                widget("map/legend-widget", elem_id="map-legend")
                self.uploader = widget("shared/uploader", elem_id="map-uploader")
            with gr.Column(min_width=480):
                self.board = widget("map/map", elem_id="map")

        menus = {"map": self.choice, "map.model": self.model, "map.window": self.window, "map.points": self.most}
        follower.follow(self.show, [*menus.values(), self.layer], [self.uploader, self.board])
        for key, menu in menus.items():
            link_menu(key, menu)
        link_form([self.layer.submit], {"map.layer": self.layer}, step=True)
        link_form([self.board.submit], again=True)
        self.uploader.upload(_compare, None, self.board, **INSTANT)

    def show(self, view: View) -> None:
        link, tasks, on_screen = view.link, view.session.tasks, view.session.state(_OnScreen)
        if (name := link.text("map")) and name in (*self._workspace.datasets, link.text("dataset")):
            view.instead = {"dataset": name, "map": None, "map.colour": link.text("map.colour")}
            return
        choice = self._read(link)
        view.offer(self.choice, choice.name, view.with_recent(self._names))
        view.set(self.model, choice.model)
        view.set(self.layer, choice.layer, visible=self._has_layers(choice.model) or "hidden")
        view.set(self.window, f"{choice.window:g}")
        view.set(self.most, str(choice.most))
        last = tasks.newest(MAP_SLOT)
        if not view.again and choice == on_screen.choice and isinstance(last, MapTask) and not last.is_outdated:
            view.updates[self.board] = {"url": tasks.url(MAP_SLOT, last), "at": time.time()}
            return
        on_screen.choice = choice
        task = MapTask(f"Mapping {choice.name}", partial(make_map, self._workspace, choice))
        shown_at = {"tab": TAB, "map": choice.source} if isinstance(choice.source, str) else choice.source.link(TAB)
        view.updates[self.board] = {"url": tasks.start(MAP_SLOT, task, shown_at)}
        view.updates[self.uploader] = upload_target(view.session)
        for slot in (ARRANGE_SLOT, LIST_SLOT):  # work on the last map
            tasks.keep_only(slot, [])

    def _read(self, link: Link) -> MapChoice:
        model = link.choice("map.model", self._workspace.models.extractors, "")
        if link.text("map.layer") and not self._has_layers(model):
            link.refuse("map.layer", "The map's model has no layers to choose from.")
        link.choice("map.projection", get_args(ProjectionName), "pca")  # the page arranges the points
        return MapChoice(
            link.text("map") or DatasetChoice.read(link, self._workspace),
            model,
            link.text("map.layer").strip(),
            float(link.choice("map.window", WINDOWS, f"{WINDOW_SECONDS:g}")),
            int(link.choice("map.points", SIZES, str(MOST_POINTS))),
        )

    def _has_layers(self, model: str) -> bool:
        return bool(model) and "layer" in (self._workspace.models.extractors[model].info.options or {})


def make_map(workspace: Workspace, choice: MapChoice, job: Job) -> MapView:
    name, opener = choice.name, _opener(workspace, job)
    collection: Listing
    if isinstance(choice.source, str):
        collection = opener.open(workspace.folders.check(_location(workspace, name)))
        codec = own_codec(workspace, collection.dataset) if collection.dataset is not None else None
    else:
        dataset, codec = choice.source.open(workspace, job)
        collection = DatasetListing(dataset, name, job)
    spec = _spec(workspace, choice, collection)
    mapped = with_embeddings(collection, spec, _trusting_opener(job) if name in workspace.datasets else opener)
    if mapped is not collection and mapped.dataset is not None:  # another track of the same store
        codec = own_codec(workspace, mapped.dataset)
    sounds = RowAudio(workspace.runner, mapped.dataset, codec)
    embedder = choose_embedder(sounds, spec, workspace.models.extractors.values(), job)
    return MapView(embed(mapped, embedder, job, choice.window, choice.most), name, _location(workspace, name))


def _menu(label: str, choices: dict[str, str], default: str) -> gr.Dropdown:
    return gr.Dropdown([(text, value) for value, text in choices.items()], value=default, label=label, min_width=60)


def _compare(upload: gr.EventData) -> dict[str, str]:
    return {"upload": upload.label}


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


def _spec(workspace: Workspace, choice: MapChoice, collection: Listing) -> ModelSpec | None:
    """With no choice made, a dataset is mapped by what it stores, and files by the model that the app opens with."""
    catalog, model, text = workspace.models, choice.model, choice.layer
    if not model:
        usual = next((name for name in catalog.ticked if name in catalog.extractors), next(iter(catalog.extractors)))
        return None if collection.dataset is not None and collection.dataset.has_codes else catalog.extractors[usual]
    options = {"layer": int(text) if text.isdecimal() and len(text) < 9 else text} if text else {}
    specs, errors = catalog.pick([model], {model: options})
    if errors:
        raise InspectorError(errors[0])
    return specs[0]
