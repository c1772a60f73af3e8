"""Writes that either happen whole or leave the old file as it was."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inspector.errors import InspectorError, cause


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which replaces `path` if the block succeeds."""
    partial = path.parent / f".{secrets.token_hex(8)}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InspectorError(
            f"{path}: cannot be written ({cause(error)}). Check the folder, its permissions and free space."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def is_partial(name: str) -> bool:
    """Whether a killed `atomic_path` left this file. A user's own `download.partial` is not ours to remove."""
    return name.startswith(".") and name.endswith(".partial")
