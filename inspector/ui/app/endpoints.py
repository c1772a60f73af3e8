"""The named Gradio endpoints, for `gradio_client`. They are public, and described in docs/serving.md."""

import functools
import re
import secrets
import shutil
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder

from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED
from inspector.media.clip import open_clip
from inspector.media.wav import write_wav
from inspector.scene import Reconstruction
from inspector.settings import LayoutOptions
from inspector.storage.track_files import save_tracks
from inspector.ui.workspace import Workspace

RESULTS_KEPT = 64  # a client fetches each at once
# A client is told a file's name, but not where the server keeps it.
FOLDERS = re.compile(
    r"""
    (?<![^\s('"=])                # where a word starts,
    (?:[A-Za-z]:)?[/\\]           # the root, on Unix or Windows,
    (?:                           # then folders, whose names may have inside them
        (?!\s)
        (?:[^/\\:,()]             # spaces,
          |[:,](?!\s)             # a colon or comma that does not end a clause,
          |\([^/\\()]*\)          # and whole brackets
        )+
        (?<!\ )[/\\]
    )+
    """,
    re.VERBOSE,
)


class Endpoints:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._page: gr.Blocks | None = None
        self._results: deque[Path] = deque()
        self._lock = threading.Lock()

    def add_to(self, page: gr.Blocks) -> None:
        self._page = page
        for endpoint in (self.run, self.decode):
            gr.api(_explaining(endpoint), api_name=endpoint.__name__, concurrency_limit=2)

    def run(
        self, file: gr.FileData, model: str, prompts: list[str] | None = None, options: dict[str, Any] | None = None
    ) -> gr.FileData:
        """Runs a model on audio or video, and returns its tracks as a .safetensors file."""
        workspace = self._workspace
        upload: dict[str, str] = file if isinstance(file, dict) else {}  # Gradio hands it over as plain JSON
        if "path" not in upload:
            raise InspectorError("file: is not a file. Give gradio_client.handle_file(PATH).")
        if not (isinstance(prompts or [], list) and isinstance(options or {}, dict)):
            raise InspectorError("Give prompts as a list, and options as a dictionary.")
        spec = workspace.models.extractor_named(str(model), options or {})
        clip = open_clip(upload["path"], name=Path(upload["path"]).name)
        extraction = workspace.runner.extract(spec, clip, prompts=[str(prompt) for prompt in prompts or ()])
        return self._result("tracks.safetensors", lambda path: save_tracks(path, [extraction]))

    def decode(self, dataset: str, row: int, codec: str | None = None) -> gr.FileData:
        """Decodes a row of a dataset, and returns it as a float32 WAV file."""
        workspace = self._workspace
        opened = workspace.open_dataset(str(dataset), LayoutOptions(), UNWATCHED)
        if not (name := codec or opened.codec):
            raise InspectorError(f"{dataset}: a shape does not tell which codec made it. Name one with codec.")
        if type(row) is not int:
            raise InspectorError(f"row: is {row!r}. Give a whole number.")
        spec, stored = workspace.models.codec_named(str(name)), opened[row]
        decoded = Reconstruction(spec, workspace.runner.decoder(spec), stored.codes, stored.name)
        return self._result(f"{row}-decoded.wav", lambda path: write_wav(path, decoded.whole))

    def is_upload(self, path: object) -> bool:
        """An upload's path cannot be guessed, and only the client that sent it is told."""
        return self._page is not None and isinstance(path, str) and path in self._page.upload_file_set

    def is_result(self, path: str) -> bool:
        with self._lock:
            return Path(path) in self._results

    def close(self) -> None:
        while self._results:
            shutil.rmtree(self._results.pop().parent, ignore_errors=True)

    def _result(self, name: str, write: Callable[[Path], None]) -> gr.FileData:
        path = Path(get_upload_folder()).resolve() / secrets.token_hex(16) / name
        write(path)
        with self._lock:
            self._results.append(path)
            if len(self._results) > RESULTS_KEPT:
                shutil.rmtree(self._results.popleft().parent, ignore_errors=True)
        return gr.FileData(path=str(path), orig_name=name)


def _explaining(endpoint: Callable[..., gr.FileData]) -> Callable[..., gr.FileData]:
    @functools.wraps(endpoint)
    def explained(*arguments: Any) -> gr.FileData:
        try:
            return endpoint(*arguments)
        except InspectorError as error:
            raise gr.Error(FOLDERS.sub("", str(error)), print_exception=False) from None

    return explained
