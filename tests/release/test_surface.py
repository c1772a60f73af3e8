"""A program written against the first release keeps working: surface.json may only be added to."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import inspector
from tests.conftest import ROOT, free_ports
from tests.release import surface
from tests.release.project import released_surface
from tests.release.readings import differences

RELEASED = released_surface()


def broken_members(released, today):
    faults = []
    for owner, members in released.items():
        for name, old in members.items():
            new = today.get(owner, {}).get(name)
            if str(old).startswith("(") and str(new).startswith("("):
                faults += [f"{owner}.{name}: {fault}" for fault in surface.broken_calls(old, new)]
            elif new != old:
                faults.append(f"{owner}.{name}: was {old}, and is {new}")
    return faults


def test_functions_and_classes_take_the_released_calls():
    assert not broken_members(RELEASED["python"], surface.python_names())


def test_returned_objects_keep_their_attributes():
    server = inspector.serve(port=free_ports(1)[0])
    try:
        assert not broken_members(RELEASED["returned_objects"], surface.returned_objects(server))
    finally:
        server.close()


@pytest.mark.parametrize(
    ("today", "is_broken"),
    [
        ("(a, b=1, *, c=None, **rest)", False),
        ("(a=0, b=1, c=None, new=2, *, more=3, **others)", False),
        ("(b, a=1, *, c=None, **rest)", True),
        ("(a, new=0, b=1, *, c=None, **rest)", True),
        ("(a, /, b=1, *, c=None, **rest)", True),
        ("(a, *, b=1, c=None, **rest)", True),
        ("(a, b=2, *, c=None, **rest)", True),
        ("(a, b, *, c=None, **rest)", True),
        ("(a, b=1, *, renamed=None, **rest)", True),
        ("(a, b=1, *, c=None, new, **rest)", True),
        ("(a, b=1, *, c=None)", True),
    ],
)
def test_a_signature_may_only_grow(today, is_broken):
    assert bool(surface.broken_calls("(a, b=1, *, c=None, **rest)", today)) == is_broken


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_takes_the_released_arguments_and_flags(name):
    released, today = RELEASED["commands"][name], surface.commands()[name]
    old = dict(enumerate(released["arguments"])) | released["flags"]
    new = dict(enumerate(today["arguments"])) | today["flags"]
    faults = [f"{key}: is gone" for key in old if key not in new]
    faults += [f"{key}: {fault}" for key in old if key in new for fault in surface.broken_uses(old[key], new[key])]
    required = [flag for flag in today["flags"] if new[flag].get("required") and flag not in old]
    assert not faults and not required
    assert not any(argument.get("required") for argument in today["arguments"][len(released["arguments"]) :])


@pytest.mark.parametrize("command", RELEASED["json"])
def test_json_output_keeps_its_keys_and_their_types(project, cli, command):
    today = surface.json_keys([json.loads(line) for line in cli(*command.split()).stdout.splitlines()])
    released = {key: kind or today.get(key) for key, kind in RELEASED["json"][command].items()}
    assert not differences(released, today)


def test_models_keep_their_names_and_their_options_defaults():
    assert not differences(RELEASED["models"], json.loads(json.dumps(surface.models())))


def test_exit_statuses_and_the_names_of_decoded_files(project, cli):
    assert cli("--version").stdout.strip() == inspector.__version__
    assert cli("-h").returncode == 0
    assert cli("decode", "stores/memmap", "-o", "wavs", "--rows", "0-1").returncode == 0
    names = ["0-007-decoded.wav", "0-007-source.wav", "1-b-decoded.wav", "1-b-source.wav"]
    assert sorted(path.name for path in Path("wavs").iterdir()) == names
    assert cli("audit", "stores/faults").returncode == 1
    assert cli("audit", "no-such-store").returncode == 2


def test_limits_keep_their_names_and_are_no_lower(project, monkeypatch):
    today = surface.limits()
    for variable, limit in RELEASED["limits"].items():
        assert today[variable]["setting"] == limit["setting"] and today[variable]["default"] >= limit["default"]
    monkeypatch.setenv("INSPECTOR_MAX_CLIP_HOURS", "0.0001")
    with pytest.raises(inspector.InspectorError, match="max_clip_hours"):
        inspector.open_clip("media/first.flac")


def test_the_cache_and_the_data_folder_follow_their_variables(project, cli, monkeypatch):
    monkeypatch.setenv("INSPECTOR_CACHE", "my-cache")
    monkeypatch.setenv("INSPECTOR_DATA", "my-data")
    cli("audit", "stores/faults")
    assert any(Path("my-cache").iterdir()) and any(Path("my-data/audits").rglob("*.json"))
    monkeypatch.setenv("INSPECTOR_CACHE_GB", "plenty")
    assert "INSPECTOR_CACHE_GB" in cli("run", "media/first.flac", "-m", "mel-codec").stderr


def test_a_feature_dataset_is_split_by_the_rank_variables(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    samples = [{"number": number, "audio": np.zeros(9600, np.float32)} for number in range(4)]
    dataset = inspector.FeatureDataset(samples, {"latents": "mel-codec"})
    assert [(sample["number"], sample["latents"].shape) for sample in dataset] == [(1, (70, 5)), (3, (70, 5))]


@pytest.mark.parametrize(
    ("variable", "flags"), [("INSPECTOR_NO_AUTH", "--no-auth"), ("INSPECTOR_PASSWORD", "--auth inspector")]
)
def test_a_space_is_set_up_by_its_variables(monkeypatch, variable, flags):
    commands = []
    monkeypatch.setattr("inspector.cli.main", commands.append)  # so that nothing listens on all addresses
    monkeypatch.setattr("sys.argv", ["app.py"])
    monkeypatch.setenv("SPACE_ID", "team/inspector")
    monkeypatch.setenv(variable, "1")
    with pytest.raises(SystemExit):
        runpy.run_path(str(ROOT / "app.py"), run_name="__main__")
    assert "--host 0.0.0.0" in " ".join(commands[0]) and flags in " ".join(commands[0])
