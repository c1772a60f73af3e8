"""Tokens in the Inspect tab: pasted, uploaded or shipped as an example, and read as the visitor chooses."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import TypedDict

from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.formats.lines import text_up_to
from inspector.datasets.stores import arrays
from inspector.datasets.streams.pasted import EXAMPLES, open_tokens, suggested_preset
from inspector.datasets.streams.store import StreamStore, TokenTextStore
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.limits import Limit
from inspector.models.specs import ModelSpec
from inspector.scene import Scene, row_scenes
from inspector.settings import LayoutOptions
from inspector.storage.files import File
from inspector.ui.dataset.choice import codec_key, read_codec
from inspector.ui.links import NONE, Link
from inspector.ui.sessions import Session
from inspector.ui.viewer.faults import BadIds, playable_row
from inspector.ui.workspace import Workspace

EXAMPLE_LABELS = {f"generations/{example.name}": example for example in EXAMPLES}
TOKENS = "tokens."  # before each of the choices, in a link
MOST_COLUMNS = 4096
ARRAY_SUFFIXES = (".npy", ".npz", ".pt")
FLAG_ADVICE = ("give --preset", "Choose with --stream")  # the page has controls for these
ASK_FOR_CODEC = "Ids do not tell which codec made them. To hear them, choose a preset or a codec on the left."


@dataclass(frozen=True)
class Choices:
    """How a visitor wants tokens to be read. Each name is looked up among those on offer."""

    preset: str | None = None
    codec: str | None = None  # a label; None for the preset's own
    stream: int = 0
    columns: int | None = None  # only with no preset
    undelayed: bool = False  # the preset's delays are undone already


class Form(TypedDict):
    """The value of the widget that holds the choices."""

    label: str
    choices: dict[str, object]
    presets: list[str]
    codecs: list[str]
    ownCodec: str | None  # the preset's
    suggestion: str | None
    streams: int
    columns: int | None
    hasDelays: bool


@dataclass(frozen=True)
class _Opened:
    label: str
    choices: Choices
    dataset: Dataset


class Generations:
    """One visitor's tokens, by their labels in the list of clips."""

    def __init__(self) -> None:
        self._choices = dict[str, Choices]()  # for each upload, the last
        self._latest = Choices()  # for the next paste, which is most likely from the same model
        self._opened: _Opened | None = None
        self._lock = threading.Lock()

    def __contains__(self, label: str | None) -> bool:
        return label in self._choices or label in EXAMPLE_LABELS

    def notice(self, session: Session, label: str, is_pasted: bool) -> None:
        """Takes on an upload that was pasted, or that looks like tokens."""
        if label not in session.uploads:
            return
        path, name = session.uploads[label]
        if is_pasted or name.lower().endswith(ARRAY_SUFFIXES) or TokenTextStore.recognizes(File(str(path))):
            self._choices[label] = replace(self._latest, stream=0)

    def read(self, link: Link, workspace: Workspace, label: str, is_just_chosen: bool) -> Choices:
        """The link's choices. An upload that is chosen with none is read as it was last time."""
        example = EXAMPLE_LABELS.get(label)
        if not link.section(TOKENS, list(asdict(Choices()))) and is_just_chosen and not example:
            for key, value in _link_values(workspace, self._choices[label]).items():
                link.write(TOKENS + key, value)
        preset = link.choice(f"{TOKENS}preset", [NONE, *workspace.presets], (example and example.preset) or NONE)
        if (link.count(f"{TOKENS}columns") or 0) > MOST_COLUMNS:
            link.refuse(f"{TOKENS}columns", f"A frame has at most {MOST_COLUMNS} ids.")
        choices = Choices(
            None if preset == NONE else preset,
            read_codec(link, f"{TOKENS}codec", workspace) or None,
            link.count(f"{TOKENS}stream") or 0,
            link.count(f"{TOKENS}columns") or None,
            link.choice(f"{TOKENS}undelayed", ["true", "false"], "false") == "true",
        )
        if not example:
            self._choices[label] = self._latest = choices
        return choices

    def form(self, workspace: Workspace, session: Session, label: str, choices: Choices) -> Form:
        form: Form = {
            "label": label,
            "choices": asdict(choices),
            "presets": list(workspace.presets),
            "codecs": list(workspace.models.codecs),
            "ownCodec": None,
            "suggestion": None,
            "streams": 1,
            "columns": None,
            "hasDelays": choices.undelayed,
        }
        with suppress(InspectorError):  # the viewer says what is wrong
            dataset = self._open(workspace, session, label, choices)
            assert isinstance(dataset.store, StreamStore)
            convention = dataset.store.convention
            suggestion = suggested_preset(dataset)
            form["suggestion"] = None if suggestion == choices.preset else suggestion
            form["streams"], form["columns"] = convention.streams, convention.stored.columns
            form["hasDelays"] |= any(convention.stored.delays or ())
            own = _own_codec(workspace, dataset)
            form["ownCodec"] = own.name if own else None
        return form

    def scenes(self, workspace: Workspace, session: Session, label: str, choices: Choices, job: Job) -> Iterator[Scene]:
        dataset = self._open(workspace, session, label, choices)
        codec = workspace.models.codecs.get(choices.codec or "") or _own_codec(workspace, dataset)
        dataset = workspace.with_codec(dataset, codec, job)
        row = playable_row(dataset, 0, session.state(BadIds).remedy, job)
        general = [text for text in dataset.warnings if not any(advice in text for advice in FLAG_ADVICE)]
        general = [text.replace("give --delays 0", "tick that on the left") for text in general]
        if codec is None:
            assumed = f" Until then, times assume {dataset.layout.frame_rate:g} frames a second."
            general.append(ASK_FOR_CODEC + (assumed if dataset.basis["frame_rate"] == "assumed" else ""))
        name = dataset.store.name
        for scene in row_scenes(row, codec, workspace.runner, job):
            errors = tuple(error.replace(f"{row.name}:", f"{name}:", 1) for error in scene.errors)
            yield replace(scene, title=name, warnings=(*general, *scene.warnings), errors=errors)

    def _open(self, workspace: Workspace, session: Session, label: str, choices: Choices) -> Dataset:
        """The last one is kept, as both the form and the viewer ask for it."""
        with self._lock:
            if self._opened is None or (self._opened.label, self._opened.choices) != (label, choices):
                stated = LayoutOptions(
                    preset=workspace.preset_named(choices.preset) if choices.preset else None,
                    tokenizer=None if label in EXAMPLE_LABELS else workspace.tokenizer,
                    stream=choices.stream or None,
                    columns=None if choices.preset else choices.columns,
                    delays=(0,) if choices.undelayed else None,
                )
                tokens, name = _content(session, label)
                self._opened = _Opened(label, choices, open_tokens(tokens, stated, name))
            return self._opened.dataset


