"""Find and start Chromium. As a script, exits with 1 if there is none."""

import os
import shutil
import sys

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
FAKE_MICROPHONE = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


def find_chromium(playwright, *preferred):
    chosen = os.environ.get("INSPECTOR_TEST_BROWSER", "")
    names = [chosen, *preferred, "chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path]
    return next(filter(None, map(shutil.which, names)), None)


def launch_chromium(playwright):
    """The headless shell, where there is one, draws the same pages with less work than the whole browser."""
    path = find_chromium(playwright, "chromium-headless-shell")
    return playwright.chromium.launch(executable_path=path, args=QUIET + FAKE_MICROPHONE)


if __name__ == "__main__":
    with sync_playwright() as playwright:
        sys.exit(not find_chromium(playwright))
