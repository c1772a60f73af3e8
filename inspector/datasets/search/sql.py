"""DuckDB, as it is used here: in memory, bounded, and only ever on our own index."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from inspector.storage.cache import cache_root

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MEMORY_LIMIT = "200MB"  # a larger sort goes through the disk


@contextmanager
def connect() -> Iterator["DuckDBPyConnection"]:
    import duckdb

    with tempfile.TemporaryDirectory(dir=cache_root()) as spill:
        config: dict[str, Any] = {
            "memory_limit": MEMORY_LIMIT,
            "threads": min(os.cpu_count() or 1, 4),
            "temp_directory": spill,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
        with duckdb.connect(config=config) as database:
            # In Jupyter without ipywidgets there is no bar, and DuckDB refuses even to turn it off.
            with suppress(duckdb.InvalidInputException):
                database.execute("SET enable_progress_bar = false")
            yield database
