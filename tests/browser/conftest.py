from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from inspector.settings import Settings
from inspector.ui.app.server import ServerOptions, launch
from inspector.ui.workspace import Workspace
from tests.browser.driver import Tab
from tests.browser.find import find_chromium, launch_chromium
from tests.browser.proxy import proxy
from tests.conftest import free_ports

OWN = ("http://127.0.0.1:", "blob:", "data:", "file:")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        if not find_chromium(playwright):
            pytest.skip("Chromium is missing. Install it, or run `playwright install chromium`.")
        yield launch_chromium(playwright)


@pytest.fixture
def app(browser):
    """Serves a workspace and opens it. Any error in the page, or request to the outside, fails the test."""
    servers, faults, proxies = [], [], ExitStack()
    context = browser.new_context(
        viewport={"width": 1280, "height": 1000}, permissions=["clipboard-read", "clipboard-write"]
    )
    context.set_default_timeout(60_000)
    context.add_init_script(path=Path(__file__).with_name("tap.js"))
    context.on("weberror", lambda fault: faults.append(fault.error.stack))
    context.on("request", lambda request: request.url.startswith(OWN) or faults.append(request.url))

    def start(settings=None, login=None, link="", root_path=None, **offered):
        workspace = Workspace(settings or Settings(), **offered)
        servers.append(launch(workspace, ServerOptions(port=free_ports(1)[0], login=login, root_path=root_path)))
        page = context.new_page()
        url = servers[-1].url
        page.goto((proxies.enter_context(proxy(url, root_path)) if root_path else url) + link)
        return Tab(page, "dataset" if "dataset=" in link else workspace.opening_tab)

    yield start
    context.close()
    proxies.close()
    for server in servers:
        server.close()
    assert not faults
