"""Remakes the Arrow and WebDataset files in store_files/ with their own projects' writers.

Install `datasets` and `webdataset` anywhere on the path, and run `python -m tests.datasets.write_store_files`.
"""

import io
import shutil
import wave
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "store_files"
LENGTHS = [12, 30, 21, 9, 17]
CLIPS = [np.random.default_rng(length).integers(0, 1024, (length, 4)) for length in LENGTHS]
IDS = [f"clip{number}" for number in range(len(CLIPS))]


def silence(frames):
    """A WAV file of one sample for each frame, so that its length tells which clip it is."""
    stream = io.BytesIO()
    with wave.open(stream, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(2 * 100 * frames))
    return stream.getvalue()


def write_arrow():
    import datasets

    columns = {"id": IDS, "input_ids": [[7, 8]] * len(IDS), "labels": [clip.T.tolist() for clip in CLIPS]}
    lists = datasets.Dataset.from_dict(columns | {"audio": [{"bytes": silence(n), "path": None} for n in LENGTHS]})
    datasets.DatasetDict(train=lists).save_to_disk(FOLDER / "saved", num_shards={"train": 2})
    features = datasets.Features(id=datasets.Value("string"), codes=datasets.Array2D((None, 4), "int16"))
    arrays = datasets.Dataset.from_dict({"id": IDS, "codes": CLIPS}, features)
    arrays.save_to_disk(FOLDER / "arrays")
    arrays.to_parquet(FOLDER / "arrays.parquet")


def write_webdataset():
    import torch
    import webdataset

    (FOLDER / "tars").mkdir()
    with webdataset.ShardWriter(str(FOLDER / "tars/train-%03d.tar"), maxcount=3, verbose=0, mtime=0) as shards:
        for id_, clip in zip(IDS, CLIPS, strict=True):
            codes = {"atoks.npy": clip.T.astype("int16"), "stoks.npy": clip[::3, 0].astype("int16")}
            shards.write({"__key__": id_, "wav": silence(len(clip)), "json": {"text": f"in {id_}"}} | codes)
    with webdataset.TarWriter(str(FOLDER / "tensors.tar.gz"), mtime=0) as tar:
        for id_, clip in zip(IDS, CLIPS, strict=True):
            tar.write({"__key__": id_, "pth": torch.tensor(clip), "txt": f"in {id_}"})


if __name__ == "__main__":
    for name in ("saved", "arrays", "tars"):
        shutil.rmtree(FOLDER / name, ignore_errors=True)
    write_arrow()
    write_webdataset()
