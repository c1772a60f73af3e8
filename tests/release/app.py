"""Starts `inspector serve` on the sample project, and does in its page what both the tests and the script need."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

import inspector
from tests.conftest import free_ports

LOGIN = ("ada", "secret")
DATASET_EXPORTS = ["rows.jsonl", "rows.csv", "verdicts.jsonl", "verdicts.csv", "keep.txt", "layout.json"]
MAP_EXPORTS = ["csv", "jsonl"]

expect.set_options(timeout=60_000)


@contextmanager
def serving(project):
    """Gives the app's URL."""
    environment = os.environ | {
        "PYTHONPATH": str(Path(inspector.__file__).parents[1]),
        "INSPECTOR_DATA": str(project / "data"),
        "INSPECTOR_PASSWORD": LOGIN[1],
        "INSPECTOR_MAX_LINE_MB": "16",  # as when the audit was made; another limit can change the records
    }
    flags = ["--config", "settings/inspector.toml", "--port", str(free_ports(1)[0]), "--auth", LOGIN[0]]
    command = [sys.executable, "-m", "inspector", "serve", *flags]
    with subprocess.Popen(command, cwd=project, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = server.stdout.readline()
            assert line.startswith("Inspector is at "), line
            yield line.split()[-1]
        finally:
            server.terminate()


def logged_in_page(browser, url):
    context = browser.new_context(base_url=url, viewport={"width": 1280, "height": 1000})
    context.set_default_timeout(60_000)
    assert context.request.post("login", form={"username": LOGIN[0], "password": LOGIN[1]}).ok
    return context.new_page()


def wait_for_viewer(page, tab, title):
    viewer = page.locator(f"#{tab}-viewer")
    expect(viewer.get_by_role("heading", level=2)).to_contain_text(title)
    expect(viewer.locator(".root")).to_have_attribute("aria-busy", "false")
    return viewer


def download(page, button, path):
    with page.expect_download() as started:
        button.click()
    started.value.save_as(path)
    return path


def save_exports(page, folder):
    """Every export of the Dataset tab and of the Map tab, for the dataset that has verdicts."""
    page.goto("?dataset=extracted")
    wait_for_viewer(page, "dataset", "Row 0")
    bar = page.locator("#dataset-bar")
    for name in DATASET_EXPORTS:
        bar.get_by_text("Export", exact=True).click()
        download(page, bar.get_by_role("button", name=name), folder / name)
    page.get_by_role("tab", name="Map").click()
    board = page.locator("#map")
    expect(board.get_by_role("heading", level=2)).to_contain_text("extracted")
    board.get_by_role("button", name="Outliers").click()
    for suffix in MAP_EXPORTS:
        download(page, board.get_by_role("button", name=suffix, exact=True), folder / f"map.{suffix}")
