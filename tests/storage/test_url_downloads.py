"""A download from a URL survives a dropped connection."""

import random

import pytest

from inspector import InspectorError
from inspector.storage import locations, waiting
from tests.models.mock_hub import MockHub, drop_after

CONTENT = random.Random(0).randbytes(1 << 20)
PATH = "/files/weights.pth"


@pytest.fixture
def host(monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECTOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(waiting, "PAUSES", (0.01,) * 2)
    monkeypatch.setattr(locations, "RETRY_WITHIN_SECONDS", 0)  # as if each drop came late in a long download
    with MockHub() as server:
        server.files[PATH] = CONTENT
        yield server
        server.shutdown()


def test_it_goes_on_where_it_dropped(host):
    host.faults[PATH] = [drop_after(600_000), drop_after(10)]
    assert locations.fetch(host.url + PATH).read_bytes() == CONTENT
    assert host.sent == len(CONTENT) + 10


def test_it_starts_again_if_the_host_takes_no_ranges(host):
    host.takes_ranges, host.faults[PATH] = False, [drop_after(600_000)]
    assert locations.fetch(host.url + PATH).read_bytes() == CONTENT


def test_halves_of_two_versions_are_never_joined(host):
    host.faults[PATH] = [drop_after(600_000, then=lambda: host.files.update({PATH: CONTENT[::-1]}))]
    with pytest.raises(InspectorError, match="changed on the server"):
        locations.fetch(host.url + PATH)
    assert locations.fetch(host.url + PATH).read_bytes() == CONTENT[::-1]


def test_it_gives_up_when_tries_gain_nothing_and_keeps_nothing(host):
    host.faults[PATH] = [drop_after(600_000), drop_after(0), drop_after(0)]
    with pytest.raises(InspectorError, match="cannot be reached"):
        locations.fetch(host.url + PATH)
    assert locations.cached_copy(host.url + PATH) is None


def test_a_drop_before_the_first_byte_is_tried_again(host):
    host.faults[PATH] = [drop_after(0)]
    assert locations.fetch(host.url + PATH).read_bytes() == CONTENT
