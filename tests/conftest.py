import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from inspector.cli import main

ROOT = Path(__file__).parents[1]
MAY_SKIP = ("gpu", "published")
ALWAYS_SLOW = (ROOT / "tests/browser", ROOT / "tests/release/test_app.py")

os.environ |= {
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # S3 clients must never look for real credentials, or for a real endpoint.
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
}
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("quick")


def pytest_itemcollected(item):
    if any(item.path.is_relative_to(path) for path in ALWAYS_SLOW):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not any(map(item.get_closest_marker, MAY_SKIP)):
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["INSPECTOR_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["INSPECTOR_DATA"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session", autouse=True)
def _quiet_subprocesses():
    """They lack pytest's filters, and would print other libraries' encoding warnings."""
    os.environ.pop("PYTHONWARNDEFAULTENCODING", None)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("INSPECTOR_DATA", str(tmp_path_factory.mktemp("data")))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, code, *capsys.readouterr())

    return run


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A SeaweedFS server on loopback, with an empty bucket "team". Gives a client."""
    import s3fs

    weed = shutil.which("weed") or shutil.which(ROOT / ".tools/seaweedfs/bin/weed")
    if not weed:
        pytest.skip(
            "SeaweedFS is missing. Install micromamba or conda and run `make tools`, or put `weed` on the PATH."
        )
    folder = tmp_path_factory.mktemp("s3")
    keys = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
    user = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    flags = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [
        weed,
        "server",
        "-s3",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]
    command += ["-s3.config=users.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=30"]
    command += ["-volume.minFreeSpace=50MiB", *(f"-{flag}={port}" for flag, port in ports.items())]
    with (folder / "log").open("w") as log, pytest.MonkeyPatch.context() as patch:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            endpoint = f"http://127.0.0.1:{ports['s3.port']}"
            patch.setenv("AWS_ENDPOINT_URL", endpoint)
            wait_for_port(ports["s3.port"], server)
            s3fs.S3FileSystem.clear_instance_cache()
            client = s3fs.S3FileSystem(endpoint_url=endpoint)
            client.mkdir("team")
            yield client
        finally:
            server.kill()
            server.wait()


def wait_for_port(port, process):
    deadline = time.monotonic() + 120
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port)).close()
        except OSError:
            assert process.poll() is None and time.monotonic() < deadline, f"{process.args} did not start"
            time.sleep(0.1)
