import pytest


@pytest.fixture(autouse=True)
def _fixed_hint_and_log(_own_folder_and_settings, tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROVEC_HINT", "16,1")
    monkeypatch.setenv("NEUROVEC_LOG", str(tmp_path / "log"))
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
