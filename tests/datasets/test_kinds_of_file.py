"""Files that could be taken for another kind."""

import io
import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import inspector
from inspector.errors import InspectorError
from tests.builders import SPEECH, tone, wav
from tests.datasets.test_shards import write_tar


def npy(values):
    saved = io.BytesIO()
    np.save(saved, values)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "start", "message"),
    [
        ("a.arrow", b"", "no Arrow header"),
        ("a.idx", b"", "an index of a kind other"),
        ("a.pkl", pickle.dumps([1]), "a Python pickle"),
        ("a.bin", b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
    ],
)
def test_a_file_of_another_kind_is_named_even_if_it_has_a_memmaps_size(name, start, message):
    Path(name).write_bytes(start.ljust(6016 * 13 * 2, b"\1"))
    with pytest.raises(InspectorError, match=f"{name}: is .*{message}"):
        inspector.open_dataset(name)


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_pth_that_is_named_opens_as_a_pt_does(cli, is_zip):
    torch.save({"u0": [1, 2, 3], "u1": [4]}, "all.pth", _use_new_zipfile_serialization=is_zip)
    torch.save(torch.tensor([5, 6]), "one.pth", _use_new_zipfile_serialization=is_zip)
    try:
        torch.load("all.pth", weights_only=True)
    except pickle.UnpicklingError:  # torch 2.14 loads the old format, and 2.16 does not
        assert not is_zip
        for command in (["info", "all.pth"], ["run", SPEECH, "-m", "dac=all.pth"]):
            assert "all.pth: is damaged, or is in torch's old format" in cli(*command).stderr
        return
    rows = [*inspector.open_dataset("all.pth"), *inspector.open_dataset("one.pth")]
    found = {row.id: row.codes.values[:, 0].tolist() for row in rows}
    assert found == {"u0": [1, 2, 3], "u1": [4], "one": [5, 6]}
    assert "the rows' own, 1 record" in cli("info", "one.pth").stdout


@pytest.mark.parametrize("path", ["tars/a.tar", "tars", "tables/a.parquet", "tables"])
def test_a_speakers_vector_beside_audio_is_codes_only_on_request(path):
    wav("a.wav", tone(440))
    sound, vector = Path("a.wav").read_bytes(), np.linspace(0, 1, 192, dtype="f4")
    Path("tars").mkdir(), Path("tables").mkdir()
    write_tar("tars/a.tar", {"a.wav": sound, "a.spk_emb.npy": npy(vector)})
    pq.write_table(pa.table({"audio_data": [sound], "spk_emb": [vector]}), "tables/a.parquet")
    (row,) = inspector.open_dataset(path)
    assert not row.tracks and row.open_source().audio.duration > 0
    assert inspector.open_dataset(path, codes_field="spk_emb")[0].frames == 192
