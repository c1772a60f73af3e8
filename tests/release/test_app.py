"""The app, on the first release's settings and data folder: verdicts, exports, audits, links and endpoints."""

import csv
from urllib.parse import urlencode

import numpy as np
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect, sync_playwright

import inspector
from tests.browser.driver import Tab
from tests.browser.find import find_chromium, launch_chromium
from tests.release import app, surface
from tests.release.app import download, wait_for_viewer
from tests.release.project import copy_project, read_json, read_lines, released_surface
from tests.release.readings import assert_nearly_same, differences


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    return copy_project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def url(served):
    with app.serving(served) as url:
        yield url


@pytest.fixture(scope="module")
def page(url):
    with sync_playwright() as playwright:
        if not find_chromium(playwright):
            pytest.skip("Chromium is missing. Install it, or run `playwright install chromium`.")
        yield app.logged_in_page(launch_chromium(playwright), url)


@pytest.fixture(scope="module")
def exports(page, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    app.save_exports(page, folder)
    return folder


def read_export(path):
    if path.suffix == ".csv":
        assert path.read_bytes().startswith(b"\xef\xbb\xbf")
        return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
    if path.suffix == ".txt":
        return path.read_text(encoding="utf-8").splitlines()
    return read_json(path) if path.suffix == ".json" else read_lines(path)


def test_every_verdict_is_found_with_its_reviewer(exports):
    keys = ("row", "id", "verdict", "reviewer", "tags", "note", "changed")
    assert [tuple(line[key] for key in keys) for line in read_lines(exports / "verdicts.jsonl")] == [
        (0, "007", "good", "root", [], "", False),
        (0, "007", "bad", "second", ["noise", "cut"], "=1+1, and Grüße", False),
        (1, "b", "unsure", "root", ["faint"], "", True),
        (2, "long#0", "good", "root", [], "fine after all", False),
        (None, "dropped", "bad", "root", [], "of a clip that is gone", True),
    ]


@pytest.mark.parametrize("name", app.DATASET_EXPORTS)
def test_a_datasets_export_keeps_the_released_fields_and_values(served, exports, name):
    assert not differences(read_export(served / "exports" / name), read_export(exports / name))


@pytest.mark.parametrize("suffix", app.MAP_EXPORTS)
def test_a_maps_export_keeps_the_released_fields(served, exports, suffix):
    released, today = (read_export(folder / f"map.{suffix}")[0] for folder in (served / "exports", exports))
    assert released.keys() <= today.keys()


def test_a_saved_audit_opens_whole(served, page, tmp_path):
    released = read_json(served / "exports/audit.json")
    page.goto("?tab=audit")
    Tab(page, "audit").choose("Dataset to audit", "stores/faults")  # by the path that it was audited under
    audit = page.locator("#audit")
    for finding in released["findings"]:
        expect(audit.locator(f"[data-kind={finding['kind']}]").first).to_be_visible()
    expect(audit.get_by_text("has changed since this audit")).to_have_count(0)
    today = read_json(download(page, audit.get_by_role("button", name="JSON"), tmp_path / "audit.json"))
    del released["inspector_audit"]  # a migration may raise it
    assert not differences(released, today)


def test_a_link_opens_a_row_with_its_filter_codec_and_time(page):
    page.goto("?" + urlencode({"dataset": "stores/faults", "row": 4, "filter": "row=3-6", "t": 0.5}))
    viewer = wait_for_viewer(page, "dataset", "Row 4 · clip-4")
    expect(page.locator("#rows tbody tr")).to_contain_text([f"clip-{row}" for row in range(3, 7)])
    expect(page.locator("#rows tbody tr")).to_have_count(4)
    expect(viewer.locator(".clock")).to_contain_text("0:00.5")

    # This layout file names no codec, so only the link can give the row a sound.
    page.goto("?" + urlencode({"tab": "dataset", "dataset": "stores/stated/codes.layout.json", "codec": "mel-codec"}))
    expect(wait_for_viewer(page, "dataset", "Row 0 · x").locator('[data-lane="Decoded"]')).to_be_visible()


def test_a_link_opens_a_clip_at_a_time_in_place_of_the_first_screen(page):
    page.goto("")
    wait_for_viewer(page, "inspect", "second.flac")
    page.goto("?" + urlencode({"tab": "inspect", "clip": "media/first.flac", "t": 0.75}))
    expect(wait_for_viewer(page, "inspect", "first.flac").locator(".clock")).to_contain_text("0:00.75")


def test_a_link_opens_the_map(page):
    page.goto("?tab=map")
    expect(page.get_by_role("tab", name="Map")).to_have_attribute("aria-selected", "true")


def test_the_named_endpoints_take_the_released_calls(served, url):
    client = Client(url, auth=app.LOGIN, analytics_enabled=False, download_files="out", verbose=False)
    today = surface.endpoints(client)
    for name, released in released_surface()["endpoints"].items():
        assert not surface.broken_calls(released["call"], today[name]["call"])
        assert today[name]["results"] == released["results"]

    clip = handle_file(served / "media/first.flac")
    (result,) = inspector.load_tracks(client.predict(clip, "mel-codec", prompts=[], options={}, api_name="/run"))
    (released,) = inspector.load_tracks(served / "tracks/mel-codec.safetensors")
    assert_nearly_same(result.tracks["tokens"].values, released.tracks["tokens"].values)

    decoded = inspector.open_clip(client.predict("stated", 1, api_name="/decode")).audio
    np.testing.assert_allclose(decoded.read()[0], np.repeat(np.arange(10, 17) / 2048, 320), atol=1e-7)
    decoded = inspector.open_clip(client.predict(dataset="stated", row=1, codec="mel-codec", api_name="/decode")).audio
    assert (decoded.sample_rate, decoded.num_samples) == (24_000, 7 * 960)
    client.close()
