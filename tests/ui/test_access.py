"""Who may do what, through the app's own routes."""

import json
import re
import socket
import time
from pathlib import Path

import gradio as gr
import httpx
import numpy as np
import pytest
from fastapi.openapi.utils import get_openapi

from inspector import InspectorError
from inspector.jobs import UNWATCHED
from inspector.settings import LayoutOptions, Settings
from inspector.storage.cache import cache_root
from inspector.ui import sessions
from inspector.ui.app import access, routes
from inspector.ui.workspace import Workspace
from tests.builders import SPEECH, random_rows, store, tone, wav
from tests.conftest import free_ports
from tests.ui.visitor import Visitor

ELSEWHERE = "http://127.0.0.1:9/a.wav"


@pytest.fixture
def secret(tmp_path_factory):
    return wav(tmp_path_factory.mktemp("private") / "secret.wav", tone(440))


def test_only_what_lies_under_the_operators_folders_opens(serve, secret):
    wav("here.wav", tone(440)), wav("named/a.wav", tone(440)), wav(".hidden/a.wav", tone(440))
    Path("named/link.wav").symlink_to(secret)
    local, shared = (Visitor(serve(media=["named"], shared=shared)) for shared in (False, True))
    assert [local.open("here.wav"), shared.open("named/a.wav")] == ["here.wav", "a.wav"]
    assert "outside the folders" in shared.open("here.wav")
    for path in (
        secret,
        "named/link.wav",
        f"named/../../{Path(secret).parent.name}/secret.wav",
        ".hidden/a.wav",
        "/no/such",
    ):
        assert "outside the folders" in local.open(path)
    assert "a URL cannot be opened" in local.open(ELSEWHERE)


def test_a_visitor_cannot_name_other_metadata_or_stores(secret):
    theirs = store(Path(secret).parent, random_rows([5]), [{"id": "private"}])
    store("mine", random_rows([5]))
    Path("linked").mkdir()
    Path("linked/data.bin").symlink_to(theirs)
    workspace = Workspace(Settings())
    assert len(workspace.open_dataset("mine", LayoutOptions(), UNWATCHED)) == 1
    for choice, meta in [
        (theirs, None),
        ("linked", None),
        ("mine", ELSEWHERE),
        ("demo", f"{Path(secret).parent}/metas_val.jsonl"),
    ]:
        with pytest.raises(InspectorError, match=r"outside the folders|a URL cannot"):
            workspace.open_dataset(choice, LayoutOptions(meta=meta), UNWATCHED)


