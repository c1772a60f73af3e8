import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from inspector.extract import on_ray
from inspector.extract.output_folder import open_folder
from inspector.extract.resume import JOB_FILE
from tests.conftest import ROOT
from tests.loopback import isolated


@pytest.mark.slow
def test_two_nodes_of_which_one_is_killed_write_to_s3_what_one_machine_writes(tmp_path):
    inner = [Path(__file__).with_name("two_nodes.py"), "--basetemp", tmp_path / "inner", "-p", "no:cacheprovider"]
    result = subprocess.run(
        isolated(sys.executable, "-m", "pytest", *inner), cwd=ROOT, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0 and "1 passed" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize("address", ["127.0.0.1:9", "ray://127.0.0.1:9", "lcoal"])
def test_a_wrong_address_is_refused_at_once(cli, media, address):
    result = cli("extract", media, "-m", "mel-codec", "-o", "out", "--ray", address)
    assert result.returncode == 2 and "cannot be joined" in result.stderr and not Path("out").exists()


def test_without_ray_the_way_to_get_it_is_given(cli, media, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setitem(sys.modules, "ray.data", None)
    result = cli("extract", media, "-m", "mel-codec", "-o", "out", "--ray", "local")
    assert result.returncode == 2 and "pip install '.[ray]'" in result.stderr


def test_an_actor_gives_up_on_a_shard_that_kills_every_worker_and_on_storage_that_is_not_shared(monkeypatch):
    monkeypatch.setattr(on_ray._Actor, "_load", sys.exit)  # so Ray itself is never reached
    actor = on_ray._Actor(SimpleNamespace(output="out"), "media", 1, 0, "run")
    assert "cannot be seen from" in str(actor._outcome([3]))
    open_folder("out").write(JOB_FILE, b"{}")
    for _ in range(5):
        with pytest.raises(SystemExit):
            actor._outcome([3])
    assert "000003.jsonl: 5 workers died" in str(actor._outcome([3]))
