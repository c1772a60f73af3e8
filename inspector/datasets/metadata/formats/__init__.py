"""The formats that metadata is saved in, and which of them a file has."""

from inspector.datasets.metadata.formats.audiocraft import Audiocraft
from inspector.datasets.metadata.formats.base import MetadataFormat
from inspector.datasets.metadata.formats.delimited import Delimited
from inspector.datasets.metadata.formats.file_lists import Fairseq, FileList
from inspector.datasets.metadata.formats.json_lines import JsonLines
from inspector.datasets.metadata.formats.kaldi import Kaldi
from inspector.datasets.metadata.formats.lhotse import Lhotse
from inspector.datasets.metadata.formats.parquet import Parquet
from inspector.datasets.metadata.formats.shards import Shards
from inspector.datasets.metadata.records import Manifest
from inspector.storage.files import File

# The first format that recognizes a file reads it. Delimited takes any file, so it stays last.
FORMATS: list[MetadataFormat] = [
    Parquet(),
    Shards(),
    Kaldi(),
    Lhotse(),
    Audiocraft(),
    JsonLines(),
    Fairseq(),
    FileList(),
    Delimited(),
]


def open_manifest(file: File) -> Manifest:
    return next(each for each in FORMATS if each.recognizes(file)).open(file)


def companions(location: str) -> list[str]:
    """The other files that reading this one may open. A server must be allowed to read them too."""
    return [companion for each in FORMATS for companion in each.companions(location)]
