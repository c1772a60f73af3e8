"""What kind of model `hf=CHECKPOINT` is, from its config.json alone, so that neither torch nor weights are needed."""

import json
import math
import re
from pathlib import Path
from typing import Any, Literal

from inspector.errors import InspectorError, cause
from inspector.jobs import UNWATCHED
from inspector.models.loading import hub
from inspector.storage.files import File
from inspector.storage.locations import is_url, shown

Kind = Literal["audio", "codec", "pictures", "video"]

LARGEST_BYTES = 16 << 20
FRAME_COUNT_KEYS = ("num_frames", "frames_per_clip")
PICTURE_KEYS = ("image_size", "vision_config", "num_channels")
CODEBOOK_KEYS = ("codebook_size", "quantization_levels")


def kind_of(checkpoint: str) -> Kind:
    """Loading the model checks this by running it."""
    config = _read(checkpoint)
    if any(config.get(key) for key in FRAME_COUNT_KEYS):
        return "video"
    if any(config.get(key) for key in PICTURE_KEYS):
        return "pictures"
    return "codec" if any(config.get(key) for key in CODEBOOK_KEYS) else "audio"


def model_type(checkpoint: str) -> str | None:
    return _read(checkpoint).get("model_type")


def name_of(checkpoint: str, parts: int = 1) -> str:
    """Such as hf-wavlm-base, from the last `parts` of a hub id or a path."""
    if hub.is_hub_id(checkpoint):
        repo, revision = hub.split_revision(checkpoint)
        words = [*repo.split("/")[-parts:], revision or ""]
    else:
        path = shown(checkpoint) if is_url(checkpoint) else _folder(checkpoint).absolute().as_posix()
        words = path.rstrip("/").split("/")[-parts:]
    return re.sub(r"[^\w]+", "-", " ".join(["hf", *words])).strip("-")


def first_of(config: Any, *keys: str) -> Any:
    """The first of these that a loaded config sets, as each family has its own names."""
    return next((value for key in keys if (value := getattr(config, key, None))), None)


def input_rate_of(config: Any) -> int | None:
    return first_of(config, "input_sampling_rate", "sampling_rate", "sample_rate")


def output_rate_of(config: Any) -> int | None:
    return first_of(config, "output_sampling_rate") or input_rate_of(config)


def codebook_size_of(config: Any) -> int | None:
    """A scalar quantiser has an id for each combination of its levels."""
    levels = first_of(config, "quantization_levels")
    return first_of(config, "codebook_size") or (math.prod(levels) if levels else None)


def _folder(checkpoint: str) -> Path:
    path = Path(checkpoint).expanduser()
    return path.parent if path.is_file() else path


def _read(checkpoint: str) -> dict[str, Any]:
    name = f"hf={shown(checkpoint)}"
    if hub.is_hub_id(checkpoint):
        try:
            location = str(hub.small_file(checkpoint, "config.json", UNWATCHED))
        except hub.HubError as error:
            raise InspectorError(
                f"{name}: is no folder, its config.json is not on this machine, and {error}. Where there is a "
                f"network, run `{hub.download_command(checkpoint)}`; copy the folder here and give hf=FOLDER."
            ) from None
    elif is_url(checkpoint):
        location = f"{checkpoint.rstrip('/')}/config.json"
    elif not Path(location := str(_folder(checkpoint) / "config.json")).is_file():
        raise InspectorError(f"{name}: has no config.json. Name a hub id, or a folder that save_pretrained wrote.")
    try:
        return dict(json.loads(File(location).read(0, LARGEST_BYTES)))
    except (ValueError, TypeError) as error:
        raise InspectorError(f"{name}: its config.json cannot be read ({cause(error)}). Fetch it again.") from None
