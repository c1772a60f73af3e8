"""The dataset that a link names, with its corrections and its codec. The Dataset, Audit and Map tabs share it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from inspector.datasets.dataset import Dataset
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.specs import ModelSpec
from inspector.settings import LayoutOptions, validated
from inspector.ui.links import NONE, Link
from inspector.ui.workspace import Workspace

FORM = (  # the corrections that a visitor may make: each line of the form, with its fields' labels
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
KEYS = [key for line in FORM for key in line]
LAYOUT = "layout."  # before each of those keys, in a link


@dataclass(frozen=True)
class DatasetChoice:
    name: str
    corrections: Mapping[str, str] = field(default_factory=dict)  # as they were typed
    codec: str = ""  # a label, NONE, or "" for the one that the dataset names

    @classmethod
    def read(cls, link: Link, workspace: Workspace, default: str | None = None) -> "DatasetChoice":
        """If the link names no dataset, it is made to name the default, so that the other tabs open the same."""
        name = link.text("dataset") or default or next(iter(workspace.datasets))
        link.write("dataset", name)
        link.choice(f"{LAYOUT}preset", workspace.presets, "")  # drops one that is not on offer
        typed = {key: text.strip() for key, text in link.section(LAYOUT, KEYS).items() if text.strip()}
        return cls(name, typed, read_codec(link, "codec", workspace))

    def link(self, tab: str) -> dict[str, str]:
        return {"tab": tab, "dataset": self.name} | {LAYOUT + key: text for key, text in self.corrections.items()}

    def open(self, workspace: Workspace, job: Job) -> tuple[Dataset, ModelSpec | None]:
        stated = dict(self.corrections)
        if "preset" in stated:
            stated["preset"] = workspace.preset_named(stated["preset"])
        chosen = workspace.models.codecs.get(self.codec)
        dataset = workspace.open_dataset(self.name, validated(LayoutOptions, stated, "Layout"), job, chosen)
        return dataset, chosen if self.codec else own_codec(workspace, dataset)


def own_codec(workspace: Workspace, dataset: Dataset) -> ModelSpec | None:
    with suppress(InspectorError):  # the Dataset tab explains a codec that is not in the catalog
        return workspace.models.codec_named(dataset.codec) if dataset.codec else None
    return None


def read_codec(link: Link, key: str, workspace: Workspace) -> str:
    """A label, NONE or "". A link names a codec on offer by its label, or by its name where that is enough."""
    text = link.text(key)
    if text in ("", NONE):
        return text
    labels = {label: label for label in workspace.models.codecs} | _labels_by_name(workspace)
    if text not in labels:
        link.refuse(key, f"This server has no such codec. Choose from {', '.join(_labels_by_name(workspace))}.")
        return ""
    link.write(key, codec_key(workspace, labels[text]))
    return labels[text]


def codec_key(workspace: Workspace, label: str) -> str:
    """The shortest text that names this codec in a link."""
    return next((name for name, each in _labels_by_name(workspace).items() if each == label), label)


def _labels_by_name(workspace: Workspace) -> dict[str, str]:
    """Where several checkpoints have one name, it stands for the one that a layout file gets by that name."""
    labels = {spec.name: label for label, spec in workspace.models.codecs.items()}
    for name in labels:
        with suppress(InspectorError):
            labels[name] = workspace.models.codec_named(name).label
    return labels
