"""The samples as a user's project folder, and the commands that made its stores."""

import hashlib
import json
import lzma
import os
import shutil
from pathlib import Path

SAMPLES = Path(__file__).with_name("samples")
WRITTEN_AT = "/srv/sample"  # a made-up folder, which the samples' absolute paths begin with
MODIFIED_NS = 1_700_000_000 * 10**9  # the release knows a store's version by its files' times

SHARDS = ["--shard-size", "2", "--workers", "1"]
BOTH_MODELS = ["-m", "plugins.py:Level", "-m", "mel-codec"]
BOTH_KINDS = ["--track", "Level.tokens", "--track", "Level.peaks", "--track", "mel-codec.tokens"]
LATENTS = ["--track", "mel-codec.tokens", "--track", "mel-codec.embeddings"]
EXTRACTIONS = {
    "memmap": ["extract", "clips.jsonl", *BOTH_MODELS, *BOTH_KINDS, "--max-frames", "24", *SHARDS],
    "parquet": ["extract", "clips.jsonl", "-m", "mel-codec", *LATENTS, *SHARDS],
    "memmap-shards": ["extract", "media", "-m", "mel-codec", "--max-frames", "40", "--keep-shards", *SHARDS],
    "parquet-shards": ["extract", "clips.jsonl", "-m", "mel-codec", "--keep-shards", *SHARDS],
    "mimi": ["extract", "clips.jsonl", "-m", "mimi", "--max-frames", "24", *SHARDS],
}
AUDIT = ["audit", "stores/faults", "--listen", "all", "--json"]
UNFINISHED_AUDIT = [*AUDIT, "--rows", "0-9"]
MAP = ["map", "stores/memmap", "--projection", "pca"]


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def checksums(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def copy_project(folder):
    """Copies the samples to `folder`, as they would be if the release had written them there."""
    shutil.copytree(SAMPLES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    for packed in list(folder.rglob("*.xz")):
        packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
        packed.unlink()
    replacements = _replacements(folder)
    for path in sorted(folder.rglob("*"), reverse=True):  # a folder's files before the folder itself
        if path.suffix in (".json", ".jsonl", ".csv") or path.parent.name == "done":
            path.write_bytes(_replace(path.read_bytes().decode(), replacements).encode())
        os.utime(path, ns=(MODIFIED_NS, MODIFIED_NS))
        path.rename(path.with_name(_replace(path.name, replacements)))
    for path in folder.glob("unfinished/*/.work/done/*"):  # a receipt holds its parts' sizes, which the paths change
        receipt = read_json(path)
        receipt["sizes"] = {name: (path.parents[2] / "shards" / name).stat().st_size for name in receipt["sizes"]}
        path.write_text(json.dumps(receipt) + "\n")
    return folder


def _replacements(folder):
    """Audits are filed under digests of the store's path, so each digest is made again as the release made it."""
    replacements = {WRITTEN_AT: folder.resolve().as_posix()}
    for digest, text in read_json(SAMPLES / "digests.json").items():
        replacements[digest] = hashlib.sha256(_replace(text, replacements).encode()).hexdigest()[:32]
    return replacements


def _replace(text, replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def released_surface():
    return read_json(SAMPLES.with_name("surface.json"))
