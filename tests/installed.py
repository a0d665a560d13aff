"""The installed clangs, and what they say of themselves. Asking takes longer than many a test's own work."""

import shutil

from neurovec.toolchain import clang

CLANGS = [name for name in ("clang-14", "clang-19", "clang-22", "clang-23") if shutil.which(name)] or [
    "clang"
]
CLANG = "clang-19" if "clang-19" in CLANGS else CLANGS[-1]


def remember_versions():
    """This process and its forks ask each installed clang only once. Any other compiler is asked afresh."""
    identify = clang._identify
    known = {found.path: found for found in map(clang.find_clang, CLANGS)}
    clang._identify = lambda path: known.get(path) or identify(path)
