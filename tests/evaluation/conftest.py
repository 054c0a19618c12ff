import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    """The default store is relative to the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def outside_data():
    if not (folder := os.environ.get("TOOLBIND_TEST_DATA")):
        pytest.skip("TOOLBIND_TEST_DATA is not set")
    return Path(folder)
