from pathlib import Path

import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

import inspector
from inspector.settings import ASSETS, Settings
from inspector.ui.app.endpoints import FOLDERS
from inspector.ui.app.server import ServerOptions, launch
from inspector.ui.workspace import Workspace
from tests.builders import SPEECH
from tests.conftest import free_ports


@pytest.mark.slow
def test_a_client_runs_a_model_and_decodes_a_row_behind_the_login(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    server = launch(Workspace(Settings()), ServerOptions(port=free_ports(1)[0], login=("ada", "secret")))
    try:
        client = Client(
            server.url, auth=("ada", "secret"), analytics_enabled=False, download_files="out", verbose=False
        )
        assert set(client.view_api(return_format="dict")["named_endpoints"]) == {"/run", "/decode"}

        (result,) = inspector.load_tracks(client.predict(handle_file(SPEECH), "mel-codec", api_name="/run"))
        np.testing.assert_array_equal(
            result.tracks["tokens"].values, inspector.run(SPEECH, "mel-codec").tracks["tokens"].values
        )
        decoded = inspector.open_clip(client.predict("demo", 4, api_name="/decode")).audio.read()
        np.testing.assert_allclose(
            decoded, inspector.decode(inspector.open_dataset("demo")[4], "mel-codec").read(), atol=1e-4
        )

        Path("page.wav").write_text("<html>")
        for name, arguments, reason in [
            ("/run", (handle_file("page.wav"), "mel-codec"), "page.wav: this is a web page"),
            ("/run", (handle_file(SPEECH), "whisper=/weights"), "no such model"),
            ("/run", (handle_file(SPEECH), "whisper", [], {"centroids": "/a.npy"}), "that a visitor may set"),
            ("/decode", ("demo", 48), "has no row 48"),
            ("/decode", (str(tmp_path / "my data" / "lost.bin"), 0), "^lost.bin: "),
            ("/decode", ("/", 0), "outside the folders"),
            ("/decode", ("demo", 0, "evil.py:Codec"), "no such codec"),
        ]:
            with pytest.raises(AppError, match=reason) as raised:
                client.predict(*arguments, api_name=name)
            assert str(tmp_path) not in str(raised.value) and str(ASSETS) not in str(raised.value)
        client.close()
    finally:
        server.close()


def test_tracks_show_as_a_picture_in_a_notebook():
    result = inspector.run(SPEECH, "mel-codec")
    whole, part = result._repr_png_(), result.tracks["tokens"].frames(10, 30)._repr_png_()
    assert whole.startswith(b"\x89PNG") and part.startswith(b"\x89PNG") and whole != part
    assert result.tracks["tokens"].frames(0, 0)._repr_png_() is None


@pytest.mark.parametrize(
    "folder", ["/srv/my data", "/srv/data (copy)/run", "/runs/12:30:00/codes", "/runs/lr=1e-3,bs=8/a", r"C:\data\run"]
)
def test_an_error_keeps_its_words_and_loses_its_folders(folder):
    message = "{0}a.bin: does not fit {0}b.jsonl (25 frames/s), and {0}c.bin, of 3 kB/s, is 1 / 2 of it."
    assert FOLDERS.sub("", message.format(f"{folder}/")) == message.format("")
