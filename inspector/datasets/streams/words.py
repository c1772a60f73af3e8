"""Text ids as words, through a language model's own tokenizer."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

from inspector.errors import InspectorError, cause


@cache
def load_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    try:
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # transformers raises many kinds
        raise InspectorError(
            f"--tokenizer {name}: cannot be loaded ({cause(error)}). Name a hub id, or a folder with a tokenizer.json."
        ) from None


@cache
def labels_of(name: str) -> tuple[str, ...]:
    """What each id stands for. Special ids, such as the pad, stand for nothing."""
    tokenizer = load_tokenizer(name)
    pieces = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
    labels = tokenizer.batch_decode([[each] for each in range(len(tokenizer))], skip_special_tokens=True)
    # Decoded alone, a SentencePiece word loses the space before it.
    return tuple(
        f" {label.lstrip()}" if piece and piece.startswith("▁") else label
        for piece, label in zip(pieces, labels, strict=True)
    )


def as_words(text: Sequence[int | str], tokenizer_name: str | None) -> str | None:
    """Words as they are, and ids as the tokenizer reads them. With no tokenizer, ids are left out."""
    parts = []
    for are_words, items in groupby(text, lambda item: isinstance(item, str)):
        if are_words:
            parts += [str(item) for item in items if not re.fullmatch(r"<\S+>", str(item))]
        elif tokenizer_name:
            tokenizer = load_tokenizer(tokenizer_name)
            size = len(tokenizer)
            parts.append(tokenizer.decode([it for it in items if 0 <= int(it) < size], skip_special_tokens=True))
    return " ".join(part.strip() for part in parts if part.strip()) or None