def test_an_upload_is_its_visitors_alone_and_goes_with_the_session(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECTOR_CACHE", str(tmp_path / "cache"))  # inside the operator's folder
    url = serve()
    owner, other = Visitor(url), Visitor(url)
    label = owner.upload("../mine.flac", SPEECH.read_bytes()).json()["label"]
    (stored,) = cache_root().glob("visit-*/*")
    assert owner.open(label) == "../mine.flac"
    assert "no such file" in other.open(label)
    assert "outside the folders" in other.open(stored)
    monkeypatch.setattr(sessions, "MOST_SESSIONS", 1)
    other.open(label)
    assert not stored.exists()


def test_an_upload_over_the_limit_is_refused_and_not_kept(serve, monkeypatch):
    monkeypatch.setenv("INSPECTOR_MAX_UPLOAD_MB", "1")
    visitor = Visitor(serve())
    for content in (bytes(1_100_000), iter([bytes(110_000)] * 10)):  # the second gives no length
        assert "big.wav: is over the limit of 1 MB" in visitor.upload("big.wav", content).json()["detail"]
    assert visitor.http.post("gradio_api/upload", files={"files": bytes(1_100_000)}).status_code == 413
    assert not list(cache_root().glob("visit-*/*"))


def test_an_upload_that_is_cut_short_leaves_no_file_and_no_traceback(serve, monkeypatch, tmp_path, capfd):
    folder = tmp_path / "gradio"
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(folder))
    url = httpx.URL(serve())
    request = httpx.Request("POST", url.join("gradio_api/upload"), files={"files": ("a.wav", bytes(2_000_000))})
    headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())

    def wait_until(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    with socket.create_connection((url.host, url.port)) as connection:
        connection.sendall(f"POST /gradio_api/upload HTTP/1.1\r\n{headers}\r\n".encode() + request.read()[:1_000_000])
        wait_until(lambda: list(folder.glob("*")))
    wait_until(lambda: not list(folder.glob("*")))
    assert httpx.get(url).is_success and "Traceback" not in capfd.readouterr().err


def test_an_upload_to_a_full_disk_is_refused_and_leaves_no_file(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    monkeypatch.setattr(access, "SPARE_BYTES", 1 << 62)
    reply = Visitor(serve()).http.post("gradio_api/upload", files={"files": ("a.wav", b"x")})
    assert reply.status_code == 400 and "disk is full" in reply.text
    assert not list((tmp_path / "gradio").iterdir())


def test_gradio_neither_fetches_urls_nor_serves_files(serve, monkeypatch):
    fetched = []

    async def fetcher(url, *_, **__):
        fetched.append(url)
        raise RuntimeError("The test's stand-in fetches nothing")

    monkeypatch.setattr("safehttpx.get", fetcher)
    monkeypatch.setattr("gradio.processing_utils.async_ssrf_protected_download", fetcher)
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(Path("gradio").absolute()))
    cached = wav(Path("gradio/someones.wav").absolute(), tone(440))
    visitor = Visitor(serve())
    for route in (f"file={ELSEWHERE}", f"file={cached}", f"file/{cached}", f"proxy={ELSEWHERE}"):
        assert visitor.http.get(f"gradio_api/{route}").status_code == 403
    (uploaded,) = visitor.http.post("gradio_api/upload", files={"files": ("a.wav", b"x")}).json()
    assert visitor.http.get(f"gradio_api/file={uploaded}").status_code == 403
    for file in ({"path": ELSEWHERE}, {"path": cached}, {"path": uploaded, "url": ELSEWHERE}):
        assert (
            visitor.event("follow_inspect", [{}, "examples/speech.flac", gr.FileData(**file).model_dump()]).status_code
            == 403
        )
        assert visitor.event("run", [gr.FileData(**file).model_dump(), "mel-codec", None, None]).status_code == 403
    assert fetched == []


def test_the_login_covers_every_route(serve):
    url = serve(login=("ada", "secret"))
    member, stranger = Visitor(url), Visitor(url)
    member.http.post("login", data={"username": "ada", "password": "secret"})
    scene = member.follow("inspect")[1]["url"]
    dataset = member.follow("dataset")[1]["url"]
    for route in (scene, f"{dataset}/rows?first=0&count=1", "inspector/widgets/v/viewer/viewer.js"):
        assert (member.http.get(route).status_code, stranger.http.get(route).status_code) == (200, 401)

    ours = get_openapi(title="routes", version="1", routes=routes.router.routes)["paths"]
    asked = [(method, path) for path, methods in ours.items() for method in methods]
    asked += [("get", path) for path in ("/config", "/gradio_api/info", "/gradio_api/queue/data?session_hash=a")]
    asked += [("post", f"/gradio_api/{path}") for path in ("upload", "queue/join", "run/run", "run/decode", "cancel")]
    assert len(asked) > 40
    for method, path in asked:
        filled = re.sub(r"{\w+}", "0", path.replace("{session_key}", member.session))
        assert stranger.http.request(method, filled, json={}).status_code == 401, path

    member.follow("dataset", {"dataset": "demo-faults"})
    assert "no longer open" in member.http.get(f"{dataset}/verdicts/0").json()["detail"]


@pytest.mark.parametrize(
    ("users", "own_login", "reviewers"),
    [([], None, ["kim", "operator"]), (["ada"], None, ["kim", "ada"]), (["ada", "bo"], "bo", ["ada", "bo"])],
)
def test_the_reviewer_is_a_login_of_their_own_or_else_the_name_they_give(
    serve, monkeypatch, users, own_login, reviewers
):
    monkeypatch.setenv("LOGNAME", "operator")
    url = serve(login=[(user, f"{user}'s secret") for user in users] or None)
    for logins, name, verdict in [(users[:1], " kim ", "bad"), (users[-1:], "", "good")]:
        visitor = Visitor(url)
        for user in logins:
            visitor.http.post("login", data={"username": user, "password": f"{user}'s secret"})
        route = visitor.follow("dataset")[1]["url"] + "/verdicts/0"
        said = {"verdict": verdict, "tags": "", "note": "a note", "reviewer": name}
        assert visitor.http.post(route, json=said).json() == {"verdict": "bad"}
    answer = visitor.http.get(route).json()
    assert ([entry["reviewer"] for entry in answer["entries"]], answer["login"]) == (reviewers, own_login)

    visitor.http.post(route, json=said | {"verdict": None})
    assert [entry["reviewer"] for entry in visitor.http.get(route).json()["entries"]] == reviewers[:1]


def test_auth_may_be_repeated(cli, monkeypatch):
    def try_logins(server):
        for user, password, status in [("ada", "one:1", 200), ("bo", "two", 200), ("ada", "two", 400)]:
            assert httpx.post(f"{server.url}login", data={"username": user, "password": password}).status_code == status
        server.close()

    monkeypatch.setattr("inspector.ui.app.server.Server.wait", try_logins)
    monkeypatch.setenv("INSPECTOR_PASSWORD", "two")
    assert cli("serve", "--port", free_ports(1)[0], "--auth", "ada:one:1", "--auth", "bo").returncode == 0
    assert "gives ada two passwords" in cli("serve", "--auth", "ada:one", "--auth", "ada:two").stderr


def test_an_upload_cannot_make_the_server_read_another_file(serve, secret):
    visitor = Visitor(serve())
    for name, text in [
        ("a.m3u8", f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{secret}\n#EXT-X-ENDLIST\n"),
        ("a.wav", f"ffconcat version 1.0\nfile '{secret}'\n"),
    ]:
        assert "is a playlist" in visitor.open(visitor.upload(name, text).json()["label"])
    label = visitor.upload("metas.jsonl", json.dumps({"path": secret})).json()["label"]
    for meta in (label, *map(str, cache_root().glob("visit-*/*"))):
        view = visitor.follow("dataset", {"layout.meta": meta})[1]
        assert view.keys() == {"failure", "name"}


def test_links_inside_a_dataset_are_not_followed_out_of_the_folders(secret):
    for folder, name in [("clips", "b.npy"), ("kaldi", "text")]:
        Path(folder).mkdir()
        Path(folder, name).symlink_to(secret)
    np.save("clips/a.npy", [1, 2, 3])
    store("kaldi", random_rows([5]))
    Path("kaldi/wav.scp").write_text("a a.wav")
    for folder in ("clips", "kaldi"):
        with pytest.raises(InspectorError, match="outside the folders"):
            Workspace(Settings()).open_dataset(folder, LayoutOptions(), UNWATCHED)


@pytest.mark.parametrize(("named", "link"), [("a.npy", "a.txt"), ("a.idx", "a.bin"), ("a.bin", "a.idx")])
def test_a_link_that_is_read_with_a_file_is_not_followed_out_of_the_folders(secret, named, link):
    with Path(named).open("wb") as file:
        np.save(file, [1, 2, 3])
    Path(link).symlink_to(secret)
    with pytest.raises(InspectorError, match=f"{link}: is hidden, or outside the folders"):
        Workspace(Settings()).open_dataset(named, LayoutOptions(), UNWATCHED)


def test_credentials_in_a_rows_source_are_never_shown(serve, caplog):
    source = f"http://me:hunter2@127.0.0.1:{free_ports(1)[0]}/a.wav?v=7&X-Amz-Signature=hunter2"
    visitor = Visitor(serve(datasets=[store(".", random_rows([5]), [{"url": source}])]))
    dataset = visitor.follow("dataset", {"dataset": "data_val.bin"})[1]["url"]
    scene = visitor.http.post(f"{dataset}/show", json={"row": 0}).json()["url"]
    while (state := visitor.http.get(scene)).json()["progress"]:
        pass
    page = state.text + visitor.http.get(f"{dataset}/rows?first=0&count=1").text
    assert "cannot be reached" in page and "a.wav?v=7" in page and "hunter2" not in page + caplog.text
