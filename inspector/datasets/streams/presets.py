"""A project's conventions, as a layout file that names no store."""

from functools import cache
from pathlib import Path

import numpy as np

from inspector.datasets.layout.file import SHIPPED_PRESETS as SHIPPED
from inspector.datasets.layout.file import read_preset_file
from inspector.errors import InspectorError
from inspector.settings import ASSETS, LayoutOptions, NamedDataset
from inspector.text import listed

EXAMPLE_FILES = {f"demo-{file.stem}": file for file in sorted(ASSETS.glob("generations/*.txt"))}
FITTING_SHARE = 0.5  # of a flat row's ids must be a preset's audio, for it to be suggested
FEWEST_IDS = 7
MOST_IDS = 100_000  # of a flat row are looked at


def load_preset(text: str) -> LayoutOptions:
    """A shipped preset by its name, or a team's own by its path."""
    if text in SHIPPED:
        return _shipped(text)
    if not Path(text).expanduser().is_file():
        raise InspectorError(f"--preset {text}: is no preset and no file. Choose from {listed(SHIPPED, 20)}.")
    own = read_preset_file(str(Path(text).expanduser()), may_name_checkpoint=False)
    return _shipped(own.preset).overridden_by(own) if own.preset else own


def with_preset(stated: NamedDataset) -> NamedDataset:
    """The preset fills in whatever is not stated."""
    if stated.preset is None:
        return stated
    return stated.overridden_by(load_preset(stated.preset)).overridden_by(stated)


def suggest_preset(ids: np.ndarray) -> str | None:
    """The shipped preset that one row fits best. Small plain ids fit too many layouts, so they suggest none."""
    ids = np.squeeze(ids)
    if ids.dtype.kind not in "iu" or ids.size < FEWEST_IDS:
        return None
    ids = (ids[:MOST_IDS] if ids.ndim == 1 else ids).astype(np.int64)
    fits = {name: _fit(ids, _shipped(name)) for name in SHIPPED}
    best = max(fits, key=lambda name: fits[name])
    return best if fits[best] > 0 else None


def preset_with_tokens(text: str) -> str | None:
    """The shipped preset whose numbered token strings the text has."""
    for name in SHIPPED:
        if any(form.partition("N")[0] in text for form in _shipped(name).token_names or () if "_N" in form):
            return name
    return None


@cache
def _shipped(name: str) -> LayoutOptions:
    return read_preset_file(str(SHIPPED[name]), may_name_checkpoint=True)


def _fit(ids: np.ndarray, preset: LayoutOptions) -> float:
    """Above 0 if the row fits; the higher, the more of it the preset explains."""
    if preset.offsets:
        return _fit_flat(ids, preset) if ids.ndim == 1 else 0
    if ids.ndim != 2 or preset.columns not in ids.shape:
        return 0
    steps = ids if ids.shape[1] == preset.columns else ids.T
    if preset.delays:
        return float(has_staircase(steps, preset.delays, preset.pad if preset.start_id is None else preset.start_id))
    codes = steps[:, :-1] if preset.semantic_last else steps[:, 1:]
    text = steps[:, -1] if preset.semantic_last else steps[:, 0]
    return float(codes.max() < (preset.codebook_size or 0) <= text.max())


def _fit_flat(ids: np.ndarray, preset: LayoutOptions) -> float:
    lows, size = np.unique(preset.offsets or ()), preset.codebook_size or 0
    ids = ids if preset.pad is None else ids[ids != preset.pad]
    audio = ids[(ids >= lows[0]) & (ids < lows[-1] + size)]
    has_marker = preset.start_id in ids
    if len(audio) < FEWEST_IDS or len(audio) < (0.1 if has_marker else FITTING_SHARE) * len(ids):
        return 0
    if len(lows) == 1:
        return len(audio) / len(ids) + has_marker
    in_order = np.mean(np.diff(np.searchsorted(lows, audio, "right")) % len(lows) == 1)
    return 3.0 if in_order > 0.8 else 0  # slots that come in turn are the surest sign


def has_staircase(steps: np.ndarray, delays: tuple[int, ...], filler: int | None) -> bool:
    """Whether each delayed column of [T, K] begins with so many of the filler, and then goes on to codes."""
    lead = np.argmin(steps == filler, axis=0)[-len(delays) :]
    return bool((lead - lead.min() == np.array(delays) - min(delays)).all())
