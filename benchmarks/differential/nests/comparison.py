"""Rewrite one batch of generated nests, and compare it with its plain build."""

import enum
import os
import random
import re
import shlex
import subprocess
import sys
import traceback
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmarks.differential.comparison import FailureError, environment_for
from benchmarks.differential.nests import families, kernels, marks, shapes
from benchmarks.differential.nests.schedules import RandomSchedules
from benchmarks.differential.nests.shapes import Dialect, Nest
from neurovec.edit.replacement import splice
from neurovec.pipeline.project import Probing, Project
from neurovec.pipeline.run import optimize
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.wrapper.edits import edits_for

HERE = Path(__file__).parent
TARGETS = {"SSE2": (), "AVX2": ("-mavx2",), "AVX2+FMA": ("-march=x86-64-v3",), "native": ("-march=native",)}
EMULATED = "NEON"
"""It is cross-compiled, and runs under qemu-user. That needs lld 19, and Debian's libraries for arm64."""
_FOR_ARM = ("--target=aarch64-linux-gnu", "-fuse-ld=lld-19", "-Qunused-arguments")
_EMULATOR = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
_OTHER_FLAGS = ("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-funsigned-char", "-fno-math-errno")
_LIBRARY = ("-w", "-shared")
_SIZE_TEST = re.compile(rb"__builtin_expect\(.*? [<>]= \d+, 0\)")
_GUARD_TEST = re.compile(rb"\bif \(([^;{}]*)\) return 0;")
_OVERLAP_TEST = re.compile(rb"(start|end)\d+_|apart")


class GuardPart(enum.Enum):
    OVERLAP = "overlap"
    ASSUMPTIONS = "assumptions"


class Language(enum.Enum):
    C = "c"
    CXX = "c++"


class Compared(NamedTuple):
    """A nest that was rewritten, and whose fast path ran."""

    identity: str
    schedule: str
    calls: int
    fast_calls: int
    declined_calls: int
    family: str


class Batch(msgspec.Struct):
    seed: int
    compiler: str
    target: str
    is_through_wrapper: bool
    generated: int
    families: list[str]
    is_cxx: bool = False
    cpu_seconds: float = 0
    rewritten: int = 0
    compared: list[Compared] = []
    refusals: dict[str, int] = {}
    faults: list[str] = []


@dataclass(frozen=True)
class Setup:
    """What the batches of a run share."""

    driver: Path
    flags: Sequence[str]
    knocked_out: GuardPart | None
    language: Language | None
    full_compiler: str
    """The one that has libc++ and libomp."""


def build_driver(compiler: str, path: Path, is_emulated: bool) -> None:
    subprocess.run(
        [compiler, *_FOR_ARM * is_emulated, "-O2", "-rdynamic", HERE / "driver.c", "-ldl", "-lm", "-o", path],
        check=True,
    )


