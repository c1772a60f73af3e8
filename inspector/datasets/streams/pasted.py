"""A generation that is in memory, as a dataset of one row; and the examples that ship with the package."""

from dataclasses import dataclass

from inspector.datasets.dataset import Dataset
from inspector.datasets.streams.presets import EXAMPLE_FILES, with_preset
from inspector.datasets.streams.store import STANDARD_INPUT, TokenTextStore, suggestion_for
from inspector.jobs import UNWATCHED, Job
from inspector.settings import LayoutOptions, NamedDataset


@dataclass(frozen=True)
class Example:
    name: str
    title: str
    preset: str = "demo"

    @property
    def text(self) -> str:
        return EXAMPLE_FILES[f"demo-{self.name}"].read_text(encoding="utf-8")


EXAMPLES = (
    Example("slip", "One id is missing"),
    Example("stray", "Text ids among the audio"),
    Example("loop", "A loop that never ends"),
    Example("clean", "The same speech, unbroken"),
)


def open_tokens(tokens: object, stated: LayoutOptions, name: str = "The tokens", job: Job = UNWATCHED) -> Dataset:
    """`tokens` is text, nested lists, an array or a tensor."""
    named = with_preset(NamedDataset(path=STANDARD_INPUT).overridden_by(stated))
    return Dataset(named, job, TokenTextStore(tokens, name, named))


def suggested_preset(dataset: Dataset) -> str | None:
    """The shipped preset that the dataset's first row fits. It is for the user to choose."""
    return suggestion_for(dataset.store)
