"""Find the user's clang and run it."""

import contextlib
import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec.errors import NeurovecError

# The wrapper remembers what clang is, and most of its compiles start no other process.
if TYPE_CHECKING:
    from neurovec.processes import Finished

SUPPORTED = range(14, 24)
MEASURING_VERSION = 19
_IDENTIFY_SECONDS = 30


@dataclass(frozen=True)
class Clang:
    path: str
    version: str
    resource_dir: Path

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    def tool(self, name: str) -> str:
        """Find the LLVM program of the same version."""
        if found := _find_tool(self, name, os.environ.get("PATH")):
            return found
        problem = f"{name} {self.major} was not found (on Debian: apt install llvm-{self.major})"
        for other in (f"clang-{major}" for major in reversed(SUPPORTED) if major != self.major):
            with contextlib.suppress(NeurovecError):
                if _find_tool(find_clang(other), name, os.environ.get("PATH")):
                    problem += f"; {other} has its own, so you can also choose that with --cc {other}"
                    break
        raise NeurovecError(problem)

    def run(
        self,
        arguments: Sequence[str],
        cwd: Path | None = None,
        timeout: float | None = None,
        cpu_limit: float | None = None,
    ) -> "Finished":
        from neurovec import processes

        env = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}  # It would be slow, and leave files behind.
        return processes.run([self.path, *arguments], cwd=cwd, env=env, timeout=timeout, cpu_limit=cpu_limit)


def find_clang(name: str | None = None, prefer: int | None = None) -> Clang:
    """Find the named compiler; else `clang-<prefer>`, `clang`, or the newest `clang-N`."""
    import shutil

    if name:
        path = shutil.which(name)
        if path is None:
            raise NeurovecError(f"the compiler {name!r} was not found, or is not executable")
        return _identify(path)
    names = ["clang", *(f"clang-{major}" for major in reversed(SUPPORTED))]
    if prefer:
        names.insert(0, f"clang-{prefer}")
    problem = "no clang was found on PATH"
    for path in filter(None, map(shutil.which, names)):
        try:
            return _identify(path)
        except NeurovecError as error:
            problem = str(error)
    raise NeurovecError(f"{problem}; install one (on Debian: apt install clang-19) or name it with --cc")


def parse_macros(listing: str) -> dict[str, str]:
    """Read the output of `-dM -E`."""
    lines = (line.removeprefix("#define ").partition(" ") for line in listing.splitlines())
    return {name: value for name, _, value in lines}


@functools.cache
def _find_tool(clang: Clang, name: str, search_path: str | None) -> str | None:
    """Ask each candidate for its version: beside ccache, a shim or another clang, it may be of any."""
    import shutil

    from neurovec import processes

    beside = (
        clang.resource_dir.parent.parent.parent / "bin" / name,
        Path(clang.path).resolve().with_name(name),
    )
    question = ["merge", "--version"] if name == "llvm-profdata" else ["--version"]  # As LLVM 14 wants it.
    for candidate in (*map(str, beside), f"{name}-{clang.major}", name):
        if path := shutil.which(candidate, path=search_path):
            with contextlib.suppress(OSError):
                if (
                    f" version {clang.major}."
                    in processes.run([path, *question], timeout=_IDENTIFY_SECONDS).stdout
                ):
                    return path
    return None


def _identify(path: str) -> Clang:
    path = os.path.abspath(path)  # noqa: PTH100  (resolving links would lose a `clang++` name)
    run = Clang(path, "", Path()).run
    try:
        done = run(["-dM", "-E", "-x", "c", os.devnull], timeout=_IDENTIFY_SECONDS)
    except OSError as error:
        raise NeurovecError(f"can't run {path}: {error}") from None
    if done.timed_out:
        raise NeurovecError(f"can't run {path}: it timed out after {_IDENTIFY_SECONDS} seconds")
    macros = parse_macros(done.stdout)
    if "__clang_major__" not in macros:
        raise NeurovecError(f"{path} is not clang, and only clang reads loop hints")
    version = ".".join(macros[f"__clang_{part}__"] for part in ("major", "minor", "patchlevel"))
    clang = Clang(path, version, Path(run(["-print-resource-dir"]).stdout.strip()))
    if clang.major not in SUPPORTED:
        raise NeurovecError(f"{path} is clang {version}; neurovec supports {SUPPORTED[0]} to {SUPPORTED[-1]}")
    return clang
