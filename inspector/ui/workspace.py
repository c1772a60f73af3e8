"""What the operator offers every visitor: models, clips and datasets."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from inspector.datasets.dataset import Dataset
from inspector.datasets.listing import media_files
from inspector.datasets.metadata.formats import companions
from inspector.datasets.stores.locate import DEMOS, locate
from inspector.datasets.stores.sidecars import metadata_beside, read_with
from inspector.datasets.streams.presets import SHIPPED
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.clip import open_clip
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.scene import Scene, clip_scenes
from inspector.settings import ASSETS, LayoutOptions, NamedDataset, Settings
from inspector.storage import cache
from inspector.storage.containers.members import is_member, open_file
from inspector.storage.files import is_folder, list_files
from inspector.storage.locations import base_name, fetch, is_url, shown
from inspector.ui.app.access import Folders
from inspector.ui.model_catalog import ModelCatalog

OPENING_CLIP = "examples/speech.flac"
MOST_LISTED = 2000  # clips of each folder; any other opens by its path
MOST_KEPT = 8  # scenes, and datasets


class Workspace:
    def __init__(
        self,
        settings: Settings,
        *,
        datasets: Sequence[str] = (),
        layout: LayoutOptions | None = None,
        media: Sequence[str] = (),
        models: Sequence[str] = (),
        options: Mapping[str, Mapping[str, Any]] | None = None,
        shared: bool = False,
    ) -> None:
        self.settings = settings
        layout = layout or LayoutOptions()
        self.media = [ASSETS / "examples", *map(_folder, [*media, *settings.media])]
        self.folders = Folders(self.media if shared else [*self.media, Path.cwd()])
        self.clips = self._list_clips()
        self.opening_clip = OPENING_CLIP
        if clip := settings.open.clip:
            self.opening_clip = base_name(clip)
            self.clips[self.opening_clip] = clip

        self.datasets = _named_datasets(datasets, layout, settings)
        self.opening_tab = settings.open.tab or ("dataset" if datasets else "inspect")

        own_presets = filter(None, [layout.preset, *(each.preset for each in self.datasets.values())])
        self.presets = {name: name for name in SHIPPED} | {base_name(preset): preset for preset in own_presets}
        self.tokenizer = layout.tokenizer  # for pasted tokens

        codecs = [layout.codec, *(each.codec for each in self.datasets.values())]
        self.models = ModelCatalog(settings, models, list(filter(None, codecs)), options or {})
        self.codec = self.models.codec_named(layout.codec) if layout.codec else None  # for pasted tokens

        self.runner = Runner(settings)
        self._scenes: LRUCache[str, Scene] = LRUCache(MOST_KEPT)
        self._datasets: LRUCache[str, Dataset] = LRUCache(MOST_KEPT)
        self._lock = threading.Lock()  # for both caches

    def clip_location(self, choice: str) -> str:
        """Where a listed clip, or a path that a visitor typed, is."""
        if choice == self.opening_clip:
            return self.clips[choice]
        return self.folders.check(self.clips.get(choice, choice))

    def preset_named(self, name: str) -> str:
        """A preset may be a path, so a visitor picks one by name."""
        if name not in self.presets:
            raise InspectorError(f"{name}: no such preset. Choose from {', '.join(self.presets)}.")
        return self.presets[name]

    def inspect(
        self, location: str, name: str | None, specs: Sequence[ModelSpec], prompts: Sequence[str], job: Job
    ) -> Iterator[Scene]:
        """The last few scenes are kept, so that ticking a model or going back to a clip decodes nothing again."""
        if is_member(location):
            key = cache.digest(open_file(location, job).version, name)
        else:
            path = fetch(location, job)
            key = cache.digest(path.is_file() and cache.fingerprint(path), name)
        with self._lock:
            earlier = self._scenes.get(key)
        clip = earlier.clip if earlier and earlier.clip else open_clip(location, job, name)
        for scene in clip_scenes(clip, specs, self.runner, job, prompts, earlier):
            with self._lock:
                self._scenes[key] = scene
            yield scene

    def open_dataset(
        self, choice: str, corrections: LayoutOptions, job: Job, codec: ModelSpec | None = None
    ) -> Dataset:
        """A listed dataset, or one that a visitor found under the operator's folders. Visitors share its indexes."""
        key = cache.digest(choice, corrections.model_dump())
        with self._lock:
            dataset = self._datasets.get(key)
        if dataset is None or dataset.is_stale:
            dataset = self._open_dataset(choice, corrections, job)
            with self._lock:
                self._datasets[key] = dataset
        return self.with_codec(dataset, codec, job)

    def with_codec(self, dataset: Dataset, codec: ModelSpec | None, job: Job) -> Dataset:
        """One visitor's copy of a dataset. Its frame rate is that of their codec, or else of the one that it names."""
        if codec is None and dataset.codec:
            try:
                codec = self.models.codec_named(dataset.codec)
            except InspectorError as error:
                return dataset.without_codec(error)
        return dataset.with_codec(codec, self.runner, job) if codec else dataset.without_codec()

    def _open_dataset(self, choice: str, corrections: LayoutOptions, job: Job) -> Dataset:
        stated = self.datasets.get(choice)
        trusted = stated is not None
        stated = stated or locate(self.folders.check(choice), Settings())
        if not trusted:
            self._check_metadata(stated.path)  # it may be a manifest, or a list of shards
        by_name = {base_name(location): location for location in metadata_beside(stated.path)}
        if not trusted:
            inside = list_files(stated.path) if is_folder(stated.path) else read_with(stated.path)
            links = [location for location in inside if Path(location).is_symlink()]
            for location in [*links, *([stated.meta] if stated.meta else by_name.values())]:
                self._check_metadata(location)
        if corrections.meta:
            meta = by_name.get(corrections.meta) or self._check_metadata(corrections.meta)
            corrections = corrections.model_copy(update={"meta": meta})
        return Dataset(stated.overridden_by(corrections), job)

    def _check_metadata(self, location: str) -> str:
        for each in [location, *companions(location)]:
            self.folders.check(each)
        return location

    def _list_clips(self) -> dict[str, str]:
        clips = {}
        names = [folder.name for folder in self.media]
        for folder in self.media:
            prefix = folder.name if names.count(folder.name) == 1 or folder is self.media[0] else folder
            for path in islice(filter(self.folders.allows, map(Path, media_files(str(folder)))), MOST_LISTED):
                label = f"{prefix}/{path.relative_to(folder).as_posix()}"
                clips[label.encode(errors="replace").decode()] = str(path)
        return clips


def _folder(text: str) -> Path:
    if is_url(text) or not fetch(text).is_dir():
        raise InspectorError(f"{shown(text)}: is not a local folder. Give --media a folder of audio or video.")
    return fetch(text).resolve()


def _named_datasets(given: Sequence[str], layout: LayoutOptions, settings: Settings) -> dict[str, NamedDataset]:
    if not given and layout.model_dump(exclude_none=True, exclude={"codec", "preset", "tokenizer"}):
        raise InspectorError("Layout flags describe a dataset, but none is named. Add it: inspector serve DATASET.")
    datasets = {shown(text): locate(text, settings, layout.reader).overridden_by(layout) for text in given}
    for name in settings.datasets:
        datasets.setdefault(name, locate(name, settings))
    for name, folder in DEMOS.items():
        datasets.setdefault(name, locate(folder, settings))
    return datasets
