import os
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

import httpx
import pytest

from tests.builders import tone, wav
from tests.conftest import ROOT, free_ports


@pytest.mark.slow
def test_a_wheel_serves_the_app_with_its_assets_and_stops_cleanly(tmp_path):
    def python(*arguments):
        subprocess.run([sys.executable, "-m", *arguments], check=True, capture_output=True)

    python("build", "--no-isolation", "--outdir", "dist", ROOT)  # the wheel is built from the source archive
    python("pip", "install", "--no-deps", "--no-index", "--target", "site", *tmp_path.glob("dist/*.whl"))
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "INSPECTOR_PASSWORD": "secret"}
    command = [sys.executable, "site/bin/inspector"]

    info = subprocess.run([*command, "info", "demo"], env=environment, capture_output=True, text=True)
    assert str(tmp_path / "site/inspector/assets/demo/metas_val.jsonl") in info.stdout

    serve = [*command, "serve", "--port", str(free_ports(1)[0]), "--auth", "ada"]
    with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().split()[-1]) as client:
                client.post("login", data={"username": "ada", "password": "secret"})
                assert "examples/video.mp4" in client.get("config").text
                assert "class Player" in client.get("inspector/widgets/v/sound/player.js").text
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


def test_redirected_output_is_utf8_where_the_default_is_that_of_windows():
    command = [sys.executable, "-m", "inspector", "info", wav("録音.wav", tone(440)), "欠落.wav"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert "録音.wav" in done.stdout.decode()
    assert "欠落.wav: no such file" in done.stderr.decode()


def test_make_run_compiles_the_libraries_and_our_source_where_python_would_not():
    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, name)
    venv.create(".venv")
    libraries = next(Path(".venv/lib").glob("python*/site-packages"))
    Path("inspector").mkdir()
    Path("inspector/ours.py").touch()
    (libraries / "theirs.py").touch()
    (libraries / "broken.py").write_text("print 'Python 2'")
    Path(".venv/bin/inspector").symlink_to(shutil.which("true"))
    Path(".venv/installed").touch()

    subprocess.run(["make", "run"], env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}, check=True)
    assert list(Path("inspector/__pycache__").glob("ours.*.pyc"))
    assert list(libraries.glob("__pycache__/theirs.*.pyc"))
