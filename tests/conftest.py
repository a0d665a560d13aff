import os
import shutil

import pytest
from hypothesis import HealthCheck, configuration, settings

from neurovec.measure.timing import build_harness
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.target import find_target
from neurovec.wrapper import units
from neurovec.wrapper.compilers import find_compiler
from tests.installed import remember_versions
from tests.support import CLANG, CLANGS, ROOT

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


@pytest.fixture(scope="session", autouse=True)
def _first_cache(tmp_path_factory):
    """What the installed clangs answer about the commonest flags. Each test starts with a copy."""
    remember_versions()
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        for name in CLANGS:
            units.identify(find_compiler("neurovec-cc", [name])[0])
            for level in ("-O2", "-O3"):
                find_target(find_clang(name), "c", (level,))
    return folder


@pytest.fixture(scope="session")
def harness(tmp_path_factory):
    return build_harness(find_clang(CLANG), tmp_path_factory.mktemp("harness"))


@pytest.fixture(autouse=True)
def _own_folder_and_settings(_first_cache, tmp_path, monkeypatch):
    shutil.copytree(_first_cache, tmp_path / "cache")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for name in [name for name in os.environ if name.startswith("NEUROVEC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NEUROVEC_CC", CLANG)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
