"""Rewrite one batch of generated nests, and compare it with its plain build."""

import enum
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
from benchmarks.differential.nests import shapes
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
_OTHER_FLAGS = ("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-funsigned-char", "-fno-math-errno")
_LIBRARY = ("-w", "-shared", "-nostdlib")
_TRACED = "-finstrument-functions-after-inlining"
_AT_ANY_SIZE = "-D__builtin_expect(sizes, usual)=1"
"""Half the batches skip the size test, since the guard must be right without it."""
_GUARD_TEST = re.compile(rb"\bif \(([^;{}]*)\) return 0;")
_OVERLAP_TEST = re.compile(rb"(start|end)\d+_|apart")


class GuardPart(enum.Enum):
    OVERLAP = "overlap"
    ASSUMPTIONS = "assumptions"


class Compared(NamedTuple):
    """A nest that was rewritten, and whose fast path ran."""

    identity: str
    schedule: str
    calls: int
    fast_calls: int
    declined_calls: int


class Batch(msgspec.Struct):
    seed: int
    compiler: str
    target: str
    is_through_wrapper: bool
    generated: int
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


def build_driver(compiler: str, path: Path) -> None:
    subprocess.run([compiler, "-O2", "-rdynamic", HERE / "driver.c", "-ldl", "-lm", "-o", path], check=True)


class Comparison:
    """Its folder gets the sources, the builds, and the commands that made them."""

    def __init__(self, batch: Batch, folder: Path, setup: Setup) -> None:
        self._batch, self._folder, self._setup = batch, folder, setup
        self._rng = rng = random.Random(batch.seed)
        is_cxx, is_old = rng.random() < 0.3, rng.random() < 0.12
        self._flags = [rng.choice(["-O2", "-O2", "-O3"]), "-fPIC", *TARGETS[batch.target], *setup.flags]
        self._flags += [flag for flag in _OTHER_FLAGS if rng.random() < 0.12]
        self._flags += ["-std=c++98" if is_cxx else "-std=c89"] * is_old
        self._dialect = Dialect(is_cxx, is_cxx or not is_old, "-fwrapv" in self._flags)
        self._source = folder / f"nests.{'cpp' if is_cxx else 'c'}"

    def run(self) -> None:
        """Fill in the batch."""
        try:
            self._compare()
        except FailureError as failure:
            self._batch.faults.append(str(failure))
        except Exception:
            self._batch.faults.append(traceback.format_exc())

    def _compare(self) -> None:
        batch, names = self._batch, (f"nest{number:03}" for number in range(self._batch.generated))
        nests = [shapes.generate(name, self._rng, self._dialect) for name in names]
        self._source.write_text(shapes.source(nests))
        schedules = self._through_wrapper() if batch.is_through_wrapper else self._through_pipeline(nests)
        nests = [nest for nest in nests if nest.name in schedules]
        batch.rewritten = len(nests)
        (self._folder / "twins.c").write_text(shapes.twins(nests))
        (plain := self._source.with_stem("plain")).write_text(shapes.source(nests))
        self._run([batch.compiler, f"-I{HERE}", *_LIBRARY, "-fPIC", "twins.c", "-o", "twins.so"])
        self._run([batch.compiler, *self._flags, *_LIBRARY, plain.name, "-o", "plain.so"])
        minds_errno = int("-fno-math-errno" not in self._flags)  # Under that flag, clang drops unused calls.
        libraries = "./twins.so", "./plain.so", "./rewritten.so"
        lines = self._run([str(self._setup.driver), *libraries, str(batch.seed), str(minds_errno)])
        for nest, line in zip(nests, lines.splitlines(), strict=True):
            _, calls, fast, declined, *fault = line.split(maxsplit=4)
            batch.faults += [f"{nest.name}, as {schedules[nest.name]}: {text}" for text in fault]
            if int(fast):
                batch.compared.append(
                    Compared(nest.identity, schedules[nest.name], int(calls), int(fast), int(declined))
                )

    def _through_pipeline(self, nests: Sequence[Nest]) -> dict[str, str]:
        """The schedule of each nest that is rewritten."""
        unit = Unit(self._source, self._folder, "c++" if self._dialect.is_cxx else "c", tuple(self._flags))
        clang = find_clang(self._batch.compiler)
        project = Project(clang, stored=False, hints=False, rewrites=True, probing=Probing.CHANGEABLE)
        results = optimize(project, [unit], RandomSchedules(self._rng))
        (analysis,) = results.units
        if analysis.error:
            raise FailureError(str(analysis.error))
        edits = sorted(edits_for(results.outcomes, analysis.names, analysis.contents, results.units, clang))
        schedules = self._by_nest({line: label for _, line, label, _ in edits})
        reasons = {x.site.line: x.refusal.reason.name for x in results.outcomes if x.refusal}
        self._batch.refusals = Counter(y for x, y in self._by_nest(reasons).items() if x not in schedules)
        changes = dict.fromkeys(change[1:] for *_, own in edits for change in own)
        text = self._knocked_out(splice(self._source.read_bytes(), changes))
        for nest in (nest for nest in nests if nest.name not in schedules):  # They only cost compile time.
            text = text.replace(nest.code.encode(), b"\n" * nest.code.count("\n"))
        (rewritten := self._source.with_stem("rewritten")).write_bytes(text)
        flags = [*self._flags, *[_AT_ANY_SIZE] * (self._rng.random() < 0.5)]
        self._run([self._batch.compiler, *flags, *_LIBRARY, _TRACED, rewritten.name, "-o", "rewritten.so"])
        return schedules

    def _through_wrapper(self) -> dict[str, str]:
        (log := self._folder / "log").touch()
        wrapper = ["env", f"NEUROVEC_LOG={log}", str(Path(sys.executable).with_name("neurovec-cc"))]
        self._run([*wrapper, self._batch.compiler, *self._flags, "-w", _TRACED, "-c", self._source.name])
        self._run([self._batch.compiler, *_LIBRARY, "nests.o", "-o", "rewritten.so"])
        if failure := re.search(r"plain \((error: .*?|.* failed.*?)\): ", log.read_text()):
            raise FailureError(f"the wrapper steps aside: {failure[1]}")
        found = re.findall(rf"{self._source.name}:(\d+): (schedule(?: \w+\([\w,]*\))+)", log.read_text())
        return self._by_nest({int(line): label for line, label in found})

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
