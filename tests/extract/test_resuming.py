"""Jobs that are cut short, and folders that must not be written to."""

import errno
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import s3fs

import inspector
from inspector import InspectorError
from inspector.extract import output_folder, parts, progress
from inspector.extract.resume import FrozenJob, Totals
from inspector.media.audio import AudioBuffer
from inspector.storage import locations
from tests.builders import noise, wav
from tests.conftest import ROOT
from tests.extract.conftest import contents, manifest, plugin, records, steady

COMMAND = ["extract", "media", "-m", "mel-codec", "--max-frames", "40", "--shard-size", "4", "--workers", "1", "-o"]
BOTH_STORES = ["--track", "mel-codec.tokens", "--track", "mel-codec.embeddings"]
# Dies, with no clean-up, just before the file that it is given would appear.
KILLED = """
import os, pathlib, signal, sys
from inspector.cli import main
replace = pathlib.Path.replace
pathlib.Path.replace = lambda a, b: os.kill(os.getpid(), signal.SIGKILL) if b.match(sys.argv[1]) else replace(a, b)
main(sys.argv[2:])
"""


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def stopped(cli, monkeypatch, *command):
    """Runs until the first shard is done."""
    write = parts.write_receipt

    def failing(folder, shard, receipt):
        if shard:
            raise InspectorError("Stopped.")
        write(folder, shard, receipt)

    with monkeypatch.context() as patch:
        patch.setattr(parts, "write_receipt", failing)
        assert "Stopped" in cli(*command).stderr


@pytest.mark.parametrize("file", ["out/shards/000001.bin", "out/layout.json"])
def test_after_kill_9_the_same_command_gives_the_same_result(cli, media, file):
    cli(*COMMAND, "unbroken")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    assert (
        subprocess.run([sys.executable, "-c", KILLED, file, *COMMAND, "out"], env=environment).returncode
        == -signal.SIGKILL
    )
    assert list(Path("out").rglob("*.partial")) and not Path("out/layout.json").exists()
    with pytest.raises(InspectorError, match="has not finished"):
        inspector.open_dataset("out")
    Path("media/0.wav").unlink()  # its shard is done
    wav("media/late.wav", noise(999))  # the list is frozen

    assert cli(*COMMAND, "out").returncode == 1
    assert contents("out") == contents("unbroken")


def test_a_full_disk_at_any_write_loses_nothing(cli, media, monkeypatch):
    cli(*COMMAND, "unbroken", *BOTH_STORES)
    for room in itertools.count():
        writes = itertools.count()
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", lambda _: next(writes) < room or no_space())  # noqa: B023
            result = cli(*COMMAND, room, *BOTH_STORES)
        if result.returncode == 1:
            break
        assert result.returncode == 2 and "No space left" in result.stderr
        assert not Path(f"{room}/layout.json").exists()
        assert cli(*COMMAND, room, *BOTH_STORES).returncode == 1
        assert contents(str(room)) == contents("unbroken")
    assert room >= 18


