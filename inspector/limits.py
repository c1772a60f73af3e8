"""How much Inspector takes on. Each limit is an environment variable, so that worker processes have it too."""

import os
from contextlib import suppress
from enum import Enum

from inspector.errors import InspectorError


class Limit(Enum):
    """Each value is the limit's key in inspector.toml, its default and its unit."""

    UPLOAD = "max_upload_mb", 2000, "MB"
    DURATION = "max_clip_hours", 12, "hours"
    DECODED = "max_decoded_gb", 20, "GB of decoded sound"
    PICTURE = "max_picture_megapixels", 40, "megapixels"
    LINE = "max_line_mb", 16, "MB"
    TOKEN_TEXT = "max_token_text_mb", 32, "MB of token text"
    NESTING = "max_nesting", 64, "levels of nesting"
    PROMPTS = "max_prompts", 64, "prompts"
    PROMPT = "max_prompt_characters", 2000, "characters"
    QUEUE = "max_queue", 64, "jobs at once"

    def __init__(self, key: str, default: int, unit: str) -> None:
        self.key, self.default, self.unit = key, default, unit
        self.variable = f"INSPECTOR_{key.upper()}"

    @property
    def most(self) -> float:
        if (text := os.environ.get(self.variable)) is None:
            return float(self.default)
        with suppress(ValueError):
            if 0 < float(text) <= 1e9:
                return float(text)
        raise InspectorError(f"{self.variable} is {text!r}. Set it to a positive number, such as {self.default}.")

    @property
    def excess(self) -> str:
        return f"is over the limit of {self.most:g} {self.unit} ({self.key} in inspector.toml)"

    def check(self, amount: float, what: str) -> None:
        if amount > self.most:
            raise InspectorError(f"{what}: {self.excess}. Use less, or raise the limit.")
