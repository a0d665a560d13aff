"""Run the user's build through the wrapper, under a plan, and see to it that the plan reaches the program."""

import contextlib
import json
import os
import shutil
import sys
import sysconfig
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurovec import cache
from neurovec.errors import NeurovecError, shown
from neurovec.files import is_compiled
from neurovec.plan import Plan
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, options
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.tune.commands import run_shell
from neurovec.tune.products import Products, Snapshot, age, aged
from neurovec.tune.workload import RejectedError
from neurovec.wrapper import StepAside, journal
from neurovec.wrapper.command import read_command

_OVERRULING = tuple(f"NEUROVEC_{name}" for name in ("HINT", "MODEL", "DISABLE", "ONLY", "LIMIT", "TRIED"))
_NOTHING_COMPILED = (
    "--build compiled nothing through $CC, $CXX or a compiler on PATH. If it is configured for another"
    " compiler, configure a new build folder inside --build; if it is up to date, give --clean CMD"
)
_PROBES = {"CMakeFiles", "meson-private"}


@dataclass(frozen=True)
class Command:
    """One call of the compiler."""

    units: tuple[Unit, ...]
    outputs: tuple[Path, ...]
    obstacle: str | None
    """Why the wrapper steps aside."""
    links: bool


@dataclass
class Build:
    snapshot: Snapshot
    commands: list[Command]
    seconds: float
    hinted: set[tuple[Path, int]] = field(default_factory=set)
    flags: str = ""
    """All that the plan added."""


class Builder:
    def __init__(
        self, command: str, clean: str | None, clang: Clang, fp_reorder: bool, scratch: Path, timeout: float
    ) -> None:
        self._command, self._clean, self._timeout = command, clean, timeout
        self._plan, self._journal = scratch / "plan.json", scratch / "journal"
        self.products = Products(Path.cwd(), scratch)
        self._variables = {name: value for name, value in os.environ.items() if name not in _OVERRULING}
        self._variables |= _compiler_variables(clang) | {
            "NEUROVEC_PLAN": str(self._plan),
            "NEUROVEC_FP_REORDER": str(int(fp_reorder)),
            journal.FILE: str(self._journal),
            "CCACHE_DISABLE": "1",
            "LLVM_PROFILE_FILE": str(scratch / "unused.profraw"),  # A build may run what it has built.
        }
        self.baseline = Build({}, [], 0)

    def build_baseline(self) -> None:
        self.baseline = self._whole(journal.SAMPLING, "--build")

    def build_counting(self) -> Build:
        return self._whole(journal.COUNTING, "--build, with -fprofile-instr-generate,")

    def build(self, plan: Plan, affected: Collection[Unit]) -> Build:
        """The baseline with these units compiled again. Raises RejectedError."""
        self.products.install(self.baseline.snapshot)
        commands = [each for each in self.baseline.commands if not set(each.units).isdisjoint(affected)]
        outputs = [path for each in commands for path in each.outputs]
        # A Makefile may not know that a program depends on a library.
        linked = [x for each in self.baseline.commands if each.links for x in each.outputs]
        for _ in ("aged", "deleted"):
            with aged([*outputs, *linked]):
                built = self._run(plan, journal.SAMPLING, "the build")
            if not (missed := set(affected) - {unit for each in built.commands for unit in each.units}):
                built.snapshot = {**self.baseline.snapshot, **built.snapshot}
                return built
            for path in filter(is_compiled, outputs):  # This build doesn't go by times.
                path.unlink()
        raise NeurovecError(
            f"--build doesn't compile {shown(missed.pop().path)} again, or not with the same flags;"
            " make it clean first, as in `make clean && make`"
        )

    def finish(self) -> None:
        """Leave the baseline's program, and have the next build start afresh."""
        self.products.install(self.baseline.snapshot)
        age(path for each in self.baseline.commands for path in each.outputs)

    def _whole(self, mode: str, what: str) -> Build:
        if self._clean and (done := run_shell(self._clean, self._variables, self._timeout)).status != 0:
            raise NeurovecError(done.failure("--clean"))
        try:
            with aged([*self.products.signatures(), *self.baseline.snapshot]):
                built = self._run(Plan(), mode, what)
        except RejectedError as error:
            raise NeurovecError(str(error)) from None
        if not any(each.units for each in built.commands):
            raise NeurovecError(_NOTHING_COMPILED)
        return built

    def _run(self, plan: Plan, mode: str, what: str) -> Build:
        plan.save(self._plan)
        self._journal.write_bytes(b"")
        before = self.products.signatures()
        done = run_shell(self._command, self._variables | {journal.MODE: mode}, self._timeout)
        if done.status != 0:
            raise RejectedError(done.failure(what))
        records = list(map(json.loads, self._journal.read_text().splitlines()))
        commands = [
            _read(Path(x["directory"]), x["arguments"], x["is_cxx"]) for x in records if "directory" in x
        ]
        changed = [path for path, now in self.products.signatures().items() if now != before.get(path)]
        written = dict.fromkeys([*(path for each in commands for path in each.outputs), *changed])
        hinted = {(Path(name), line) for each in records for name, line in each.get("hinted", ())}
        flags = " ".join(flag for each in records for flag in each.get("flags", ()))
        return Build(self.products.keep(written), commands, done.seconds, hinted, flags)


