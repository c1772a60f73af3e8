"""A selection at a glance: how long its rows are, and which characters and words its text has."""

import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.spans import units_a_second
from inspector.datasets.search.columns import fitted
from inspector.datasets.search.fields import Fields
from inspector.datasets.search.sql import connect
from inspector.datasets.search.words import words_sql
from inspector.jobs import Job
from inspector.storage.locations import redacted

SAMPLED_ROWS = 50_000  # whose text is read, unless all of it is asked for
MOST_CHARACTERS = 20_000
MOST_WORDS = 100
ROWS_AT_ONCE = 20_000
MOST_UNMERGED = 2_000_000  # counts of words that wait to be added up
STRAY_SHARE = 0.01  # of all letters: a script with fewer is there by mistake, as a Cyrillic letter in English is
CJK_NAMES = ("CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "BOPOMOFO")  # they are written together
CONTROL_NAMES = {"\0": "NULL", "\t": "TAB", "\n": "LINE FEED", "\r": "CARRIAGE RETURN", "\x7f": "DELETE"}
UNNAMED = {"Cc": "CONTROL CHARACTER", "Co": "PRIVATE USE CHARACTER"}


@dataclass(frozen=True)
class Lengths:
    """In seconds, of the rows that have one."""

    rows: int
    total: float
    shortest: float
    median: float
    longest: float


@dataclass(frozen=True)
class Character:
    text: str
    count: int
    name: str
    is_visible: bool
    oddity: str | None  # why it may be there by mistake


@dataclass(frozen=True)
class TextOverview:
    rows_read: int  # fewer than were selected, if they are a sample
    empty: int  # of those rows
    characters: int
    alphabet: list[Character]  # the commonest first
    words: int
    vocabulary: int
    said_once: int
    rarest: list[tuple[str, int]]


def stated_seconds(dataset: Dataset, job: Job) -> np.ndarray:
    """What each row's duration field says, or NaN. It reads none of the store."""
    fields = dataset.fields(job)
    name = fields.find(dataset.stated.duration_field or "duration") if fields else None
    if fields is None or name is None:
        return np.full(len(dataset), np.nan)
    return fitted(fields.numbers(name), len(dataset), np.nan) / units_a_second(name)


def lengths_of(seconds: np.ndarray) -> Lengths | None:
    seconds = seconds[np.abs(seconds) < 1e15]
    if not len(seconds):
        return None
    return Lengths(len(seconds), *(float(measure(seconds)) for measure in (np.sum, np.min, np.median, np.max)))


def text_overview(fields: Fields, name: str, selected: np.ndarray, read_all: bool, job: Job) -> TextOverview:
    rows = np.flatnonzero(selected)
    if len(rows) > SAMPLED_ROWS and not read_all:
        rows = np.random.default_rng(0).choice(rows, SAMPLED_ROWS, replace=False)
        selected = np.zeros_like(selected)
        selected[rows] = True
    characters = np.zeros(0x110000, np.int64)
    words = [pa.table({"word": pa.array([], pa.string()), "count": pa.array([], pa.int64())})]
    filled = unmerged = 0
    with connect() as database:
        for texts in fields.texts(name, fitted(selected, fields.count, False), ROWS_AT_ONCE):
            job.step("Counting characters and words", filled / len(rows))
            filled += int(np.count_nonzero(pc.binary_length(texts)))
            shown = list(map(redacted, texts.to_pylist()))  # or a URL's signature would be among the rarest words
            points = np.bincount(np.frombuffer("".join(shown).encode("utf-32-le"), "<u4"))
            characters[: len(points)] += points
            database.register("texts", pa.table({"text": shown}))
            sql = f"SELECT word, count(*) AS count FROM (SELECT unnest({words_sql('text')}) AS word FROM texts)"
            words.append(database.sql(f"{sql} GROUP BY word").to_arrow_table().cast(words[0].schema))
            if (unmerged := unmerged + len(words[-1])) > MOST_UNMERGED:
                words, unmerged = [_added_up(words)], 0
    vocabulary = _added_up(words)
    counts = vocabulary["count"].to_numpy()
    rarest = vocabulary.sort_by([("count", "ascending"), ("word", "ascending")])[:MOST_WORDS]
    return TextOverview(
        rows_read=len(rows),
        empty=len(rows) - filled,
        characters=int(characters.sum()),
        alphabet=_alphabet(Counter({chr(point): int(characters[point]) for point in np.flatnonzero(characters)})),
        words=int(counts.sum()),
        vocabulary=len(counts),
        said_once=int((counts == 1).sum()),
        rarest=[(each["word"], each["count"]) for each in rarest.to_pylist()],
    )


def _added_up(words: list[pa.Table]) -> pa.Table:
    sums = pa.concat_tables(words).group_by("word").aggregate([("count", "sum")])
    return pa.table({"word": sums["word"], "count": sums["count_sum"]})


def _alphabet(counts: Counter[str]) -> list[Character]:
    scripts: Counter[str] = Counter()
    for character, count in counts.items():
        if script := _script(character):
            scripts[script] += count
    strays = {script for script, count in scripts.items() if count < STRAY_SHARE * scripts.total()}
    return [_described(character, count, strays) for character, count in counts.most_common(MOST_CHARACTERS)]


def _described(character: str, count: int, stray_scripts: set[str]) -> Character:
    category = unicodedata.category(character)
    name = unicodedata.name(character, CONTROL_NAMES.get(character) or UNNAMED.get(category, "UNKNOWN CHARACTER"))
    is_visible = category[0] not in "CZ" and not any(part in name for part in ("VARIATION SELECTOR", "FILLER", "BLANK"))
    oddity = None
    if not is_visible and character != " ":
        oddity = "an unusual space" if category == "Zs" else "invisible"
    elif character == "\N{REPLACEMENT CHARACTER}":
        oddity = "left by a wrong encoding"
    elif name.startswith("COMBINING"):
        oddity = "an accent apart from its letter"
    elif _script(character) in stray_scripts:
        oddity = "from another script"
    return Character(character, count, name, is_visible, oddity)


def _script(character: str) -> str | None:
    """Of a letter: the first word of its name, such as LATIN."""
    if unicodedata.category(character) not in ("Lu", "Ll", "Lo"):
        return None
    name = unicodedata.name(character, "")
    return "CJK" if name.startswith(CJK_NAMES) else name.partition(" ")[0]
