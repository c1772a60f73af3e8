"""Numbers and names as people read them."""

import re
from collections.abc import Iterable
from itertools import islice


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], limit: int = 5) -> str:
    first = [str(item) for item in islice(items, limit + 1)]
    return ", ".join(first[:limit]) + (", …" if len(first) > limit else "")


def kilohertz(sample_rate: int) -> str:
    return f"{sample_rate / 1000:g} kHz"


def channel_layout(channels: int) -> str:
    return {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")


def megabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def file_name(text: str) -> str:
    """Any text as one harmless path component: no separators, markup or leading dots."""
    safe = re.sub(r"[^\w.\-]+|\.{2,}", "_", text).lstrip(".-")
    return safe.encode()[:120].decode(errors="ignore") or "_"


def encodable(text: str) -> str:
    """Escapes lone surrogates, which file names and JSON may hold but UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()
