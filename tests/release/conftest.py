import os
from unittest.mock import patch

import pytest

from tests.release.project import copy_project


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory is a copy of the samples, and holds the data folder."""
    folder = copy_project(tmp_path / "sample")  # extraction records the folder's name
    monkeypatch.chdir(folder)
    monkeypatch.setenv("INSPECTOR_DATA", str(folder / "data"))
    with patch.dict(os.environ):  # a settings file puts its limits in the environment
        yield folder
