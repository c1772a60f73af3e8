"""Writes samples/ and surface.json with the first release. It runs only in a checkout of that; see README.md."""

import io
import json
import lzma
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import wave
from contextlib import redirect_stdout, suppress
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
from gradio_client import Client
from playwright.sync_api import sync_playwright

import inspector
from inspector.cli import main
from inspector.datasets.review import Review
from inspector.storage import cache
from tests.browser.find import launch_chromium
from tests.release import app, surface
from tests.release.project import (
    AUDIT,
    EXTRACTIONS,
    MAP,
    MODIFIED_NS,
    SAMPLES,
    UNFINISHED_AUDIT,
    WRITTEN_AT,
    checksums,
    read_lines,
)
from tests.release.readings import read_dataset, read_track

RELEASE = "812f0c1"
CHECKOUT = Path(inspector.__file__).parents[1]
HAND_WRITTEN = ["plugins.py", "settings/inspector.toml"]
RATE = 24_000  # mel-codec's own, so that no resampler stands between the samples and the codes
# Dies, with no clean-up, just before the second shard's memmap would appear.
KILLED = """
import os, pathlib, signal, sys
from inspector.cli import main
replace = pathlib.Path.replace
pathlib.Path.replace = lambda a, b: os.kill(os.getpid(), signal.SIGKILL) if b.name == "000001.bin" else replace(a, b)
main(sys.argv[1:])
"""


def cli(*arguments):
    with redirect_stdout(io.StringIO()) as output:
        assert main(list(arguments)) in (0, 1), arguments
    return output.getvalue()


def write_text(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def write_lines(path, records):
    write_text(path, "".join(json.dumps(record) + "\n" for record in records))


def write_json(path, value):
    write_text(path, readable(value) + "\n")


def readable(value, indent=""):
    """JSON in which whatever fits on a line has one."""
    line, inner = json.dumps(value, ensure_ascii=False), indent + "  "
    if len(line) < 100 or not isinstance(value, dict | list):
        return line
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + readable(item, inner) for item in value) + f"\n{indent}]"
    items = (f"{inner}{json.dumps(key)}: {readable(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(items) + f"\n{indent}}}"


def write_media():
    speech = inspector.open_clip(CHECKOUT / "assets/examples/speech.flac").audio.mean().resampled(RATE).read()
    Path("media").mkdir()
    for name, (start, stop) in {"first": (0, 1.2), "second": (1.2, 3.6)}.items():
        samples = (speech[:, round(start * RATE) : round(stop * RATE)] * 32767).astype(np.int16)
        with av.open(f"media/{name}.flac", "w") as file:
            stream = file.add_stream("flac", RATE, layout="mono")
            frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
            frame.sample_rate = RATE
            file.mux([*stream.encode(frame), *stream.encode()])
    first, second = {"path": "media/first.flac"}, {"path": "media/second.flac"}
    records = [
        {"id": "007", **first, "offset": 0.0, "duration": 0.6, "text": "Grüße, 你好", "speaker": {"age": 31}},
        {"id": "b", **first, "offset": 0.6, "duration": 0.52, "text": "=1+1", "row": "front"},
        {"id": "missing", "path": "media/missing.flac"},
        {"id": "long", **second, "offset": 0.0, "duration": 1.4, "text": 'a "quoted", word'},
        {"id": "d", **second, "offset": 1.4, "duration": 0.44, "text": None},
        {"id": "e", **second, "offset": 1.84, "duration": 0.56, "text": "the end"},
    ]
    write_lines("clips.jsonl", records)


def write_tracks():
    values = np.arange(6, dtype=np.float32).reshape(3, 2) / 8
    regular = inspector.Regular(Fraction(30_000, 1001), Fraction(1, 3))
    spans = inspector.Spans(np.array([[0, 0.5], [0.5, 0.75], [1, 2]]))
    tracks = {
        "tokens": inspector.Tokens(np.array([[0, 70_000], [1, 5], [2, 6]]), regular, (3, None), ("", "é", "b")),
        "embeddings": inspector.Embeddings(values, spans),
        "mel": inspector.Spectrogram(-values, regular, (100.0, 440.5)),
        "events": inspector.Scores(values, regular, ("a dog", "rain"), 0.25),
        "scores": inspector.Scores(values, spans, ("a dog", "rain")),
    }
    made_up = inspector.Extraction("made.up", tracks, {"options": {"layer": 2}}, ("mixed to mono",))
    real = inspector.run("media/first.flac", "plugins.py:Level")
    Path("tracks").mkdir()
    for suffix in ("safetensors", "npz", "json"):
        inspector.save_tracks(f"tracks/tracks.{suffix}", [made_up, real])
    readings = {
        it.model: {
            "settings": it.settings,
            "notes": it.notes,
            "tracks": {k: read_track(v) for k, v in it.tracks.items()},
        }
        for it in (made_up, real)
    }
    write_json("expected/tracks.json", readings)


