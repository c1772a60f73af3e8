"""The page: a header, the tabs, and the links between them."""

import html
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from inspector.limits import Limit
from inspector.models.devices import describe_device, find_device, usable_dtype
from inspector.settings import Compute
from inspector.ui.app.endpoints import Endpoints
from inspector.ui.audit.tab import AuditTab
from inspector.ui.dataset.tab import DatasetTab
from inspector.ui.inspect.tab import InspectTab, Picked
from inspector.ui.map.tab import map_tab
from inspector.ui.sessions import Sessions
from inspector.ui.widget import INSTANT, widget
from inspector.ui.workspace import Workspace

TABS = ("inspect", "dataset", "audit", "map")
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
                inspect = InspectTab(page, workspace, sessions)
            with gr.Tab("Dataset", id="dataset") as tab:
                dataset = DatasetTab(workspace, sessions)
                tab.select(dataset.open_first, dataset.choice, dataset.outputs, **dataset.opening)
            with gr.Tab("Audit", id="audit"):
                AuditTab(workspace, sessions)
            with gr.Tab("Map", id="map") as tab:
                map_tab(tab, workspace, sessions)
        links = widget("app/links", elem_id="links")
        outputs = [tabs, dataset.choice, *dataset.outputs]

        def go_to(link: Mapping[str, str], request: gr.Request, progress: gr.Progress) -> list[Any]:
            name = link.get("tab") or ("dataset" if "dataset" in link else workspace.opening_tab)
            view = [gr.skip() for _ in outputs[1:]]
            if name == "dataset":
                view = dataset.follow(link, request, progress)
            # Selecting a tab that the link does not name would undo a visitor's first click.
            is_named = name in TABS and ("tab" in link or "dataset" in link)
            return [gr.Tabs(selected=name) if is_named else gr.skip(), *view]

        def arrive(request: gr.Request, progress: gr.Progress = gr.Progress()) -> list[Any]:
            return go_to(dict(request.query_params), request, progress)

        def follow(
            picked: Picked, event: gr.EventData, request: gr.Request, progress: gr.Progress = gr.Progress()
        ) -> list[Any]:
            link = {key: str(value) for key, value in event.link.items() if value is not None}
            clip = link.get("clip")
            if models := event.link.get("models"):
                picked = picked | {"ticked": models if isinstance(models, list) else models.split(",")}
            shown = [clip, inspect.show(clip, picked, request), picked] if clip else [gr.skip()] * 3
            return [*shown, *go_to(link, request, progress)]

        page.load(arrive, None, outputs, **dataset.opening)
        links.select(follow, inspect.picker, [inspect.clip, inspect.viewer, inspect.picker, *outputs], **INSTANT)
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
