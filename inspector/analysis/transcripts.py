"""How a transcript differs from what a recogniser heard. Letter case and punctuation do not count."""

import unicodedata
from itertools import groupby
from typing import NamedTuple


class Words(NamedTuple):
    text: str
    differs: bool


def normalised(text: str) -> str:
    """An apostrophe is dropped, and any other punctuation parts words."""
    letters = unicodedata.normalize("NFKC", text).casefold().replace("'", "").replace("\u2019", "")
    return " ".join("".join(" " if unicodedata.category(each)[0] == "P" else each for each in letters).split())


def character_error_rate(transcript: str, heard: str) -> float | None:
    """Edits for each character of the transcript, so it can be over 1. None if the transcript has no words."""
    import jiwer

    reference = normalised(transcript)
    return float(jiwer.cer(reference, normalised(heard))) if reference else None


def compared(transcript: str, heard: str) -> tuple[list[Words], list[Words]]:
    """Both texts, as runs of words that the other has or lacks."""
    import jiwer

    found = jiwer.process_words(normalised(transcript), normalised(heard))
    ours, theirs = [], []
    for differs, group in groupby(found.alignments[0], key=lambda chunk: chunk.type != "equal"):
        chunks = list(group)
        if words := found.references[0][chunks[0].ref_start_idx : chunks[-1].ref_end_idx]:
            ours.append(Words(" ".join(words), differs))
        if words := found.hypotheses[0][chunks[0].hyp_start_idx : chunks[-1].hyp_end_idx]:
            theirs.append(Words(" ".join(words), differs))
    return ours, theirs
