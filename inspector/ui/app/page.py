"""The page: a header, the tabs, and the links between them."""

import html
import math
from pathlib import Path

import gradio as gr

from inspector.limits import Limit
from inspector.models.devices import describe_device, find_device, usable_dtype
from inspector.settings import Compute
from inspector.ui.app.endpoints import Endpoints
from inspector.ui.audit.tab import AuditTab
from inspector.ui.dataset.tab import DatasetTab
from inspector.ui.following import in_browser
from inspector.ui.inspect.tab import InspectTab
from inspector.ui.map.tab import MapTab
from inspector.ui.sessions import Sessions
from inspector.ui.widget import INSTANT, widget
from inspector.ui.workspace import Workspace

MEMORY_SECONDS = 5  # between readings of a GPU's memory
CSS = Path(__file__).with_name("page.css")
THEME = gr.themes.Base(
    primary_hue="indigo",
    neutral_hue="slate",
    font=["ui-sans-serif", "system-ui", "sans-serif"],
    font_mono=["ui-monospace", "Consolas", "monospace"],
)


def build_page(workspace: Workspace, sessions: Sessions, endpoints: Endpoints) -> gr.Blocks:
    with gr.Blocks(title="Inspector", analytics_enabled=False, fill_width=True, delete_cache=(600, 3600)) as page:
        endpoints.add_to(page)  # first, so that no event below takes an endpoint's name
        header = gr.HTML(_header("checking…"), elem_id="header", padding=False, apply_default_css=False)
        memory_timer = gr.Timer(MEMORY_SECONDS, active=False)
        page.load(lambda: _first_header(workspace.settings), None, [header, memory_timer], **INSTANT)
        memory_timer.tick(lambda: _device_header(workspace.settings), None, header, **INSTANT)
        with gr.Tabs(selected=workspace.opening_tab, elem_id="tabs") as tabs:
            with gr.Tab("Inspect", id="inspect"):
                InspectTab(workspace, sessions)
            with gr.Tab("Dataset", id="dataset"):
                DatasetTab(workspace, sessions)
            with gr.Tab("Audit", id="audit"):
                AuditTab(workspace, sessions)
            with gr.Tab("Map", id="map"):
                MapTab(workspace, sessions)
        links = widget("app/links", value={"tab": workspace.opening_tab}, elem_id="links")
        in_browser([links.select], "controls.selectedTab()", outputs=[tabs])
        page.unload(sessions.leave)
    return page.queue(max_size=math.ceil(Limit.QUEUE.most))


def _header(device: str, note: str | None = None) -> str:
    """A note is too long for the line, so it is the tooltip of a mark."""
    mark = f' <abbr title="{html.escape(note)}">(fallback)</abbr>' if note else ""
    return f'<h1>Inspector</h1><span class="device">Device: {html.escape(device)}{mark}</span>'


def _device_header(compute: Compute) -> str:
    device = find_device(compute.device)
    text, dtype = describe_device(compute.device), usable_dtype(device.name, compute.dtype)
    return _header(text if dtype == "float32" else f"{text}, {dtype}", device.note)


def _first_header(compute: Compute) -> tuple[str, gr.Timer]:
    """Waits for torch to be imported, so the page asks for it only after it is up."""
    return _device_header(compute), gr.Timer(active=find_device(compute.device).name != "cpu")
