"""Spans of sources, and stores, read from where they are."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from inspector import InspectorError, open_clip, open_dataset
from inspector.media.spans import open_span
from inspector.storage import files, locations
from inspector.storage.cache import cache_root
from tests.builders import encode, noise, random_rows, store, wav
from tests.conftest import free_ports
from tests.datasets.test_stores import CLIPS, as_parquet, as_shards, save_each


@pytest.fixture
def fetched(monkeypatch, tmp_path):
    """The size of each range that is fetched."""
    monkeypatch.setenv("INSPECTOR_CACHE", str(tmp_path / "cache"))
    sizes, fetch_range = [], files.File.fetch_range

    def counting(file, start, stop):
        first, data = fetch_range(file, start, stop)
        sizes.append(len(data))
        return first, data

    monkeypatch.setattr(files.File, "fetch_range", counting)
    return sizes


@pytest.fixture
def web():
    """Serves the working folder. `faults` are the statuses of its next answers, or None for a right one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            data, status = Path(self.path[1:]).read_bytes(), server.faults.pop(0) if server.faults else None
            span = server.takes_ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            data = data[int(span[1]) : int(span[2]) + 1] if span else data
            self.send_response(status or (206 if span else 200))
            self.send_header("Content-Length", len(data))
            self.end_headers()
            self.wfile.write(data * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.faults, server.takes_ranges = f"http://127.0.0.1:{server.server_port}", [], True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "codec", "tolerance"),
    [
        ("a.wav", "pcm_s16le", 0),
        ("a.flac", "flac", 0),
        ("a.mp3", "libmp3lame", 1e-5),
        ("a.opus", "libopus", 1e-3),
        ("a.m4a", "alac", 0),
    ],
)
def test_a_span_equals_that_part_of_the_whole(name, codec, tolerance):
    whole = open_clip(encode(name, noise(48000 * 6, 2), 48000, codec=codec)).audio
    for offset, duration in [(0, 1), (0.25, 2), (3.21, 1.5), (5, 9)]:
        expected = whole.cut(whole.sample_at(offset), whole.sample_at(offset + duration)).read()
        np.testing.assert_allclose(open_span(name, offset, duration).audio.read(), expected, atol=tolerance)


def test_a_span_of_a_video_is_on_the_pictures_clock():
    pictures = [(time / 10, np.zeros((16, 16, 3), np.uint8)) for time in range(40)]
    path = encode("a.mov", noise(48000), codec="pcm_s16le", pictures=pictures, audio_start=0.5)
    np.testing.assert_array_equal(open_span(path, 2, 1).audio.read(), open_clip(path).audio.read(32000, 48000))


def test_only_a_rows_bytes_and_its_span_come_from_s3(s3, fetched):
    samples, rows = noise(16000 * 300), random_rows(range(50, 100))
    s3.put(wav("long.wav", samples), "team/big/audio/long.wav")
    store(".", rows, [{"path": "audio/long.wav", "offset": 3 * row, "duration": 2} for row in range(50)])
    for name in ("data_val.bin", "metas_val.jsonl"):
        s3.put(name, f"team/big/{name}")
    dataset = open_dataset("s3://team/big")
    assert (len(dataset), dataset.warnings) == (50, ()) and sum(fetched) < 4e6

    fetched.clear()
    row = dataset[40]
    np.testing.assert_array_equal(row.codes.values, rows[40, :90, 1:])
    assert fetched == [6016 * 13 * 2]
    np.testing.assert_array_equal(row.open_source().audio.read(), samples[:, 120 * 16000 : 122 * 16000])
    assert sum(fetched) < 2e6 < samples.nbytes / 9
    fetched.clear()
    assert row.open_source().duration == 2 and not fetched
    for block in cache_root().glob("entries/blocks-*/[0-9]*"):
        block.write_bytes(bytes(block.stat().st_size))
    np.testing.assert_array_equal(row.open_source().audio.read(), samples[:, 120 * 16000 : 122 * 16000])


def test_other_stores_open_from_s3(s3):
    for path in (as_parquet(), as_shards(), save_each(np.save, ".npy")):
        s3.put(path, f"team/kinds/{path}", recursive=True)
        np.testing.assert_array_equal(open_dataset(f"s3://team/kinds/{path}")[5].codes.values, CLIPS[5])


def test_denied_missing_and_unreachable_each_have_their_message(s3, fetched, monkeypatch):
    s3.put(wav("a.wav", noise(16000)), "team/a.wav"), s3.put("a.wav", "team/b.wav")
    assert open_span("s3://team/a.wav").duration == 1
    monkeypatch.setattr(locations, "RETRY_PAUSES", (0,))

    def fails(location, reason, **environment):
        with monkeypatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            type(s3).clear_instance_cache()
            for opener in (open_span, open_dataset):
                with pytest.raises(InspectorError, match=f"{location}: {reason}"):
                    opener(location)
            if reason == "cannot be reached":
                assert open_span("s3://team/a.wav").duration == 1  # from the cache
        type(s3).clear_instance_cache()

    fails("s3://team/gone.wav", "no such file")
    fails("s3://team/b.wav", "access denied", AWS_SECRET_ACCESS_KEY="wrong")
    fails("s3://team/b.wav", "cannot be reached", AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_ports(1)[0]}")


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_passing_fault_is_retried_and_a_lasting_one_is_never_taken_for_silence(web, fetched, takes_ranges):
    samples = noise(16000 * 30)
    web.takes_ranges, web.faults = takes_ranges, [None, 503]
    np.testing.assert_array_equal(
        open_span(f"{web.url}/{wav('a.wav', samples)}", 20, 1).audio.read(), samples[:, 320000:336000]
    )
    web.faults = [None] * (1 + takes_ranges) + [503] * 9
    with pytest.raises(InspectorError, match=r"b\.wav: cannot be reached \(HTTP 503\)"):
        open_span(f"{web.url}/{wav('b.wav', samples)}")


def test_the_cache_of_sources_is_bounded(web, fetched, monkeypatch):
    monkeypatch.setenv("INSPECTOR_CACHE_GB", "0.002")
    for number in range(6):
        open_span(f"{web.url}/{wav(f'{number}.wav', noise(16000 * 12))}")
    assert sum(fetched) > 4e6 and 1e6 < sum(file.stat().st_size for file in cache_root().rglob("*")) < 2.1e6
