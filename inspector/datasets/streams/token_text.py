"""Ids as people copy them: a list, a printed tensor, numbers with spaces, or strings such as <|s_12|>."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from inspector.errors import InspectorError
from inspector.limits import Limit
from inspector.text import listed

WORDS = -1  # the id that stands for words, or for a token whose id is unknown, among token strings
MOST_CODEBOOKS = 64  # lines of numbers are a table only if one side is no longer than this

_NUMBERED_TOKEN = re.compile(r"(<\|?[A-Za-z_]+[:-]?)([0-9]{1,15})(\|?>)")
_TOKEN_END = re.compile(r"[^>\s]{1,60}>")
# What NumPy and PyTorch print around the numbers.
_CALL = re.compile(r"[A-Za-z][\w.]{0,40}\(")
_KNOWN_CALL = re.compile(r"(?:\w+\.)?(?:\w*[Tt]ensor|[Aa]rray|u?int[0-9]+)\(")
_KEYWORD = re.compile(r"[a-z][a-z_]{0,20}=(?:\([^()]{0,80}\)|[\w.:'\"<>]+)")
_ASSIGNMENT = re.compile(r"\A[A-Za-z_][\w.]*\s*[=:]\s*")
_PUNCTUATION = str.maketrans({"(": "[", ")": "]", "\N{MINUS SIGN}": "-"})


@dataclass(frozen=True, eq=False)
class TokenText:
    ids: np.ndarray  # int64, flat or on two axes
    words: dict[int, str] = field(default_factory=dict)  # what stood where `ids` holds WORDS, by position


def parse_tokens(text: str, name: str, names: Mapping[str, int] | None = None, columns: int | None = None) -> TokenText:
    """`names` is a layout's `token_names`. `columns` tells a table from a long list that was wrapped."""
    Limit.TOKEN_TEXT.check(len(text.encode(errors="replace")) / 1e6, name)
    text = text.replace("\N{ZERO WIDTH NO-BREAK SPACE}", "").strip()
    text = re.sub(r"\A```\w*\n|\n```\Z", "", text) if text.startswith("```") else text
    if has_token_strings(text):
        return _token_strings(text, name, names or {})
    ids = _numbers(text, name, columns)
    if not ids.size:
        raise InspectorError(f"{name}: holds no ids. Give a list of them, such as [12, 7, 903].")
    return TokenText(ids)


def has_token_strings(text: str) -> bool:
    return "<" in text and _NUMBERED_TOKEN.search(text) is not None


def looks_like_tokens(head: str) -> bool:
    """Whether the start of a file is token text, and not metadata or prose."""
    head = _ASSIGNMENT.sub("", head.lstrip("\N{ZERO WIDTH NO-BREAK SPACE} \t\r\n"))
    if len(_NUMBERED_TOKEN.findall(head)) >= 3:
        return not re.match(r'(\[\s*)?\{\s*"', head)
    start = _without_calls(head[:200])[:100]
    return re.fullmatch(r"[\s\[(]*-?[0-9][-0-9\s.,\[\]()]*", start) is not None


def as_ids(values: object, name: str) -> np.ndarray:
    """Nested lists, an array or a tensor as int64 on one or two axes. Axes of size one are dropped."""
    if hasattr(values, "detach"):  # a torch tensor
        values = values.detach().cpu().tolist()
    try:
        array = np.atleast_1d(np.squeeze(np.asarray(values)))
    except ValueError:
        raise InspectorError(
            f"{name}: its lists differ in length. Give one generation, with its codebooks at one length. For "
            'several generations, write a line for each, such as {"tokens": [12, 7, 903]}.'
        ) from None
    if array.ndim > 2:
        raise InspectorError(f"{name}: is {list(array.shape)}, which is a batch. Give one generation of it.")
    is_whole = array.dtype.kind in "iu" or (array.dtype.kind == "f" and (array == np.round(array)).all())
    if not is_whole or (array.size and not (array.min() > -(2**53) and array.max() < 2**53)):
        raise InspectorError(f"{name}: holds values that are not ids. Give whole numbers of at most 15 digits.")
    return array.astype(np.int64)


def tokens_as_text(values: np.ndarray) -> str:
    """[T, K] ids with a frame on each line. `parse_tokens` reads it back."""
    return "\n".join(" ".join(map(str, frame)) for frame in values.tolist())


