"""The precision that a track is decoded in. Each loaded decoder is tried against float32 on its first audible track."""

import logging
import math

import numpy as np

from inspector.errors import InspectorError
from inspector.models.base import Decoder
from inspector.models.devices import Arithmetic
from inspector.models.precision import error_db
from inspector.tracks import Tokens, Track

log = logging.getLogger(__name__)

TRIAL_SECONDS = 2
INAUDIBLE_DB = -60  # an error this far under the signal needs no asking
NONSENSE_DB = -10
SILENT_RMS = 1e-3  # a trial that is quieter shows nothing


def is_on_cuda(decoder: Decoder) -> bool:
    return decoder.setup.device.startswith("cuda")


def arithmetic_for(decoder: Decoder, track: Track) -> Arithmetic:
    """The precision that was asked for, unless it gives nonsense. With float32 on CUDA, TF32 if it cannot be heard."""
    setup = decoder.setup
    if setup.dtype == "float32":
        # Not float16: for DAC it is a seventh faster than TF32, but its error is within 3 dB of the limit.
        error = _trial(decoder, track, "tf32-convolutions") if is_on_cuda(decoder) else None
        return "tf32-convolutions" if error is not None and error <= INAUDIBLE_DB else "float32"
    error = _trial(decoder, track, setup.dtype)
    if error is not None and error > NONSENSE_DB:
        raise InspectorError(
            f"{setup.name}: decodes to nonsense in {setup.dtype} on {setup.device} (an error of {error:.0f} dB "
            "against float32). Use --precision float32, or another device."
        )
    return setup.dtype


def _trial(decoder: Decoder, track: Track, arithmetic: Arithmetic) -> float | None:
    """The error in dB, in the middle of the track. None if that is silent."""
    key = ("decoding", arithmetic)
    if key in decoder.trials:
        return decoder.trials[key]
    frames = math.ceil(TRIAL_SECONDS * decoder.output(track).frame_rate)
    first = max(0, (len(track) - frames) // 2)
    values = track.values[first : first + frames].astype(np.int64 if isinstance(track, Tokens) else np.float32)

    def decoded(arithmetic: Arithmetic) -> np.ndarray:
        with decoder.running(arithmetic):
            return decoder.decode(decoder.prepare(values))

    exact = decoded("float32")
    if not np.square(exact).mean() >= SILENT_RMS**2:
        return None
    error = error_db(exact, decoded(arithmetic))
    is_asked = arithmetic == decoder.setup.dtype
    if is_asked and error > NONSENSE_DB and error_db(exact, decoded("float32")) > NONSENSE_DB:
        return None  # a decoder that adds noise does not agree with itself, whatever the precision
    if is_asked and INAUDIBLE_DB < error <= NONSENSE_DB:
        log.warning(f"{decoder.setup.name}: in {arithmetic}, its audio has an error of {error:.0f} dB against float32.")
    decoder.trials[key] = error
    return error