def test_a_job_that_is_stopped_while_it_tidies_is_finished_by_the_same_command(cli, media, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(output_folder.shutil, "rmtree", lambda path, **_: Path(path).name == "shards" and no_space())
        assert cli(*COMMAND, "out").returncode == 2
    assert cli(*COMMAND, "out").returncode == 1
    assert sorted(contents("out")) == ["data.bin", "errors.jsonl", "layout.json", "metas.jsonl"]


def test_a_fault_of_the_machine_is_never_blamed_on_a_file(cli, media, monkeypatch):
    write = AudioBuffer.write
    with monkeypatch.context() as patch:
        patch.setattr(AudioBuffer, "write", lambda tape, *rest: write(tape, *rest) if tape.channels > 1 else no_space())
        result = cli(*COMMAND, "out")
    assert result.returncode == 2 and "on this machine (No space left" in result.stderr
    cli(*COMMAND, "out")
    assert [error["id"] for error in records("out/errors.jsonl")] == ["2b"]

    steady("media/4.wav", 1.0)
    result = cli("extract", media, "-m", plugin("Wearing"), "-o", "worn")
    assert result.returncode == 2 and "the device is lost" in result.stderr


def test_a_dead_link_is_skipped_but_an_s3_outage_stops_the_job(cli, media, monkeypatch):
    monkeypatch.setattr(locations, "RETRY_PAUSES", ())
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    s3fs.S3FileSystem.clear_instance_cache()
    for url, status in {"http://127.0.0.1:9/a.wav": 1, "s3://team/a.wav": 2}.items():
        listing = manifest("m.jsonl", [{"path": "media/0.wav"}, {"path": url}])
        result = cli("extract", listing, "-m", "mel-codec", "-o", status)
        assert result.returncode == status and Path(f"{status}/layout.json").exists() == (status == 1)
    assert "cannot be reached" in result.stderr
    s3fs.S3FileSystem.clear_instance_cache()


def test_a_part_that_has_lost_its_end_is_made_again(cli, media, monkeypatch):
    cli(*COMMAND, "unbroken")
    stopped(cli, monkeypatch, *COMMAND, "out")
    os.truncate("out/shards/000000.bin", 100)
    cli(*COMMAND, "out")
    assert contents("out") == contents("unbroken")


def test_it_does_not_resume_with_other_settings(cli, media, monkeypatch):
    listing = manifest("m.jsonl", [{"path": f"media/{number}.wav"} for number in range(4)])
    Path("weights.pt").write_text("1")
    command = ["extract", listing, "-m", f"{plugin('Level')}=weights.pt", "--workers", 1, "-o", "out"]
    stopped(cli, monkeypatch, *command)
    before = contents("out")

    assert "max_frames was null, and is now 9" in cli(*command, "--max-frames", 9).stderr
    assert "Level.scale was null, and is now 7" in cli(*command, "--set", "Level.scale=7").stderr
    for file, setting in {"weights.pt": "Level.sha256", listing: "manifest_sha256"}.items():
        content = Path(file).read_text()
        Path(file).write_text(content * 2)
        assert f"{setting} was" in cli(*command).stderr
        Path(file).write_text(content)

    assert contents("out") == before
    result = cli(*command, "--workers", 2)
    assert result.returncode == 0 and "Resuming: 1 of 2 shards" in result.stderr


def test_it_neither_overwrites_nor_shares_a_folder(cli, media):
    cli(*COMMAND, "out")
    for folder, reason in {
        "out": "already holds a dataset",
        "media": "is not empty",
        "media/0.wav": "directory",
    }.items():
        before, result = contents("."), cli(*COMMAND, folder)
        assert result.returncode == 2 and reason in result.stderr
        assert contents(".") == before
    with output_folder.open_folder("busy").locked():
        assert "another run is writing here" in cli(*COMMAND, "busy").stderr


def test_when_every_input_is_skipped_there_is_no_dataset_and_the_next_run_tries_again(cli):
    command = ["extract", manifest("m.jsonl", [{"path": "a.wav"}]), "-m", "mel-codec", "-o", "out"]
    result = cli(*command)
    assert result.returncode == 2 and "a.wav: no such file" in result.stderr and records("out/errors.jsonl")
    wav("a.wav", noise(999))
    assert cli(*command).returncode == 0
    assert sorted(contents("out")) == ["data.parquet", "layout.json", "metas.jsonl"]


@pytest.mark.slow
def test_from_s3_to_s3_with_a_break_and_a_lease(s3, cli, media, monkeypatch):
    s3.put("media/", "team/extract/media/", recursive=True)
    command, out = [COMMAND[0], "s3://team/extract/media", *COMMAND[2:]], "s3://team/extract/out"
    cli(*command, "local", *BOTH_STORES)
    stopped(cli, monkeypatch, *command, out, *BOTH_STORES)
    with pytest.raises(InspectorError, match="has not finished"):
        inspector.open_dataset(out)
    lease = {"holder": "theirs", "host": "gpu-7", "time": time.time()}
    s3.pipe(f"{out}/.lock", json.dumps(lease).encode())
    assert "another run is writing here from gpu-7" in cli(*command, out, *BOTH_STORES).stderr
    s3.pipe(f"{out}/.lock", json.dumps(lease | {"time": 0}).encode())

    assert cli(*command, out, *BOTH_STORES).returncode == 1

    s3.invalidate_cache()
    assert {name.removeprefix("team/extract/out/"): s3.cat(name) for name in s3.find(out)} == contents("local")
    assert records("local/errors.jsonl")[0]["path"] == "s3://team/extract/media/2b.wav"
    assert inspector.open_dataset(out)[0].open_source().duration == 0.5
    assert "already holds a dataset" in cli(*command, out).stderr


def test_time_left_goes_by_durations_and_by_this_run_s_speed(monkeypatch):
    done, now = Totals(files=9, seconds=7200, work=7200), [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    meter = progress.ProgressMeter(FrozenJob("set", 5, 20, 36000), done)
    done.add(Totals(files=1, seconds=3600, work=3600))
    now[0] = 60
    assert (meter.text, meter.share) == ("3.00 h done, 10 of 20 files, 7 min left", 0.3)