class Comparison:
    """Its folder gets the sources, the builds, and the commands that made them."""

    def __init__(self, batch: Batch, folder: Path, setup: Setup) -> None:
        self._batch, self._folder, self._setup = batch, folder, setup
        self._rng = rng = random.Random(batch.seed)
        self._has_nests = batch.families == [families.NESTS]
        is_cxx, is_old = rng.random() < (0.3 if self._has_nests else 0.45), rng.random() < 0.12
        batch.is_cxx = setup.language is Language.CXX if setup.language else is_cxx
        self._is_emulated = batch.target == EMULATED
        self._cross = _FOR_ARM * self._is_emulated
        target = self._cross or TARGETS[batch.target]
        self._flags = [rng.choice(["-O2", "-O2", "-O3"]), "-fPIC", *target, *setup.flags]
        self._flags += [flag for flag in _OTHER_FLAGS if rng.random() < 0.12]
        self._dialect = self._dialect_of_nests(is_old) if self._has_nests else self._dialect_of_kernels()
        self._source = folder / f"nests.{'cpp' if batch.is_cxx else 'c'}"
        self._text = shapes.source if self._has_nests else kernels.source
        self._library = [*_LIBRARY, *["--driver-mode=g++"] * batch.is_cxx]
        self._schedules: dict[int, str] = {}
        """By the mark that each fast path leaves."""

    def _dialect_of_nests(self, is_old: bool) -> Dialect:
        is_cxx = self._batch.is_cxx
        self._flags += ["-std=c++98" if is_cxx else "-std=c89"] * is_old
        return Dialect(is_cxx, is_cxx or not is_old, "-fwrapv" in self._flags)

    def _dialect_of_kernels(self) -> Dialect:
        rng, batch, is_cxx = self._rng, self._batch, self._batch.is_cxx
        has_extras = batch.compiler == self._setup.full_compiler and not self._is_emulated
        standard = rng.choice([11, 14, 17, 17, 20, 20]) if is_cxx else 0
        has_libcxx = is_cxx and has_extras and rng.random() < 0.4
        has_openmp = families.OPENMP in batch.families and (
            not batch.families[1:] or (has_extras and rng.random() < 0.3)
        )
        self._flags += [f"-std=c++{standard}"] * is_cxx + ["-stdlib=libc++"] * has_libcxx
        self._flags += ["-D_GLIBCXX_ASSERTIONS"] * (is_cxx and rng.random() < 0.15) + [
            "-fopenmp"
        ] * has_openmp
        return Dialect(is_cxx, True, "-fwrapv" in self._flags, standard, has_libcxx, has_openmp)

    def run(self) -> None:
        """Fill in the batch."""
        start = sum(os.times()[:4])
        try:
            self._compare()
        except FailureError as failure:
            self._batch.faults.append(str(failure))
        except Exception:
            self._batch.faults.append(traceback.format_exc())
        self._batch.cpu_seconds = round(sum(os.times()[:4]) - start, 2)

    def _generate(self, number: int) -> Nest:
        name = f"nest{number:03}"
        if self._has_nests:
            return shapes.generate(name, self._rng, self._dialect)
        return families.generate(name, number, self._rng, self._dialect, self._batch.families)

    def _compare(self) -> None:
        batch = self._batch
        nests = list(map(self._generate, range(batch.generated)))
        self._source.write_text(self._text(nests))
        (self._folder / "mark.c").write_text(marks.DEFINITION)
        self._run([batch.compiler, *self._cross, "-fPIC", "-c", "mark.c"])
        schedules = self._through_wrapper() if batch.is_through_wrapper else self._through_pipeline(nests)
        rewritten = {nest.name: nest for nest in nests if nest.name in schedules}
        batch.rewritten = len(rewritten)
        (self._folder / "twins.c").write_text(shapes.twins(list(rewritten.values())))
        (plain := self._source.with_stem("plain")).write_text(self._text(list(rewritten.values())))
        self._run(
            [batch.compiler, *self._cross, f"-I{HERE}", *_LIBRARY, "-fPIC", "twins.c", "-o", "twins.so"]
        )
        self._run([batch.compiler, *self._flags, *self._library, plain.name, "-o", "plain.so"])
        minds_errno = int("-fno-math-errno" not in self._flags)  # Under that flag, clang drops unused calls.
        threads = ["env", f"OMP_NUM_THREADS={self._rng.choice([2, 3])}", "OMP_WAIT_POLICY=passive"]
        libraries = "./twins.so", "./plain.so", "./rewritten.so"
        driver = *_EMULATOR * self._is_emulated, str(self._setup.driver)
        lines = self._run([*threads, *driver, *libraries, str(batch.seed), str(minds_errno)])
        for line in lines.splitlines():
            entry, calls, fast, declined, mark, *fault = line.split(maxsplit=5)
            name, _, instantiation = entry.partition("_")
            nest, schedule = rewritten[name], self._schedules.get(int(mark), schedules[name])
            batch.faults += [f"{entry}, as {schedule}: {text}" for text in fault]
            if int(fast):
                counts = int(calls), int(fast), int(declined)
                batch.compared.append(Compared(nest.identity + instantiation, schedule, *counts, nest.family))

    def _through_pipeline(self, nests: Sequence[Nest]) -> dict[str, str]:
        """The schedule of each nest that is rewritten."""
        unit = Unit(self._source, self._folder, "c++" if self._dialect.is_cxx else "c", tuple(self._flags))
        clang = find_clang(self._batch.compiler)
        project = Project(clang, stored=False, hints=False, rewrites=True, probing=Probing.CHANGEABLE)
        results = optimize(project, [unit], RandomSchedules(self._rng, 0.2 if self._has_nests else 0.9))
        (analysis,) = results.units
        if analysis.error:
            raise FailureError(str(analysis.error))
        edits = sorted(edits_for(results.outcomes, analysis.names, analysis.contents, results.units, clang))
        schedules = self._by_nest({line: label for _, line, label, _ in edits})
        reasons = {x.site.line: x.refusal.reason.name for x in results.outcomes if x.refusal}
        self._batch.refusals = Counter(y for x, y in self._by_nest(reasons).items() if x not in schedules)
        # Half the batches skip the size test, since the guard must be right without it.
        is_at_any_size, changes = self._rng.random() < 0.5, []
        for number, (_, _, label, own) in enumerate(edits, 1):
            self._schedules[number] = label.removeprefix("schedule ")
            for _, start, end, new in own:
                text = _SIZE_TEST.sub(b"1", new) if is_at_any_size else new
                changes.append((start, end, marks.in_source(self._knocked_out(text), number)))
        text = splice(self._source.read_bytes(), dict.fromkeys(changes))
        for nest in (nest for nest in nests if nest.name not in schedules):  # They only cost compile time.
            text = text.replace(nest.code.encode(), b"\n" * nest.code.count("\n"))
        (rewritten := self._source.with_stem("rewritten")).write_bytes(text)
        inputs = rewritten.name, "mark.o"
        self._run([self._batch.compiler, *self._flags, *self._library, *inputs, "-o", "rewritten.so"])
        return schedules

    def _through_wrapper(self) -> dict[str, str]:
        (log := self._folder / "log").touch()
        wrapper = ["env", f"NEUROVEC_LOG={log}", str(Path(sys.executable).with_name("neurovec-cc"))]
        self._run([*wrapper, self._batch.compiler, *self._flags, "-w", "-S", self._source.name])
        (self._folder / "marked.s").write_text(marks.in_assembly((self._folder / "nests.s").read_text()))
        inputs = "marked.s", "mark.o"
        self._run([self._batch.compiler, *self._flags, *self._library, *inputs, "-o", "rewritten.so"])
        if failure := re.search(r"plain \((error: .*?|.* failed.*?)\): ", log.read_text()):
            raise FailureError(f"the wrapper steps aside: {failure[1]}")
        found = re.findall(rf"{self._source.name}:(\d+): schedule((?: \w+\([\w,]*\))+)", log.read_text())
        self._schedules = {int(line): schedule.strip() for line, schedule in found}
        return self._by_nest(self._schedules)

    def _by_nest(self, by_line: Mapping[int, str]) -> dict[str, str]:
        """The first entry in each nest's function."""
        name, found = "", dict[str, str]()
        for number, line in enumerate(self._source.read_text().splitlines(), 1):
            name = match[0] if (match := re.search(r"nest\d+", line)) else name
            if number in by_line:
                found.setdefault(name, by_line[number].removeprefix("schedule "))
        return found

    def _knocked_out(self, text: bytes) -> bytes:
        def without(test: re.Match[bytes]) -> bytes:
            part = GuardPart.OVERLAP if _OVERLAP_TEST.search(test[1]) else GuardPart.ASSUMPTIONS
            return b";" if part is self._setup.knocked_out and b"__neurovec_" in test[1] else test[0]

        return _GUARD_TEST.sub(without, text)

    def _run(self, command: list[str]) -> str:
        environment = environment_for(HERE.parents[2]) | {"XDG_CACHE_HOME": str(self._folder / "cache")}
        with (self._folder / "commands").open("a") as commands:
            commands.write(shlex.join(command).replace(str(self._setup.driver), "./driver") + "\n")
        done = subprocess.run(command, cwd=self._folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise FailureError(f"`{shlex.join(command)}` ended with {done.returncode}:\n{done.stderr[:2000]}")
        return done.stdout
