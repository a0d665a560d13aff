import os

import pytest
from hypothesis import HealthCheck, configuration, settings

from tests.support import CLANG, ROOT

# Tests run side by side, and threads that spin for a busy core waste it. One thread also adds gradients up
# in the same order every time.
os.environ["OMP_NUM_THREADS"] = "1"
configuration.set_hypothesis_home_dir(ROOT / ".pytest_cache" / "hypothesis")


def pytest_addoption(parser):
    parser.addoption("--soak", type=int, default=0, metavar="N", help="Try N times as many random cases.")


def pytest_configure(config):
    """Without --soak the cases are always the same, so that a failure is the change's doing."""
    soak = config.getoption("soak")
    options = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    settings.register_profile("ours", max_examples=40 * max(1, soak), derandomize=not soak, **options)
    settings.load_profile("ours")


@pytest.fixture(autouse=True)
def _own_folder_and_settings(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for name in [name for name in os.environ if name.startswith("NEUROVEC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NEUROVEC_CC", CLANG)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
