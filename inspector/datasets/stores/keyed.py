"""One .pt or .npz file with a dictionary from each clip's id to its codes, as CosyVoice's `utt2speech_token.pt`."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from inspector.datasets.metadata.records import Manifest, Record, batched
from inspector.datasets.stores.base import CODES_FIELDS, Store, as_row
from inspector.jobs import Job
from inspector.settings import LayoutOptions, NamedDataset
from inspector.storage.files import File
from inspector.storage.locations import base_name

FIELD_WORDS = re.compile(r"(code|token|unit|label|length|prompt|semantic|acoustic|coarse|fine|mask)s?(_[a-z_]+)?$")
MOST_FIELDS = 12  # of one clip


class KeyedStore(Store):
    """Only the file's content tells it from one clip, so `ClipStore` opens the file and hands it over."""

    kind = "a dictionary of clips"

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job, clips: Mapping[Any, Any]) -> None:
        super().__init__(files, stated, job)
        self.is_remote = False  # it is in memory
        self._ids = [str(key) for key in clips]
        self._clips = list(clips.values())
        self.rows = len(clips)
        self.manifest = Manifest(
            files[0].location, self.version, lambda _: batched(Record(0, {"id": each}) for each in self._ids)
        )
        self.infer_from_rows(stated)

    @classmethod
    def alone_among(cls, locations: Collection[str]) -> list[str]:
        return [each for each in locations if re.fullmatch(r"utt2.*(token|code|unit).*\.pt", base_name(each))]

    def row_name(self, row: int) -> str:
        return f"{self.name}, {self._ids[row]}"

    def read(self, row: int) -> np.ndarray:
        return as_row(self._clips[row], self.row_name(row))


def is_keyed_by_clip(content: Any, stated: LayoutOptions) -> bool:
    """Whether a dictionary's keys name clips, and not the fields of one clip or the weights of a model."""
    if not isinstance(content, dict) or not content or stated.codes_field:
        return False
    keys = [str(key).lower() for key in content]
    if len(keys) <= MOST_FIELDS and any(key in CODES_FIELDS or FIELD_WORDS.search(key) for key in keys):
        return False
    if any(key.endswith((".weight", ".bias", "arr_0")) for key in keys):
        return False
    values = list(content.values())
    if len(values) == 1:
        return isinstance(values[0], list)
    arrays = [value for value in values if isinstance(value, list | np.ndarray)]
    forms = {(value.ndim, value.dtype.kind == "f") for value in arrays if isinstance(value, np.ndarray) and value.size}
    return len(arrays) > len(values) / 2 and len(forms) <= 1
