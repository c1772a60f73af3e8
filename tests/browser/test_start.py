"""The page does not wait for the libraries that are slow to import."""

import os
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.driver import Tab
from tests.conftest import ROOT

NEVER_LOADS = "import time; time.sleep(600)"
SERVE = "import inspector; server = inspector.serve(); print(server.url, flush=True); server.wait()"


def test_the_first_clip_is_on_screen_while_the_slow_libraries_load(browser):
    for name in ("torch", "numba"):
        Path(f"{name}.py").write_text(NEVER_LOADS)
    environment = os.environ | {"PYTHONPATH": f"{Path.cwd()}{os.pathsep}{ROOT}"}
    with subprocess.Popen([sys.executable, "-c", SERVE], env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            with browser.new_context() as context:
                page = context.new_page()
                page.goto(server.stdout.readline())
                Tab(page, "inspect").shows("speech.flac")
                expect(page.locator("#header")).to_contain_text("Device: checking")
        finally:
            server.kill()
