"""The concordance of every word in recorded speech, against the transcripts; and its speed on full rows."""

import json
import sys
import tempfile
import time
from itertools import groupby
from pathlib import Path

import numpy as np

import inspector
from inspector.concordance.search import Concordance
from inspector.datasets.dataset import Dataset
from inspector.jobs import Background
from tests.builders import random_rows, store

PAD, FULL_ROWS = 2048, 5000


def words_of(text: str) -> set[str]:
    return set("".join(it if it.isalpha() or it == "'" else " " for it in text.upper()).split())


def rows_with(dataset: Dataset, word: str) -> set[int]:
    concordance = Concordance(dataset, 0, word)
    concordance.search()
    return {hit.row for hit in concordance.hits}


def check_words(speech: Path, folder: Path) -> bool:
    """The search must agree exactly with what the model spelled. The model may differ from the transcripts."""
    records = [json.loads(line) for line in (speech / "manifest.jsonl").read_text().splitlines()]
    letters = [inspector.run(speech / record["path"], "wav2vec2").tracks["tokens"] for record in records]
    frames, labels = max(map(len, letters)), letters[0].labels
    rows = np.stack([np.pad(each.values, [(0, frames - len(each)), (0, 0)], constant_values=PAD) for each in letters])
    layout = {"max_frames": frames, "columns": 1, "semantic_columns": 1, "semantic_labels": labels, "pad": PAD}
    dataset = inspector.open_dataset(store(folder, rows, records), **layout)
    said = [words_of(record["text"]) for record in records]
    spelled = [words_of("".join(labels[id_] for id_, _ in groupby(each.values[:, 0]))) for each in letters]

    words = set().union(*said)
    found = {(word, row) for word in words for row in rows_with(dataset, word)}
    right, heard = (
        {(word, row) for row, each in enumerate(texts) for word in each & words} for texts in (said, spelled)
    )
    print(
        f"Concordance of {len(words)} words in {len(records)} clips: {len(found & right)} of the {len(right)} clips "
        f"that say a word are found, with {len(found - right)} that do not; {len(found ^ heard)} differ from what "
        "wav2vec2 spelled (target 0)"
    )
    return found == heard


def time_search(folder: Path) -> None:
    path = store(folder, random_rows([6000] * 50))
    Path(path).write_bytes(Path(path).read_bytes() * (FULL_ROWS // 50))
    concordance = Concordance(inspector.open_dataset(path), 1, "1432")
    start, search = time.perf_counter(), Background(concordance.search)
    while not concordance.hits and not search.wait(0.001):
        pass
    first = time.perf_counter() - start
    search.result()
    whole, size = time.perf_counter() - start, Path(path).stat().st_size
    print(f"Concordance in {size / 1e6:.0f} MB: first hits after {first * 1000:.0f} ms, and all after {whole:.1f} s")


def main(media: str) -> bool:
    """`media` holds `speech/`, whose manifest gives each clip's `path` and `text`."""
    with tempfile.TemporaryDirectory() as folder:
        time_search(Path(folder, "codes"))
        return check_words(Path(media, "speech"), Path(folder, "letters"))


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