def _numbers(text: str, name: str, columns: int | None) -> np.ndarray:
    if "..." in text or "\N{HORIZONTAL ELLIPSIS}" in text:
        raise InspectorError(f"{name}: has '...' where ids were left out in printing. Print ids.tolist() instead.")
    if re.search(r"[A-Za-z]", text):
        text = _without_calls(_ASSIGNMENT.sub("", text))
    text = text.translate(_PUNCTUATION)
    if odd := re.search(r"[^-0-9\s.,\[\]]", text):
        place = " ".join(text[max(0, odd.start() - 12) : odd.end() + 12].split())
        raise InspectorError(f"{name}: has {odd[0]!r} among its numbers, in {place!r}. Give only the ids.")
    if "." in text:
        text = re.sub(r"(?<=[0-9])\.0*(?![0-9.])", "", text)  # a float tensor prints 12 as "12."
    try:
        if "[" not in text and "]" not in text:
            return _lines(text, name, columns)
        # With a space around each bracket, all items are words, and JSON needs a comma between two of them.
        items = text.replace(",", " ").replace("[", " [ ").replace("]", " ] ").split()
        return as_ids(json.loads(f"[{','.join(items)}]".replace("[,", "[").replace(",]", "]")), name)
    except (ValueError, OverflowError, RecursionError):
        if text.count("[") != text.count("]"):
            raise InspectorError(f"{name}: its brackets do not pair up. Copy all of it again.") from None
        raise InspectorError(f"{name}: is not a list of whole numbers. Give ids, such as [12, 7, 903].") from None


def _lines(text: str, name: str, columns: int | None) -> np.ndarray:
    """Lines of one length are a table, as a line for each codebook or for each frame. Any others are one list."""
    lines = [words for line in text.replace(",", " ").splitlines() if (words := line.split())]
    ids = as_ids(np.array([int(word) for words in lines for word in words], np.int64), name)
    if len(lines) < 2 or len(set(map(len, lines))) > 1 or len(lines[0]) == 1:
        return ids
    shape = len(lines), len(lines[0])
    is_table = columns in shape if columns else min(shape) <= MOST_CODEBOOKS
    return ids.reshape(shape) if is_table else ids


def _token_strings(text: str, name: str, names: Mapping[str, int]) -> TokenText:
    # Each piece is a token and what follows it. Few of them differ, so each different one is read once.
    pieces = f"start>{text}".split("<")
    numbers: dict[str, int] = defaultdict(count().__next__)
    in_order = np.fromiter(map(numbers.__getitem__, pieces), np.int64, len(pieces))
    parts = [_token_and_words(piece) for piece in numbers]
    parts[0] = ("", parts[0][1])
    token_ids = np.array([_token_id(token, names) for token, _ in parts])
    if (token_ids == WORDS).all():
        raise InspectorError(f"{name}: has none of the preset's token strings ({listed(names)}). Choose another.")
    if not names and len(forms := {_form(parts[at][0]) for at in np.flatnonzero(token_ids != WORDS)}) > 1:
        raise InspectorError(f"{name}: mixes {listed(sorted(forms))}. Give a preset whose token_names number them.")
    places, sides = np.nonzero(np.array([[bool(token), bool(words)] for token, words in parts])[in_order])
    ids = np.where(sides == 0, token_ids[in_order[places]], WORDS)
    return TokenText(ids, {at: parts[in_order[places[at]]][sides[at]] for at in np.flatnonzero(ids == WORDS).tolist()})


def _token_and_words(piece: str) -> tuple[str, str]:
    """Either may be empty. The quotes and commas of a printed list are no words."""
    token = _TOKEN_END.match(piece)
    words = piece[token.end() :] if token else f"<{piece}"
    return f"<{token[0]}" if token else "", words.replace("\\n", " ").strip(" \t\r\n,'\"[]")


def _without_calls(text: str) -> str:
    """`tensor([1, 2], device='cuda:0')` as `([1, 2], )`."""
    return _KEYWORD.sub("", _CALL.sub(lambda call: "(" if _KNOWN_CALL.fullmatch(call[0]) else call[0], text))


def _form(token: str) -> str:
    return _NUMBERED_TOKEN.sub(r"\1N\3", token)


def _token_id(token: str, names: Mapping[str, int]) -> int:
    """With no names at all, a numbered token is its own number."""
    if token in names:
        return names[token]
    if not (match := _NUMBERED_TOKEN.fullmatch(token)):
        return WORDS
    form = f"{match[1]}N{match[3]}"
    return names.get(form, 0) + int(match[2]) if form in names or not names else WORDS