def write_bitstream():
    cli("run", "media/first.flac", "-m", "mel-codec", "-o", "tracks/mel-codec.safetensors")
    tokens = inspector.load_tracks("tracks/mel-codec.safetensors")[0].tracks["tokens"].frames(10, 20)
    for count in (12, 4):
        samples = inspector.decode(tokens.first_columns(count), "mel-codec").read()
        with wave.open(f"expected/decoded-{count}.wav", "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes((samples * 32767).astype("<i2").tobytes())
    cli("kmeans", "media", "-m", "mel-codec", "-k", "4", "-o", "centroids.npy")
    result = inspector.run("media/first.flac", "mel-codec", options={"centroids": "centroids.npy"})
    write_json("expected/centroids.json", {name: it.values[:, 0].tolist() for name, it in result.tracks.items()})


def write_extractions():
    for name, command in EXTRACTIONS.items():
        cli(*command, "-o", f"stores/{name}")
    for name in ("memmap", "mimi"):
        command = [sys.executable, "-c", KILLED, *EXTRACTIONS[name], "-o", f"unfinished/{name}"]
        assert subprocess.run(command).returncode == -signal.SIGKILL


def write_stated_store():
    """Row r holds the ids 10 r + t + k at frame t of codebook k, under every convention that a layout can state."""
    rows = np.full((2, 3, 12), 999, "<i4")
    for row, frames in enumerate([5, 7]):
        for codebook in range(3):
            ids = [997, *(10 * row + np.arange(frames) + codebook + 100 * codebook), 998]
            rows[row, codebook, codebook : codebook + len(ids)] = ids
    source = {"recording": "/old/audio/second.flac", "seconds": 0.4}
    write_lines(
        "stores/stated/records.jsonl", [{"name": "x", "from": 0.5, **source}, {"name": "y", "from": 1, **source}]
    )
    rows.tofile("stores/stated/codes.bin")
    cli("info", "stated", "--config", "settings/inspector.toml", "--save-layout", "stores/stated/codes.layout.json")


def write_faulty_store():
    """With an id out of range, an empty row, a collapsed codebook, and a record that is missing from row 10 on."""
    tokens = inspector.run("media/second.flac", "mel-codec").tracks["tokens"].values
    lengths = [30, 12, 44, 21, 37, 15, 48, 26, 10, 41, 18, 33, 50, 23, 39, 13]
    rows, records = np.full((len(lengths), 50, 12), 2048, "<u2"), []
    for row, frames in enumerate(lengths):
        start = row * 7 % (len(tokens) - frames)
        rows[row, :frames] = tokens[start : start + frames]
        rows[row, :frames, 11] = 5
        source = {"path": "../../media/second.flac", "offset": start / 25, "duration": frames / 25}
        records.append({"id": f"clip-{row}", "dataset": "speech", **source})
    rows[2, 7, 3], rows[5] = 9999, 2048
    del records[10]
    write_lines("stores/faults/metas.jsonl", records)
    rows.tofile("stores/faults/data.bin")
    layout = "--max-frames 50 --columns 12 --semantic-columns 0 --pad 2048 --frame-rate 25 --codebook-size 2048"
    saving = "--meta stores/faults/metas.jsonl --codec mel-codec --save-layout stores/faults/layout.json"
    cli("info", "stores/faults/data.bin", *layout.split(), *saving.split())
    for path in Path("stores/faults").iterdir():
        os.utime(path, ns=(MODIFIED_NS, MODIFIED_NS))


def write_verdicts():
    """Row 1 is judged while it has other codes, and row 5 while it is another clip, which leaves an orphan."""
    store, metadata = Path("stores/memmap/data.bin"), Path("stores/memmap/metas.jsonl")
    originals = {path: path.read_bytes() for path in (store, metadata)}
    rows, records = np.fromfile(store, "<u2").reshape(6, 24, 13), read_lines(metadata)
    rows[[1, 5], 0, 1] ^= 1
    records[5]["id"] = "dropped"
    rows.tofile(store)
    write_lines(metadata, records)
    review = Review(inspector.open_dataset("stores/memmap"))
    review.judge(0, "good", "root")
    review.judge(0, "bad", "second", ["noise", "cut"], "=1+1, and Grüße")
    review.judge(1, "unsure", "root", ["faint"])
    review.judge(2, "bad", "root")
    review.judge(2, "good", "root", note="fine after all")
    review.judge(3, "bad", "root")
    review.judge(3, None, "root")
    review.judge(5, "bad", "root", note="of a clip that is gone")
    for path, content in originals.items():
        path.write_bytes(content)


def write_audits():
    texts, digest = {}, cache.digest

    def recording(*parts):
        texts[digest(*parts)] = json.dumps(parts, sort_keys=True, default=str)
        return digest(*parts)

    with patch.object(cache, "digest", recording):
        write_text("exports/audit.json", cli(*AUDIT))
        with patch("inspector.audit.run.save", side_effect=InterruptedError), suppress(InterruptedError):
            cli(*UNFINISHED_AUDIT)
    # Only the digests that the saved audits hold are kept, and those that they are made from.
    used = " ".join(map(str, Path("data/audits").rglob("*"))) + Path("exports/audit.json").read_text()
    for name in reversed(texts):
        if name in used:
            used += texts[name]
    write_json("digests.json", {name: text for name, text in texts.items() if name in used})
    (counts,) = Path("data/audits").rglob("scan.npz")  # 200 KB, nearly all zeros
    Path(f"{counts}.xz").write_bytes(lzma.compress(counts.read_bytes()))
    counts.unlink()


def write_exports():
    with app.serving(Path.cwd()) as url, sync_playwright() as playwright:
        app.save_exports(app.logged_in_page(launch_chromium(playwright), url), Path("exports"))


def describe_surface():
    outputs = {}
    with patch.dict(os.environ, INSPECTOR_DATA=tempfile.mkdtemp()):
        for command in surface.JSON_COMMANDS:
            outputs[command] = surface.json_keys([json.loads(line) for line in cli(*command.split()).splitlines()])
    server = inspector.serve()
    try:
        return {
            "python": surface.python_names(),
            "returned_objects": surface.returned_objects(server),
            "commands": surface.commands(),
            "json": outputs,
            "models": surface.models(),
            "limits": surface.limits(),
            "environment": [
                *("INSPECTOR_CACHE", "INSPECTOR_CACHE_GB", "INSPECTOR_DATA", "INSPECTOR_PASSWORD"),
                *("INSPECTOR_NO_AUTH", "SPACE_ID", "RANK", "WORLD_SIZE"),
            ],
            "plugins": {
                "entry_points": "inspector.models",
                "methods": ["encode", "decode"],
                "arguments": ["checkpoint", "device"],
                "attributes": re.findall(r"^    (\w+) = ", Path("plugins.py").read_text().split("class ")[-1], re.M),
            },
            "endpoints": surface.endpoints(Client(server.url, analytics_enabled=False, verbose=False)),
            "links": ["tab", "dataset", "row", "filter", "codec", "clip", "t"],
        }
    finally:
        server.close()


def write_all():
    git = ["git", "-C", str(CHECKOUT)]
    assert subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).startswith(RELEASE), "Check out the release."
    subprocess.run([*git, "diff", "--quiet", "HEAD"], check=True)
    Path(WRITTEN_AT).mkdir()
    os.chdir(WRITTEN_AT)
    os.environ.update(INSPECTOR_DATA=f"{WRITTEN_AT}/data", INSPECTOR_CACHE=tempfile.mkdtemp(), PYTHONPATH=str(CHECKOUT))
    for name in HAND_WRITTEN:
        write_text(name, (SAMPLES / name).read_text(encoding="utf-8"))
    Path("expected").mkdir()

    write_media()
    write_tracks()
    write_bitstream()
    write_extractions()
    with patch.dict(os.environ):  # reading the settings puts their limits there
        write_stated_store()
    write_faulty_store()
    write_verdicts()
    cli(*MAP, "-o", "map.parquet")
    write_audits()
    write_exports()
    layouts = sorted(path.as_posix() for path in Path("stores").glob("*/*layout.json") if path.parent.name != "faults")
    write_lines("expected/stores.jsonl", ({"layout": layout, **read_dataset(layout)} for layout in layouts))

    shutil.rmtree(SAMPLES)
    shutil.copytree(WRITTEN_AT, SAMPLES, ignore=shutil.ignore_patterns("__pycache__"))
    write_json(SAMPLES.with_name("checksums.json"), dict(sorted(checksums(SAMPLES).items())))
    write_json(SAMPLES.with_name("surface.json"), describe_surface())


if __name__ == "__main__":
    write_all()
