import os

import pytest

from tests.support import CLANG


@pytest.fixture(autouse=True)
def _own_folder_and_settings(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for name in [name for name in os.environ if name.startswith("NEUROVEC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NEUROVEC_CC", CLANG)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
