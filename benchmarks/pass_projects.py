"""Build real projects and Csmith's programs from plans of `neurovec passes tune`, and check what they do.

Usage: pass_projects [PACKAGE... | csmith]
It needs csmith, libcsmith-dev, catch2, cmake, dpkg-dev, libfmt-dev, libogg-dev and ninja-build.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks import debian
from benchmarks.projects import CLANG, PROJECTS, Project, shell
from neurovec.cli.common import track
from neurovec.passes.evaluator import Evaluator
from neurovec.toolchain.clang import find_clang

_BIN = Path(sys.executable).parent
_BUDGETS = {"libvorbis": 3, "spdlog": 20, "csmith": 3}
"""The budget is in seconds for each file. Those of spdlog are few and large."""
_FOR_SIZE = "-DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_C_FLAGS_MINSIZEREL=-Oz -DCMAKE_CXX_FLAGS_MINSIZEREL=-Oz"
_PROJECTS = {
    "libvorbis": replace(PROJECTS["libvorbis"], configure=f"{PROJECTS['libvorbis'].configure} {_FOR_SIZE}"),
    "spdlog": replace(
        PROJECTS["spdlog"], configure=f"{PROJECTS['spdlog'].configure} {_FOR_SIZE}", sources=("src",)
    ),
}
_PROGRAMS = 40
_RUN_SECONDS = 5


def _wrapper(folder: Path) -> dict[str, str]:
    compilers = {
        "CC": str(_BIN / "neurovec-cc"),
        "CXX": str(_BIN / "neurovec-c++"),
        "NEUROVEC_CC": CLANG["CC"],
    }
    return compilers | {"XDG_CACHE_HOME": str(folder / "cache")}


def _tune(folder: Path, budget: int, *arguments: str) -> None:
    command = [str(_BIN / "neurovec"), "passes", "tune", f"--budget={budget}", "-o", "tuned.o", *arguments]
    shell(shlex.join(command), folder, _wrapper(folder))


def _code_bytes(objects: list[Path]) -> int:
    with Evaluator(find_clang(CLANG["CC"])) as evaluator:
        return sum(evaluator.object_size(path.read_bytes()).code for path in objects)


def _row(name: str, folder: Path, files: int, before: int, after: int, check: str) -> None:
    counts = json.loads(shell(f"{_BIN / 'neurovec'} stats --format json", folder, _wrapper(folder)).output)
    saved = f"{before} | {after} | {1 - after / before:.1%}"
    print(f"| {name} | {counts['reordered']} of {files} | {saved} | {check} |", flush=True)


def project(settings: Project, folder: Path) -> None:
    name, wrapper = debian.unpack(settings.package, folder), _wrapper(folder)
    shell(settings.configure, folder, wrapper)
    plain = shell(settings.build, folder, wrapper)
    commands = json.loads((folder / "build" / "compile_commands.json").read_text())
    objects = {
        Path(entry["file"]): path
        for entry in commands
        if (path := Path(entry["directory"], entry["command"].partition(" -o ")[2].split()[0])).suffix == ".o"
        and path.exists()
        if any(Path(entry["file"]).is_relative_to(folder / own) for own in settings.sources)
    }
    before = _code_bytes(list(objects.values()))
    for source in track(objects, name, len(objects)):
        _tune(folder, _BUDGETS[settings.package], "-j1", str(source))
    planned = wrapper | {"NEUROVEC_PLAN": str(folder / "neurovec-plan.json")}
    if shell(f"{settings.clean} && {settings.build}", folder, planned).warnings != plain.warnings:
        raise SystemExit(f"{name} warns differently under the plan")
    shell(settings.test, folder, planned)
    _row(name, folder, len(objects), before, _code_bytes(list(objects.values())), "Its tests pass")


def csmith(folder: Path) -> None:
    flags, before, after, compared = ["-w", "-I/usr/include/csmith"], 0, 0, 0
    planned = _wrapper(folder) | {"NEUROVEC_PLAN": str(folder / "neurovec-plan.json")}
    for seed in track(range(1, _PROGRAMS + 1), "Csmith", _PROGRAMS):
        build = f"$CC -Oz {' '.join(flags)} -c {seed}.c -o program.o && {CLANG['CC']} program.o -o program"
        shell(f"csmith --seed {seed} > {seed}.c && {build}", folder)
        try:
            expected = _checksum(folder, _RUN_SECONDS)
        except subprocess.TimeoutExpired:  # Csmith's programs need not end.
            continue
        before += _code_bytes([folder / "program.o"])
        _tune(folder, _BUDGETS["csmith"], "-j1", f"{seed}.c", "--", *flags)
        shell(build, folder, planned)
        if _checksum(folder, 10 * _RUN_SECONDS) != expected:
            raise SystemExit(f"Csmith's program of seed {seed} gives another checksum")
        after, compared = after + _code_bytes([folder / "program.o"]), compared + 1
    _row("Csmith", folder, compared, before, after, "Same checksums")


def _checksum(folder: Path, seconds: float) -> bytes:
    return subprocess.run(["./program"], cwd=folder, capture_output=True, timeout=seconds, check=True).stdout


def main(names: list[str]) -> None:
    print(
        "| Project | Files from the plan | Bytes at -Oz | With the plan | Fewer | Check |\n"
        + "|---" * 6
        + "|"
    )
    for name in names or [*_PROJECTS, "csmith"]:
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            if name == "csmith":
                csmith(Path(scratch))
            else:
                project(_PROJECTS[name], Path(scratch, name))


if __name__ == "__main__":
    main(sys.argv[1:])
