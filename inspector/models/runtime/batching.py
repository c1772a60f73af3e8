"""Run an extractor over clips, in batches of pieces that are alike."""

from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Hashable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction

import numpy as np

from inspector.errors import Cancelled, InspectorError, cause
from inspector.jobs import Job
from inspector.media.clip import Clip
from inspector.models.base import Extractor, Staged
from inspector.models.centroids import Centroids
from inspector.models.devices import is_out_of_memory
from inspector.models.runtime.read_ahead import ahead
from inspector.models.windows import Piece, usual_length
from inspector.tracks import Track, join

MOST_WAITING = 64  # full windows that are held back, to be sorted into batches
MOST_PIECES = 256  # in a batch that is sized by seconds
SHORTEST_SHARE, SHORTEST_SHARE_ON_A_CPU = 0.5, 0.9  # of a batch's longest piece; a shorter one starts a new batch

Batch = list[tuple[int, Piece]]  # each piece with the index of its clip
Tracks = dict[str, Track]


def is_accelerator(device: str) -> bool:
    return device != "cpu"


class Batcher:
    def __init__(
        self,
        model: Extractor,
        batch_size: int | None,
        free_memory: Callable[[], bool],
        centroids: Centroids | None = None,
    ) -> None:
        """`batch_size` counts pieces. Without it, a batch holds as many seconds as the model's usual windows do."""
        self.model, self._free_memory, self._centroids = model, free_memory, centroids
        self.on_accelerator = is_accelerator(model.setup.device)
        # On a CPU a batch only adds padding.
        self._size: float = batch_size or (model.batch_size if self.on_accelerator else 1)
        self.fills = self.on_accelerator or self._size > 1
        self._by_seconds = not batch_size and self._size > 1

    def keep_only(self, tracks: Collection[str]) -> None:
        needed = {"embeddings", "tokens"} if self._centroids else set()  # they decide the centroids' track
        self.model = self.model.giving({*tracks, *needed})

    def room(self, longest: Piece) -> int:
        """How many pieces a batch holds, if this is its longest."""
        if not self._by_seconds:
            return max(1, int(self._size))
        return max(1, min(MOST_PIECES, int(self._size / self._share(longest) + 1e-6)))

    def extract(self, clips: Sequence[Clip], job: Job) -> list[Tracks]:
        staged = ((batch, self._staged(batch)) for batch in self._batches(clips))
        # A GPU must not wait while the next batch is cut and padded.
        with closing(ahead(staged) if self.on_accelerator else staged) as batches:
            return self._extract(batches, clips, job)

    def _extract(self, batches: Iterator[tuple[Batch, Staged]], clips: Sequence[Clip], job: Job) -> list[Tracks]:
        name = self.model.setup.name
        results: list[list[tuple[tuple[Fraction, Fraction], Tracks]]] = [[] for _ in clips]
        done, total = 0.0, sum(clip.duration for clip in clips)
        for batch, staged in batches:
            job.step(f"Running {name}", min(done / total, 1))
            for (index, piece), given in zip(batch, self._run(batch, clips, staged), strict=True):
                tracks = {key: track for key, track in given.items() if self.model.wants(key)}
                if not all(np.isfinite(track.values).all() for track in tracks.values()):
                    raise InspectorError(
                        f"{name}: gave NaN or infinity on {clips[index].name}, from {float(piece.start):.1f} s. "
                        "Check the checkpoint, the level of the clip, and --precision."
                    )
                results[index].append((piece.keep, {key: piece.place(track) for key, track in tracks.items()}))
                done += float(piece.keep[1] - piece.keep[0])
        joined = [self._joined([tracks for _, tracks in sorted(each, key=lambda it: it[0])]) for each in results]
        return list(map(self._centroids.added_to, joined)) if self._centroids else joined

    def _share(self, piece: Piece) -> float:
        """Of a full window, with its padding."""
        if not (full := self.model.full_length):
            return 1
        length = piece.data.shape[-1]
        return min(1, (usual_length(length, full) if self.model.masks_padding else length) / full)

    def _batches(self, clips: Sequence[Clip]) -> Generator[Batch, None, None]:
        """The longest clips go first, so that the pieces that wait together are of much the same length."""
        waiting: dict[Hashable, Batch] = {}
        held, is_alone = 0.0, self._size <= 1 and not self._by_seconds
        for index in sorted(range(len(clips)), key=lambda at: -clips[at].duration):
            for piece in self.model.cut(clips[index]):
                key = self.model.batch_key(piece)
                waiting.setdefault(key, []).append((index, piece))
                held += self._share(piece)
                if (is_alone or not self.model.masks_padding) and len(waiting[key]) >= self.room(piece):
                    held -= sum(self._share(each) for _, each in waiting[key])
                    yield waiting.pop(key)
                elif held > max(MOST_WAITING, 2 * self._size):
                    key = next(iter(waiting))
                    *batches, last = self._sorted_into_batches(waiting.pop(key))
                    if batches:
                        waiting[key] = last  # it may yet fill
                    for batch in batches or [last]:
                        held -= sum(self._share(each) for _, each in batch)
                        yield batch
        for pieces in waiting.values():
            yield from self._sorted_into_batches(pieces)

    def _sorted_into_batches(self, pieces: Batch) -> list[Batch]:
        """Pieces with one key. Each batch is filled with the next longest."""
        if not self.model.masks_padding:
            return [pieces]
        batches: list[Batch] = []
        room, shortest = 0, 0.0
        least = SHORTEST_SHARE if self.on_accelerator else SHORTEST_SHARE_ON_A_CPU
        for index, piece in sorted(pieces, key=lambda pair: -pair[1].data.shape[-1]):
            if not room or self._share(piece) < shortest:
                batches.append([])
                room, shortest = self.room(piece), least * self._share(piece)
            batches[-1].append((index, piece))
            room -= 1
        return batches

    def _staged(self, batch: Batch) -> Staged:
        staged = Staged(piece for _, piece in batch)
        staged.inputs = self.model.stage(staged)
        return staged

    def _run(self, batch: Batch, clips: Sequence[Clip], staged: Staged | None = None) -> list[Tracks]:
        model = self.model
        where = f"{model.setup.name}: failed on {clips[batch[0][0]].name}"
        try:
            with model.running():
                return model.run(staged or [piece for _, piece in batch])
        except (InspectorError, Cancelled):
            raise
        except Exception as error:
            if not is_out_of_memory(error):
                raise InspectorError(f"{where} ({cause(error)}). Check its checkpoint and options.") from error
        # Retry outside the except block, where the failed attempt's tensors have been released.
        if len(batch) > 1:
            half = min(self.room(batch[0][1]), len(batch) // 2)
            self._size = min(self._size, half * self._share(batch[0][1]) if self._by_seconds else half)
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
