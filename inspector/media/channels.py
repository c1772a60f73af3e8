"""Ways to look at, and listen to, several channels."""

from typing import Literal

import numpy as np

from inspector.errors import InspectorError
from inspector.media.audio import Audio

ChannelView = Literal["mid", "left", "right", "side"]

HALF_POWER = np.sqrt(0.5)
# ITU-R BS.775, from L R C LFE Ls Rs
SURROUND_TO_STEREO = np.array([[1, 0, HALF_POWER, 0, HALF_POWER, 0], [0, 1, HALF_POWER, 0, 0, HALF_POWER]])
STEREO_VIEWS = {"mid": (0.5, 0.5), "left": (1, 0), "right": (0, 1), "side": (0.5, -0.5)}


def for_speakers(audio: Audio) -> Audio:
    """Mono and stereo as they are, 5.1 as stereo, and any other layout as its mean."""
    if audio.channels == 6:
        return audio.mixed(SURROUND_TO_STEREO / SURROUND_TO_STEREO[0].sum())
    return audio if audio.channels <= 2 else audio.mean()


def channel_view(audio: Audio, view: str) -> Audio:
    """The mid, left, right or side of what the speakers play. Mono plays from both, so its side is silent."""
    if view not in STEREO_VIEWS:
        raise InspectorError(f"{view}: no such channel. Choose from {', '.join(STEREO_VIEWS)}.")
    heard = for_speakers(audio)
    weights = STEREO_VIEWS[view] if heard.channels == 2 else [sum(STEREO_VIEWS[view])]
    return heard.mixed(np.array([weights]))