def _link_values(workspace: Workspace, choices: Choices) -> dict[str, str]:
    return {
        "preset": choices.preset or "",
        "codec": codec_key(workspace, choices.codec or ""),
        "stream": str(choices.stream or ""),
        "columns": str(choices.columns or ""),
        "undelayed": "true" if choices.undelayed else "",
    }


def _own_codec(workspace: Workspace, dataset: Dataset) -> ModelSpec | None:
    """The preset's codec. The operator's takes its place if that is the same model, or if the preset names none."""
    if dataset.codec is None:
        return workspace.codec if dataset.stated.preset else None
    named = workspace.models.codec_named(dataset.codec)
    return workspace.codec if workspace.codec and workspace.codec.typed_name == named.typed_name else named


def _content(session: Session, label: str) -> tuple[object, str]:
    """The text or the array, and its name."""
    if example := EXAMPLE_LABELS.get(label):
        return example.text, example.title
    if label not in session.uploads:
        raise InspectorError(f"{label}: is no longer on the server. Paste or upload it again.")
    path, name = session.uploads[label]
    shown = label.removeprefix("uploads/")
    if not name.lower().endswith(ARRAY_SUFFIXES):
        Limit.TOKEN_TEXT.check(path.stat().st_size / 1e6, shown)
        return text_up_to(File(str(path)), path.stat().st_size), shown
    with arrays.as_bad_row(shown):
        content = arrays.load(arrays.whole(File(str(path))), name.lower())
    return arrays.codes_in(content, LayoutOptions(), shown), shown
