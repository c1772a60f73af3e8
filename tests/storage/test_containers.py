import io
import tarfile

import numpy as np
import pyarrow as pa
import pytest

from inspector.errors import InspectorError
from inspector.storage.containers.arrow import ArrowFile, is_arrow
from inspector.storage.containers.tar import is_tar, tar_members
from inspector.storage.files import File


def write_tar(path, members, **options):
    with tarfile.open(path, "w", **options) as archive:
        for name, data in members.items() if isinstance(members, dict) else members:
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return path


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tars_members_are_ranges_of_it(tmp_path, form):
    members = {"./v1.0/é.stoks.npy": b"ids", "v1.0/._é.wav": b"hidden", "x" * 200 + ".wav": bytes(range(256)) * 3}
    tar = File(str(write_tar(tmp_path / "a.tar", members, format=form)))
    first, last = tar_members(tar)
    assert is_tar(tar)
    assert (first.key, first.ending, first.read(tar)) == ("v1.0/é", "stoks.npy", b"ids")
    assert (last.key, last.read(tar)) == ("x" * 200, bytes(range(256)) * 3)


@pytest.mark.parametrize("kept", [700, 1536, 1600])
def test_a_tar_that_is_cut_short_is_refused(tmp_path, kept):
    path = write_tar(tmp_path / "a.tar", {"a.wav": bytes(1000), "b.wav": bytes(1000)}, format=tarfile.GNU_FORMAT)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InspectorError, match=r"a\.tar: is not a whole tar"):
        tar_members(File(str(path)))


@pytest.mark.parametrize("binary", [pa.binary(), pa.large_binary(), pa.binary_view()])
@pytest.mark.parametrize("writer,compression", [(pa.ipc.new_stream, None), (pa.ipc.new_file, "zstd")])
def test_an_arrow_file_gives_the_columns_and_cells_that_are_asked_for(tmp_path, writer, compression, binary):
    sounds = [b"a" * 50_000, None, b"", b"d" * 70_000, b"e" * 20]
    audio = pa.StructArray.from_arrays([pa.array(sounds, binary), pa.array(list("abcde"))], ["bytes", "path"])
    codes = [[[1, 2]], [], None, [[3], [4]], [[5]]]
    table = pa.table({"audio": audio, "codes": codes, "speaker": pa.array(list("xyxyx")).dictionary_encode()})
    with writer(tmp_path / "a.arrow", table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as out:
        out.write_table(table, 3)
    file = File(str(tmp_path / "a.arrow"))
    arrow = ArrowFile(file)
    assert is_arrow(file)
    assert (arrow.starts, arrow.schema) == ([0, 3, 5], table.schema)
    assert arrow.batch(0, ["codes"]).to_pydict() == {"codes": codes[:3]}
    assert arrow.batch(1, ["audio.path", "speaker"]).to_pylist()[0] == {"audio": {"path": "d"}, "speaker": "y"}
    assert arrow.batch(1, []).num_rows == 2
    cells = [arrow.cell(row, "audio.bytes") for row in range(5)]
    assert [file.read(*cell) if isinstance(cell, tuple) else cell for cell in cells] == sounds


def test_an_arrow_file_that_is_cut_short_is_refused_and_a_memmap_is_not_arrow(tmp_path):
    table = pa.table({"codes": [list(range(500))]})
    with pa.ipc.new_stream(tmp_path / "a.arrow", table.schema) as out:
        out.write_table(table)
    (tmp_path / "a.arrow").write_bytes((tmp_path / "a.arrow").read_bytes()[:2000])
    with pytest.raises(InspectorError, match="not a whole Arrow file"):
        ArrowFile(File(str(tmp_path / "a.arrow")))
    np.full(100, -1, np.int32).tofile(tmp_path / "a.bin")
    assert not is_arrow(File(str(tmp_path / "a.bin")))