def _read(directory: Path, arguments: list[str], is_cxx: bool) -> Command:
    groups = options(arguments)
    names = [
        name for name, *_ in groups if not name.startswith("-") and Path(name).suffix in SOURCE_LANGUAGES
    ]
    # A source that is gone, or that CMake or Meson wrote, was a test of the compiler.
    sources = [x for name in names if (x := directory / name).is_file() and _PROBES.isdisjoint(x.parts)]
    obstacle, sources = None, sources * (directory.is_dir() and _PROBES.isdisjoint(directory.parts))
    try:
        with contextlib.chdir(directory) if sources else contextlib.nullcontext():
            read_command(arguments)
    except StepAside as reason:
        obstacle = str(reason)
    units = tuple(Unit.from_arguments(path, directory, arguments, is_cxx) for path in sources)
    return Command(
        units,
        tuple((directory / x).resolve() for x in _outputs(groups, names)),
        obstacle,
        ["-c"] not in groups,
    )


def _outputs(groups: Sequence[list[str]], sources: Sequence[str]) -> list[str]:
    if named := [value[0] if value else name[2:] for name, *value in groups if name.startswith("-o")]:
        return named[-1:]
    if ["-c"] in groups:
        return [f"{Path(name).stem}.o" for name in sources]
    return ["a.out"] * any(not name.startswith("-") for name, *_ in groups)


def _compiler_variables(clang: Clang) -> dict[str, str]:
    """Their paths outlive this run, since a build may remember them."""
    folders = (sysconfig.get_path("scripts"), os.path.dirname(sys.argv[0]), os.environ.get("PATH", ""))  # noqa: PTH120
    if (found := shutil.which("neurovec-cc", path=os.pathsep.join(folders))) is None:
        raise NeurovecError("neurovec-cc was not found; install neurovec with pip")
    wrapper = Path(found).absolute()
    links = Path(cache.folder(), "links", cache.key(str(wrapper), clang.major))
    links.mkdir(parents=True, exist_ok=True)
    for name in (
        "cc",
        "c++",
        "gcc",
        "g++",
        "clang",
        "clang++",
        f"clang-{clang.major}",
        f"clang++-{clang.major}",
    ):
        with contextlib.suppress(FileExistsError):
            (links / name).symlink_to(wrapper)
    return {
        "CC": str(wrapper),
        "CXX": str(wrapper.with_name("neurovec-c++")),
        "PATH": os.pathsep.join([str(links), os.environ.get("PATH", os.defpath)]),
        "NEUROVEC_CC": clang.path,
    }
