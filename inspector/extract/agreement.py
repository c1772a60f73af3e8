"""The trial of a lower precision, on its way to `made_by`. On Ray, only the actors have the device that it needs."""

import json
from collections.abc import Mapping
from typing import Any

from inspector.extract.output_folder import Folder
from inspector.extract.resume import WORK
from inspector.models.precision import Agreement

FILE = "agreement.json"


def save_agreements(folder: Folder, agreements: Mapping[str, Agreement]) -> None:
    if agreements:
        records = {model: agreement.record() for model, agreement in agreements.items()}
        folder.write(f"{WORK}/{FILE}", json.dumps(records).encode())


def recorded_agreements(folder: Folder) -> dict[str, Any]:
    """The entry for `made_by`. A job in float32 has none."""
    if FILE not in folder.sizes(WORK):
        return {}
    return {"agreement": json.loads(folder.read(f"{WORK}/{FILE}"))}
