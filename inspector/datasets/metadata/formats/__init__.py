"""A reader for each way that people save metadata. A file is known by its content."""

from functools import partial

from inspector.datasets.metadata.formats import delimited, json_lines, kaldi, parquet
from inspector.datasets.metadata.formats.lines import first_text
from inspector.datasets.metadata.records import Manifest
from inspector.errors import InspectorError
from inspector.storage.files import File


def open_manifest(file: File) -> Manifest:
    if parquet.is_parquet(file):
        return Manifest(file.location, file.version, partial(parquet.batches, [file]))
    text = first_text(file)
    if "\0" in text:
        raise InspectorError(f"{file.name}: is not text. Save the metadata as JSONL, CSV, TSV or Parquet.")
    if kaldi.companions(file.location):
        return kaldi.manifest(file)
    reader = json_lines if json_lines.is_json(file, text) else delimited
    return Manifest(file.location, file.version, partial(reader.batches, file))
