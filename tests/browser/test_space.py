"""The files in space/, and the app run as a Space runs it, but on loopback, in a frame of another site."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import SpaceCard
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from playwright.sync_api import expect, sync_playwright

from tests.browser.find import QUIET, find_chromium
from tests.conftest import ROOT, free_ports, wait_for_port

SPACE = ROOT / "space"
IN_A_SPACE = {"SYSTEM": "spaces", "SPACE_ID": "team/inspector"}
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"


def requirements(file):
    lines = (line.partition("#")[0].strip() for line in file.read_text(encoding="utf-8").splitlines())
    return {each.name: each for each in map(Requirement, filter(None, lines))}


def test_the_space_asks_for_a_python_and_a_gradio_that_inspector_takes():
    card = SpaceCard.load(SPACE / "README.md").data
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert (card.sdk, (SPACE / card.app_file).is_file()) == ("gradio", True)
    assert card.python_version in SpecifierSet(project["requires-python"])
    assert card.sdk_version in requirements(ROOT / "requirements.txt")["gradio"].specifier
    assert requirements(SPACE / "requirements.txt")[project["name"]].url.startswith("git+https://")


@pytest.mark.parametrize("script", ["space/app.py", "app.py"])
@pytest.mark.parametrize(
    ("variable", "login"), [("INSPECTOR_PASSWORD", ["--auth", "inspector"]), ("INSPECTOR_NO_AUTH", ["--no-auth"])]
)
def test_in_a_space_it_listens_on_all_addresses(script, variable, login, monkeypatch):
    commands = []
    monkeypatch.setattr("inspector.cli.main", commands.append)
    monkeypatch.setattr(sys, "argv", [script])
    for name, value in (IN_A_SPACE | {variable: "1"}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit):
        runpy.run_path(str(ROOT / script), run_name="__main__")
    assert commands == [["serve", "--host", "0.0.0.0", *login]]


def test_a_space_with_no_secret_says_which_to_add(monkeypatch):
    monkeypatch.setattr("inspector.cli.main", lambda _: pytest.fail("It started."))
    with pytest.raises(SystemExit, match="add the secret INSPECTOR_PASSWORD"):
        runpy.run_path(str(SPACE / "app.py"), run_name="__main__")


@pytest.fixture
def hub_page():
    """The address of a page that frames the Space. To a browser, localhost and 127.0.0.1 are two sites."""
    (port,) = free_ports(1)
    variables = {"INSPECTOR_PASSWORD": "open sesame", "GRADIO_SERVER_PORT": str(port), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "app.py", "--host", "127.0.0.1"]
    Path("hub").mkdir()
    Path("hub/index.html").write_text(f'<iframe src="http://127.0.0.1:{port}/" width="1260" height="900"></iframe>')
    with (
        subprocess.Popen(command, cwd=shutil.copytree(SPACE, "space"), env=os.environ | IN_A_SPACE | variables) as app,
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="hub")) as hub,
    ):
        threading.Thread(target=hub.serve_forever, args=[0.05]).start()
        try:
            wait_for_port(port, app)
            yield f"http://localhost:{hub.server_port}/"
        finally:
            hub.shutdown()
            app.terminate()


@pytest.fixture
def wary_browser():
    """A page of a Chromium that is set to block third-party cookies."""
    Path("profile/Default").mkdir(parents=True)
    Path("profile/Default/Preferences").write_text(json.dumps({"profile": {"cookie_controls_mode": 1}}))
    with sync_playwright() as playwright:
        if not (chromium := find_chromium(playwright)):
            pytest.skip("Chromium is missing. Install it, or run `playwright install chromium`.")
        # Playwright turns off features that users have, and storage for frames is one of them.
        arguments = [*QUIET, ONLY_LOOPBACK, "--disable-features="]
        with playwright.chromium.launch_persistent_context(
            "profile", executable_path=chromium, args=arguments, viewport={"width": 1300, "height": 940}
        ) as context:
            context.set_default_timeout(60_000)
            yield context.new_page()


def test_the_login_holds_in_a_frame_where_third_party_cookies_are_blocked(hub_page, wary_browser):
    page, faults = wary_browser, []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.goto(hub_page)
    frame = page.frame_locator("iframe")
    frame.get_by_label("username").press_sequentially("inspector")
    frame.get_by_label("password").press_sequentially("open sesame")
    frame.get_by_role("button", name="Login").click()
    title = frame.locator("#inspect-viewer").get_by_role("heading", level=2)
    expect(title).to_contain_text("speech.flac", timeout=60_000)
    page.reload()
    expect(title).to_contain_text("speech.flac", timeout=60_000)
    frame.get_by_role("tab", name="Dataset").click()
    expect(frame.locator("#dataset-viewer").get_by_role("heading", level=2)).to_be_visible(timeout=60_000)
    assert not faults

    kept = page.frames[1].evaluate("() => (document.cookie = 'plain=1; SameSite=None; Secure', document.cookie)")
    assert "plain" not in kept  # so the browser does block them
