"""Where the source that a record names is: beside its manifest, under a root, or somewhere that it was moved to."""

import os
import posixpath
import re
from itertools import islice
from pathlib import Path

from inspector.errors import InspectorError
from inspector.media.containers import is_media
from inspector.settings import LayoutOptions
from inspector.storage.files import File
from inspector.storage.locations import is_url, resolve

CLIP_FOLDERS = ("clips", "wavs")  # beside the manifest, as in Common Voice
ROOT_VARIABLE = re.compile(r"(\$?\{data_(root|folder)\}|\$data_(root|folder))/")  # SpeechBrain's
MOST_FILES_SEEN = 1000  # in a folder, to learn whether it holds media
MOST_FOLDERS_KEPT = 10_000


class SourcePaths:
    """A relative path is looked for elsewhere only if the folder that it points to holds no media at all.

    So a clip that is merely missing is reported as missing, and another folder's clip of that name never stands in.
    """

    def __init__(self, options: LayoutOptions, manifest: str) -> None:
        self._rules = options.rewrite or {}
        self._root = options.root and (options.root if "://" in options.root else os.path.expanduser(options.root))  # noqa: PTH111
        self._manifest = manifest
        self._anchors: dict[str, str] = {}  # for each relative folder, a file that its paths are relative to

    def locate(self, written: str, listed_root: str | None = None) -> str:
        """Applies the longest --rewrite prefix that fits the path as written, or else its resolved form.

        `listed_root` is the folder that the manifest itself states. --root replaces it, unless it is relative.
        """
        if listed_root and not (self._root and _is_absolute(listed_root)):
            written = posixpath.join(listed_root, written)
        if (moved := self._rewritten(written)) is not None:
            return moved
        if variable := ROOT_VARIABLE.match(written):
            written = written[variable.end() :]
        if self._root:
            resolved = resolve(written, f"{self._root.rstrip('/')}/_")
            return self._rewritten(resolved) or resolved
        resolved = resolve(written, self._manifest)
        if (moved := self._rewritten(resolved)) is not None:
            return moved
        return resolved if _is_absolute(written) else resolve(written, self._anchor(written))

    def _rewritten(self, location: str) -> str | None:
        old = max(filter(location.startswith, self._rules), key=len, default=None)
        return self._rules[old] + location.removeprefix(old) if old else None

    def _anchor(self, written: str) -> str:
        is_remote = is_url(self._manifest)
        folder = "" if is_remote else posixpath.dirname(written)  # a server is asked about one path only
        if anchor := self._anchors.get(folder):
            return anchor
        if not is_remote and _holds_media(Path(self._manifest).parent / folder):
            anchor = self._manifest
        else:
            anchor = next((each for each in self._candidates() if _exists(resolve(written, each))), None)
        if anchor or is_remote:
            if len(self._anchors) > MOST_FOLDERS_KEPT:
                self._anchors.clear()
            self._anchors[folder] = anchor or self._manifest
        return anchor or self._manifest

    def _candidates(self) -> list[str]:
        """The manifest's own folder, its clip folders, the folders above it, and the working folder."""
        near = [self._manifest, *(resolve(f"{folder}/_", self._manifest) for folder in CLIP_FOLDERS)]
        if is_url(self._manifest):
            depth = self._manifest.partition("?")[0].count("/") - 3  # folders between the host and the manifest
            return near + [resolve("../" * levels + "_", self._manifest) for levels in range(1, min(depth, 3) + 1)]
        above = Path(os.path.abspath(self._manifest)).parents[1:]  # noqa: PTH100
        return near + [str(folder / "_") for folder in (*above, Path.cwd())]


def _is_absolute(location: str) -> bool:
    return is_url(location) or Path(location).is_absolute()


def _holds_media(folder: Path) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(is_media(entry.name) for entry in islice(entries, MOST_FILES_SEEN))
    except (OSError, ValueError):
        return False


def _exists(location: str) -> bool:
    try:
        File(location)
    except InspectorError:
        return False
    return True
