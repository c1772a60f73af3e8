"""Run an extractor over clips, in batches of pieces that are alike."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from inspector.errors import Cancelled, InspectorError, cause
from inspector.jobs import Job
from inspector.media.clip import Clip
from inspector.models.base import Extractor
from inspector.models.centroids import Centroids
from inspector.models.devices import is_out_of_memory
from inspector.models.runtime.read_ahead import ahead
from inspector.models.windows import Piece
from inspector.tracks import Track, join

MOST_WAITING = 64  # pieces held back for a batch of their kind to fill

Batch = list[tuple[int, Piece]]  # each piece with the index of its clip
Tracks = dict[str, Track]


class Batcher:
    def __init__(
        self, model: Extractor, batch_size: int, free_memory: Callable[[], bool], centroids: Centroids | None = None
    ) -> None:
        self.model, self._size = model, batch_size
        self._free_memory, self._centroids = free_memory, centroids

    def extract(self, clips: Sequence[Clip], job: Job) -> list[Tracks]:
        name = self.model.setup.name
        results: list[list[tuple[tuple[Fraction, Fraction], Tracks]]] = [[] for _ in clips]
        done, total = 0.0, sum(clip.duration for clip in clips)
        batches = self._batches(clips)
        if self.model.setup.device != "cpu":
            batches = ahead(batches)  # so that the GPU does not wait for resampling
        for batch in batches:
            job.step(f"Running {name}", min(done / total, 1))
            for (index, piece), tracks in zip(batch, self._run(batch, clips), strict=True):
                if not all(np.isfinite(track.values).all() for track in tracks.values()):
                    raise InspectorError(
                        f"{name}: gave NaN or infinity on {clips[index].name}, from {float(piece.start):.1f} s. "
                        "Check the checkpoint, the level of the clip, and --precision."
                    )
                results[index].append((piece.keep, {key: piece.place(track) for key, track in tracks.items()}))
                done += float(piece.keep[1] - piece.keep[0])
        joined = [self._joined([tracks for _, tracks in sorted(each, key=lambda it: it[0])]) for each in results]
        return list(map(self._centroids.added_to, joined)) if self._centroids else joined

    def _batches(self, clips: Sequence[Clip]) -> Iterator[Batch]:
        waiting: dict[Hashable, Batch] = {}
        for index, clip in enumerate(clips):
            for piece in self.model.cut(clip):
                key = self.model.batch_key(piece)
                waiting.setdefault(key, []).append((index, piece))
                if len(waiting[key]) >= self._size:
                    yield waiting.pop(key)
                elif sum(map(len, waiting.values())) > MOST_WAITING:
                    yield waiting.pop(next(iter(waiting)))
        yield from waiting.values()

    def _run(self, batch: Batch, clips: Sequence[Clip]) -> list[Tracks]:
        model = self.model
        where = f"{model.setup.name}: failed on {clips[batch[0][0]].name}"
        try:
            with model.running():
                return model.run([piece for _, piece in batch])
        except (InspectorError, Cancelled):
            raise
        except Exception as error:
            if not is_out_of_memory(error):
                raise InspectorError(f"{where} ({cause(error)}). Check its checkpoint and options.") from error
        # Retry outside the except block, where the failed attempt's tensors have been released.
        if len(batch) > 1:
            half = self._size = min(self._size, len(batch) // 2)
            return [each for at in range(0, len(batch), half) for each in self._run(batch[at : at + half], clips)]
        if self._free_memory():
            return self._run(batch, clips)
        raise InspectorError(
            f"{where}: {model.setup.device} is out of memory. Try --precision bfloat16, or --device cpu."
        )

    def _joined(self, pieces: Sequence[Tracks]) -> Tracks:
        parts: defaultdict[str, list[Track]] = defaultdict(list)
        for tracks in pieces:
            for name, track in tracks.items():
                parts[name].append(track)
        try:
            return {name: join(tracks) for name, tracks in parts.items()}
        except ValueError:
            raise InspectorError(
                f"{self.model.setup.name}: its windows do not join up: it gives fewer frames than its rate "
                "implies. Check its frame_rate and context_frames."
            ) from None
