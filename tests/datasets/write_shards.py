"""Remakes tests/datasets/shards with the real writers, which the tests themselves do not need:

    pip install datasets lhotse webdataset
    python -m tests.datasets.write_shards

Each set has the same four clips: clip i is a tone of 300 * (i + 1) Hz that lasts 0.3 + 0.1 * i seconds.
"""

import io
import os
import shutil
import tempfile
from pathlib import Path

import datasets
import lhotse
import numpy as np
import pandas as pd
import soundfile
import webdataset

OUT = Path(__file__).absolute().with_name("shards")
RATE = 8000
TEXTS = ["one", "two", "three", "four"]


def tone(clip):
    return 0.3 * np.sin(2 * np.pi * 300 * (clip + 1) * np.arange(2400 + 800 * clip) / RATE)


def encoded(clip, form="FLAC"):
    file = io.BytesIO()
    soundfile.write(file, tone(clip), RATE, format=form)
    return file.getvalue()


def hugging_face():
    audio = [{"bytes": encoded(clip), "path": f"{clip}.flac" if clip % 2 else None} for clip in range(4)]
    # As in GigaSpeech, the times tell where each clip was cut from.
    columns = {"audio": audio, "text": TEXTS, "begin_time": [10.0] * 4, "end_time": [11.0] * 4}
    rows = datasets.Dataset.from_dict(columns).cast_column("audio", datasets.Audio(decode=False))
    (OUT / "hub/data").mkdir(parents=True)
    for shard in range(2):
        rows.shard(2, shard, contiguous=True).to_parquet(OUT / f"hub/data/train-0000{shard}-of-00002.parquet")
    splits = datasets.DatasetDict(dev=rows.select([0]), train=rows.select([1, 2, 3]))
    splits.save_to_disk(OUT / "saved", num_shards={"dev": 1, "train": 2})
    datasets.load_from_disk(OUT / "saved/train").map(lambda row: {"text": "cached"})  # leaves a cache beside the shards


def cosyvoice():
    (OUT / "cosyvoice").mkdir()
    names = ["parquet_000000000.tar", "parquet_000000001.tar"]
    for name, clips in zip(names, ([0, 1], [2, 3]), strict=True):
        rows = [
            {"utt": f"u{it}", "wav": f"/gone/u{it}.flac", "audio_data": encoded(it), "text": TEXTS[it], "spk": "a"}
            | {"utt_embedding": [0.5, 0.25], "spk_embedding": [0.5, 0.75]}
            for it in clips
        ]
        pd.DataFrame(rows).to_parquet(OUT / "cosyvoice" / name)
    (OUT / "cosyvoice/data.list").write_text("".join(f"data/train/parquet/{it}\n" for it in names), encoding="utf-8")


def web_dataset():
    (OUT / "webdataset").mkdir()
    with webdataset.ShardWriter(str(OUT / "webdataset/EN-%06d.tar"), maxcount=2, verbose=0, mtime=0) as shards:
        for clip, text in enumerate(TEXTS):
            about = {"id": f"EN_{clip}", "wav": f"EN/{clip}.mp3", "text": text, "duration": len(tone(clip)) / RATE}
            shards.write({"__key__": f"EN_{clip}", "mp3": encoded(clip, "MP3"), "json": about})


def shar():
    """The cuts are spans of the second channel of one recording."""
    signal = np.concatenate([tone(clip) for clip in range(4)])
    soundfile.write("talk.wav", np.stack([np.zeros_like(signal), signal], 1), RATE)
    recording, start, cuts = lhotse.Recording.from_file("talk.wav"), 0.0, []
    for clip, text in enumerate(TEXTS):
        seconds = len(tone(clip)) / RATE
        said = lhotse.SupervisionSegment(f"s{clip}", "talk", 0, seconds, channel=1, text=text, speaker="a")
        cuts.append(lhotse.MonoCut(f"talk.{clip}", start, seconds, 1, [said], recording=recording))
        start = round(start + seconds, 3)
    (OUT / "shar").mkdir()
    lhotse.CutSet.from_cuts(cuts).to_shar(OUT / "shar", {"recording": "flac"}, shard_size=2)


if __name__ == "__main__":
    shutil.rmtree(OUT, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for write in (hugging_face, cosyvoice, web_dataset, shar):
            write()
