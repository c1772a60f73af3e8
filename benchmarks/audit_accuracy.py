"""How well the audit finds planted faults in stores of real recordings, and whether it leaves clean ones alone.

MEDIA is a folder with `speech/`, `digits/`, `music/`, `sounds/` and `video/`. Each has a `manifest.jsonl`
whose records have an `id` and a `path`.
"""

import argparse
import copy
import hashlib
import io
import json
import math
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from benchmarks.audit_faults import Record, padded, plant_scan_faults, rows_of, shift_error, shifted, write
from inspector.audit.pairing.audio_match import MatchBaseline, SourceMatcher
from inspector.audit.results import AuditResult
from inspector.audit.run import AuditPlan, audit
from inspector.datasets.dataset import Dataset
from inspector.datasets.stores.locate import locate
from inspector.jobs import UNWATCHED, Job
from inspector.media.audio import Audio, AudioBuffer
from inspector.media.spans import open_span
from inspector.models.base import Decoder
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec, resolve_model
from inspector.settings import Settings
from inspector.storage import cache

KINDS = ("speech", "digits", "music", "sounds", "video")
CUT_SECONDS = {"music": (2, 8), "sounds": (2, 8), "video": (1, 4)}  # these become several rows each
MAX_SECONDS = 15.36  # the longest speech is cut off
SCAN_TRIALS, LENGTH_TRIALS, LISTENING_TRIALS, SWAPS = 10, 40, 4, 100
LISTENED, NULL_SOURCES, SWAPPED = 12, 0.1, 0.4
MOST_ROWS_OUT, LEAST_CAUGHT = 2, 0.98

Stage = Callable[[np.ndarray], np.ndarray]


class CachingRunner(Runner):
    """Keeps decoded audio in the cache. The same rows are heard in many audits, and a neural codec is slow on a CPU."""

    def decoder(self, spec: ModelSpec, job: Job = UNWATCHED) -> Callable[[], Decoder]:
        decoder, identity = copy.copy(super().decoder(spec, job)()), self.identity(spec, job)
        for stage in ("prepare", "decode"):
            setattr(decoder, stage, cached(getattr(decoder, stage), identity + stage))
        return lambda: decoder


def cached(stage: Stage, name: str) -> Stage:
    def run(values: np.ndarray) -> np.ndarray:
        key = cache.digest(name, values.shape, hashlib.sha256(values.tobytes()).hexdigest())
        folder = cache.entry("benchmark", key, lambda folder: np.save(folder / "values.npy", stage(values)))
        return np.load(folder / "values.npy")

    return run


RUNNER = CachingRunner()


@dataclass
class Store:
    rows: np.ndarray
    records: list[dict]
    codec: ModelSpec
    frame_rate: float
    folder: Path
    rng: np.random.Generator

    def opened(self, rows: np.ndarray, records: Sequence[Record]) -> Dataset:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        write(folder, rows, records, codec=self.codec.name, frame_rate=self.frame_rate)
        return Dataset(locate(str(folder), Settings()))

    def audit(self, rows: np.ndarray, records: Sequence[Record], listen: int | None = 0) -> AuditResult:
        return audit(self.opened(rows, records), AuditPlan(listen=listen, codec=self.codec), RUNNER, UNWATCHED)

    def without(self, *fields: str) -> list[dict]:
        return [{key: value for key, value in record.items() if key not in fields} for record in self.records]


def encoded(media: Path, codec: ModelSpec, longest: float, scratch: Path) -> Store:
    rng, clips, records = np.random.default_rng(0), [], []
    for line in (media / "manifest.jsonl").read_text().splitlines():
        entry = json.loads(line)
        path = str((media / entry["path"]).absolute())
        seconds, offset = open_span(path).duration, 0.0
        if seconds > longest:
            continue
        while seconds - offset > 0.1:
            is_cut = media.name in CUT_SECONDS
            clip = open_span(path, offset, round(rng.uniform(*CUT_SECONDS[media.name]), 3) if is_cut else seconds)
            clips.append(RUNNER.extract(codec, clip).tracks["tokens"])
            record = {"id": f"{entry['id']}@{offset:g}", "s3_filepath": path, "duration": round(clip.duration, 3)}
            records.append(record | ({"offset": round(offset, 3)} if is_cut else {}))
            offset += clip.duration
    rate = float(clips[0].time.rate)
    return Store(padded([clip.values for clip in clips], round(MAX_SECONDS * rate)), records, codec, rate, scratch, rng)


