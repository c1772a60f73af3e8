"""Remote data on any file system, from hosts that behave badly, and while it is replaced."""

import contextlib
import os
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import fsspec
import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from inspector import InspectorError, open_clip, open_dataset
from inspector.media.spans import open_span
from inspector.storage import files, locations, waiting
from inspector.storage.files import File
from inspector.storage.locations import resolve
from tests.builders import noise, random_rows, store, wav

SHAPE = {"max_frames": 6016, "columns": 13, "dtype": "uint16", "pad": 2048}


@pytest.fixture(autouse=True)
def _own_cache_and_no_waiting(monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECTOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(waiting, "PAUSES", ())
    monkeypatch.setattr(locations, "RETRY_PAUSES", ())


class Handler(BaseHTTPRequestHandler):
    """Serves the working folder. It does for S3 too, where a bucket is a folder."""

    def do_GET(self):
        host = self.server
        host.asked.append((self.command, self.path))
        path = Path(unquote(self.path[1:].partition("?")[0]))
        if self.path == "/moved":
            return self.answer(302, b"", {"Location": host.moved_to})
        if not host.allows(self.headers):
            return self.answer(403, b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>", {})
        if not path.is_file():
            return self.answer(404, b"", {})
        data, headers = path.read_bytes(), {"ETag": f'"{path.stat().st_mtime_ns}"'}
        if span := host.takes_ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            headers["Content-Range"] = f"bytes {span[1]}-{span[2]}/{len(data)}"
            data = data[int(span[1]) : int(span[2]) + 1]
        return self.answer(206 if span else 200, data, headers)

    do_HEAD = do_GET

    def answer(self, status, data, headers):
        is_cut = self.server.cuts and self.command == "GET"  # with no length, so the end looks like the file's
        self.send_response(status)
        for name, value in (headers | ({} if is_cut else {"Content-Length": len(data)})).items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(b"" if self.command == "HEAD" else data[: len(data) // (1 + is_cut)])

    def log_message(self, *_):
        pass


@pytest.fixture
def host():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
        server.takes_ranges, server.cuts, server.allows = True, False, lambda headers: True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def bucket(host, monkeypatch):
    """The host as S3, with one clip."""
    s3 = fsspec.get_filesystem_class("s3")
    monkeypatch.setenv("AWS_ENDPOINT_URL", host.url)
    monkeypatch.setattr(locations, "_public_buckets", set())
    Path("bucket").mkdir()
    s3.clear_instance_cache()
    yield "s3://" + wav("bucket/a.wav", noise(16000))
    s3.clear_instance_cache()


@pytest.fixture
def cloud():
    class Cloud(MemoryFileSystem):
        protocol = "cloud"

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("cloud://"))

    Cloud.store, Cloud.pseudo_dirs = {}, [""]
    fsspec.register_implementation("cloud", Cloud, clobber=True)
    return Cloud()


def test_a_dataset_and_its_clips_are_found_on_any_file_system(cloud):
    rows, samples = random_rows(range(50, 55)), noise(48000)
    store("set", rows, [{"path": "a.wav", "offset": 2, "duration": 1}] * 5)
    Path("set/clips").mkdir()
    wav("set/clips/a.wav", samples)
    cloud.put("set", "cloud://team/set", recursive=True)
    row = open_dataset("cloud://team/set")[3]
    np.testing.assert_array_equal(row.codes.values, rows[3, :53, 1:])
    np.testing.assert_array_equal(row.open_source().audio.read(), samples[:, 32000:])
    assert open_clip("cloud://team/set/clips/a.wav").duration == 3


def test_a_missing_package_and_an_unknown_scheme_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)  # so that the real client is never loaded
    with pytest.raises(InspectorError, match=r"gs://team/a\.wav: .*pip install gcsfs"):
        open_clip("gs://team/a.wav")
    with pytest.raises(InspectorError, match="nosuch:// is not supported"):
        open_clip("nosuch://team/a.wav")


def test_a_file_url_keeps_its_host():
    assert resolve("file://server/share/a%20b.wav", "m.csv") == "//server/share/a b.wav".replace("/", os.sep)
    assert resolve("file://localhost/a.wav", "m.csv") == str(Path("/a.wav"))
    path = Path(store("a set", random_rows([5, 6]))).absolute()
    assert len(open_dataset(path.as_uri())) == len(open_dataset(path.parent.as_uri())) == 2


def test_a_signed_url_is_sent_as_it_was_given(host):
    wav("it's é.wav", noise(16000))
    host.moved_to = signed = "/it%27s%20%c3%a9.wav?credential=a%2Fb%2F&name=%27x%27&sig=%7E+%3D/"
    for opener in (open_span, open_clip):
        assert opener(host.url + signed).duration == opener(f"{host.url}/moved").duration == 1
    assert {path for _, path in host.asked} == {signed, "/moved"}
    assert open_clip(f"{host.url}/it's é.wav").duration == 1


@pytest.mark.parametrize("has_keys", [False, True])
def test_a_public_bucket_needs_no_credentials(host, bucket, monkeypatch, has_keys):
    host.allows = lambda headers: "Authorization" not in headers
    if not has_keys:
        for name in [name for name in os.environ if re.match("AWS_(ACCESS|SECRET|CONTAINER|WEB|PROFILE)", name)]:
            monkeypatch.delenv(name)
        for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
            monkeypatch.setenv(name, os.devnull)
    assert open_span(bucket).duration == open_clip(bucket).duration == 1


def test_the_requester_pays_only_when_asked_to(host, bucket, monkeypatch):
    host.allows = lambda headers: headers.get("x-amz-request-payer") == "requester"
    with pytest.raises(InspectorError, match="access denied") as raised:
        open_span(bucket)
    settings = {}
    fsspec.config.set_conf_env(settings, dict(re.findall(r"(FSSPEC\w+)=(\w+)", str(raised.value))))
    monkeypatch.setitem(fsspec.config.conf, "s3", settings["s3"])
    assert open_span(bucket).duration == open_clip(bucket).duration == 1


def test_a_host_that_ignores_ranges_gives_one_copy_or_is_refused(host, monkeypatch):
    host.takes_ranges, rows = False, random_rows(range(50, 60))
    url = f"{host.url}/{store('set', rows)}"
    with monkeypatch.context() as patch, pytest.raises(InspectorError, match="ignores Range requests, so all 2 MB"):
        patch.setattr(files, "LARGEST_COPY_BYTES", 1 << 20)
        open_dataset(url)
    open_dataset(url)[0]
    host.asked.clear()
    for at, row in enumerate(open_dataset(url)):
        np.testing.assert_array_equal(row.codes.values, rows[at, : 50 + at, 1:])
    assert {method for method, path in host.asked if url.endswith(path)} == {"HEAD"}


@pytest.mark.parametrize("scheme", ["http", "s3", "cloud"])
@pytest.mark.parametrize("rows", [10, 5])
def test_a_store_that_is_replaced_while_open_is_noticed(request, host, cloud, scheme, rows):
    client = request.getfixturevalue("s3") if scheme == "s3" else cloud
    url = f"{host.url}/set/data_val.bin" if scheme == "http" else f"{scheme}://team/replaced-{rows}/data_val.bin"

    def publish(values):
        client.put(store("set", values), "cloud://unused" if scheme == "http" else url)

    publish(random_rows([50] * 10))
    dataset = open_dataset(url, **SHAPE)
    assert dataset[8].frames == 50 and not dataset.is_stale
    publish(random_rows([70] * rows, seed=1))
    with pytest.raises(InspectorError, match="has changed on the server"):
        dataset[9]
    assert dataset.is_stale and open_dataset(url, **SHAPE)[4].frames == 70


@pytest.mark.parametrize("opener", [open_clip, open_span, lambda url: File(url).read(0, 100)])
def test_a_download_that_was_cut_short_is_not_kept(host, opener):
    url, host.cuts = f"{host.url}/{wav('a.wav', noise(16000))}", True
    with pytest.raises(InspectorError, match="cut short"):
        opener(url)
    host.cuts = False
    assert open_clip(url).duration == open_span(url).duration == 1
