"""Entries as the inputs of the models' pipeline."""

from functools import partial

from inspector.datasets.listing import Entry
from inspector.errors import InspectorError
from inspector.extract.opening import open_source
from inspector.models.runtime.feed import Input
from inspector.models.runtime.group import ModelGroup
from inspector.storage.locations import is_url


def input_of(entry: Entry, models: ModelGroup) -> Input[Entry]:
    if (source := entry.source) is None:
        return Input(entry, lambda _: InspectorError(f"{entry.fault}. Correct it."), can_be_sent=False)
    return Input(entry, partial(open_source, source, models.needs_pictures), downloads=is_url(source.location))