def clean(store: Store) -> tuple[str, bool]:
    """As it is; with only ids and sources, so that cut rows are searched for; and with half of the codebooks."""
    bare = store.without("duration", "offset")
    half = store.rows[:, :, : 1 + (store.rows.shape[2] - 1) // 2]
    forms = [(store.rows, store.records), (store.rows, bare), (half, store.records)]
    results = [store.audit(rows, records, None) for rows, records in forms]
    errors = [sum(each.count for each in it.findings if each.severity == "error") for it in results]
    unsure = sum(it.count for it in results[0].findings if (it.kind, it.severity) == ("mismatch", "warning"))
    return " / ".join(map(str, errors)) + (f", {unsure} warned" if unsure else ""), not any(errors)


def scan_faults(store: Store) -> tuple[str, bool]:
    natural, exact, planted = rows_of(store.audit(store.rows, store.records), "stuck"), 0, 0
    for _ in range(SCAN_TRIALS):
        rows, records = store.rows.copy(), list(store.records)
        truth = plant_scan_faults(rows, records, store.rng, store.frame_rate)
        result = store.audit(rows, records)
        silent = natural | {row for row in truth["duplicate"] for each in natural if (rows[row] == rows[each]).all()}
        for kind, wanted in truth.items():
            exact += rows_of(result, kind) - (silent - wanted if kind == "stuck" else set()) == wanted
        planted += len(truth)
    return f"{exact} of {planted}", exact == planted


def shifts(store: Store, by_ear: bool) -> tuple[str, bool]:
    """In turn: a missing record, an extra one, two shifts that add up, and one that cancels."""
    errors, count, rng = [], len(store.rows), store.rng
    for trial in range(LISTENING_TRIALS if by_ear else LENGTH_TRIALS):
        records = store.without("duration") if by_ear else store.records
        if by_ear:
            records = [each | {"s3_filepath": None} if rng.random() < NULL_SOURCES else each for each in records]
        first, second = rng.integers(3, count * 0.35), rng.integers(count * 0.55, count * 0.8)
        changes = [{first: -1}, {second: 1}, {first: -1, second: -2}, {first: 1, second: -1}][trial % 4]
        records, truth = shifted(records, changes, records[rng.integers(count)])
        errors.append(shift_error(store.audit(store.rows, records, LISTENED * by_ear), truth))
    near = sum(error <= MOST_ROWS_OUT for error in errors)
    return f"{near} of {len(errors)} (worst {max(errors):g})", near == len(errors)


def swaps(store: Store) -> tuple[str, bool]:
    caught = warned = planted = false_alarms = 0
    while planted < SWAPS:
        pairs = store.rng.permutation(len(store.rows))[: int(SWAPPED * len(store.rows)) // 2 * 2].reshape(-1, 2)
        rows, wanted = store.rows.copy(), set(pairs.ravel().tolist())
        rows[pairs] = rows[pairs[:, ::-1]]
        result = store.audit(rows, store.without("duration"), None)
        errors = result.model_copy(update={"findings": [it for it in result.findings if it.severity == "error"]})
        found = rows_of(errors, "mismatch") | rows_of(errors, "shift")  # by chance, whole blocks change places
        warned += len((rows_of(result, "mismatch") - found) & wanted)
        caught, planted, false_alarms = (
            caught + len(found & wanted),
            planted + len(wanted),
            false_alarms + len(found - wanted),
        )
    return f"{caught} of {planted}, {warned} more warned, {false_alarms} false", caught >= LEAST_CAUGHT * planted


def through_opus(store: Store) -> tuple[str, bool]:
    """Another kind of codec: each row is heard as its source after Opus at 6 kbit/s, then with the records shuffled."""
    dataset = store.opened(store.rows, store.records)
    rows, audio = np.arange(len(dataset)), [opus(row.open_source().audio) for row in dataset]
    others = (rows + store.rng.integers(1, len(rows), len(rows))) % len(rows)
    matcher = SourceMatcher(dataset, audio.__getitem__, UNWATCHED)
    own, swapped = ([matcher.compare(*pair) for pair in enumerate(each.tolist())] for each in (rows, others))
    baseline = MatchBaseline.of([match for match in own if match.fits])
    false, caught = (
        sum(matcher.judge(row, match, baseline).is_doubted for row, match in enumerate(each)) for each in (own, swapped)
    )
    return f"{caught} of {len(rows)}, {false} false", True


def opus(audio: Audio) -> Audio:
    file, result = io.BytesIO(), AudioBuffer(48_000, 1)
    with av.open(file, "w", format="ogg") as container:
        stream = container.add_stream("libopus", rate=48_000, layout="mono", bit_rate=6000)
        frame = av.AudioFrame.from_ndarray(audio.mean().resampled(48_000).read(), "flt", "mono")
        frame.sample_rate = 48_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(file.getvalue())) as container:
        result.write(0, np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)]))
    return result


def main(media: str, kinds: Sequence[str], codec: ModelSpec, longest: float) -> bool:
    met = True
    print("| Store | Rows | Errors when clean | Scan faults | Shifts by length | Shifts by ear | Swaps | With Opus |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPECTOR_DATA"] = scratch
        for kind in kinds:
            store = encoded(Path(media, kind), codec, longest, Path(scratch))
            figures = [clean(store), scan_faults(store), shifts(store, False), shifts(store, True), swaps(store)]
            figures.append(through_opus(store))
            cells = [text if is_met else f"{text}, MISSED" for text, is_met in figures]
            print(f"| {kind} | {len(store.rows)} | {' | '.join(cells)} |", flush=True)
            met &= all(is_met for _, is_met in figures)
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("media", metavar="MEDIA")
    parser.add_argument("kinds", nargs="*", default=KINDS, help="which of its folders")
    parser.add_argument("--codec", default="mel-codec", help="one with 2,048 entries in each codebook, such as mimi")
    parser.add_argument("--longest", type=float, default=math.inf, help="leave out recordings of more seconds")
    given = parser.parse_args()
    sys.exit(not main(given.media, given.kinds, resolve_model(given.codec, Settings()), given.longest))
