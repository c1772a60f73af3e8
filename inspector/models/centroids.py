"""K-means centroids turn any model's embeddings into tokens."""

from pathlib import Path

import numpy as np

from inspector.errors import InspectorError
from inspector.tracks import Tokens, Track

SPARE_NAME = "kmeans_tokens"  # used if the model has "tokens" of its own, or would try to decode these
FRAMES_AT_ONCE = 4096


class Centroids:
    def __init__(self, path: Path, model_decodes: bool) -> None:
        self._path, self._model_decodes = path, model_decodes
        try:
            self._rows = np.load(path, allow_pickle=False).astype(np.float32)  # [K, D]
        except Exception:
            raise InspectorError(f"{path}: is not a .npy array of numbers. Make it with `inspector kmeans`.") from None

    def added_to(self, tracks: dict[str, Track]) -> dict[str, Track]:
        if "embeddings" not in tracks:
            raise InspectorError(f"{self._path}: cannot be used, as the model gave no embeddings. Leave it out.")
        states, rows = tracks["embeddings"], self._rows
        width = states.values.shape[1]
        if rows.shape[1:] != (width,) or not rows.size or not np.isfinite(rows).all():
            raise InspectorError(
                f"{self._path}: is {list(rows.shape)}, not finite [K, {width}]. Fit it to this model's states."
            )
        blocks = np.split(states.values, range(FRAMES_AT_ONCE, len(states), FRAMES_AT_ONCE))
        norms = np.square(rows).sum(axis=1)
        ids = np.concatenate([(norms - 2 * block @ rows.T).argmin(axis=1) for block in blocks])
        tokens = Tokens(ids.astype(np.int32)[:, None], states.time, (len(rows),))
        if self._model_decodes or "tokens" in tracks:
            return tracks | {SPARE_NAME: tokens}
        return {"tokens": tokens} | tracks
