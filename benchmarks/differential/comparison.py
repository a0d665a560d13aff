"""Force hints on one program, through `annotate` and the wrapper, and compare it with its plain builds."""

import hashlib
import math
import os
import random
import re
import shlex
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.differential.loops import SWITCH
from benchmarks.differential.programs import MARK, Program, Whole
from benchmarks.differential.tally import Tally
from neurovec.toolchain.factors import ALL_FACTORS, Factors

_OFFERED_TO_ALL = 2
"""So many hints are offered to every loop. The rest go only to loops that took one of those."""
_RUN_SECONDS = 3
_WIDEST = 256
"""Hints of more lanes take seconds to compile, and reach past every distance that is generated."""
_AS_HEADER = ("-DNEUROVEC_HEADERS", "-Wno-pass-failed")
"""These flags switch on the hints of a file that is included."""


class FailureError(Exception):
    pass


@dataclass(frozen=True)
class Setup:
    """What the programs of a run share."""

    compilers: Sequence[str]
    hint_count: int
    checks_legality: bool
    harness: Path
    """The object file."""
    environment: Mapping[str, str]
    wrapped_loops: int = 16
    """The wrapper compiles a loop four times for one case, so it gets few."""


class _Build(NamedTuple):
    compiler: str
    flags: tuple[str, ...]


class _Annotation(NamedTuple):
    hint: Factors
    text: str
    offered: Collection[int]
    hinted: Collection[int]


class Comparison:
    """Compares the builds of one program. Each has its own folder, with the command that repeats it."""

    def __init__(self, name: str, program: Program, folder: Path, setup: Setup) -> None:
        self._program, self._folder, self._setup = program, folder, setup
        unchecked = [sys.executable, str(Path(__file__).with_name("unchecked.py"))]
        wrapper = str(Path(sys.executable).with_name("neurovec-cc"))
        self._annotate = [
            *([sys.executable, "-m", "neurovec"] if setup.checks_legality else unchecked),
            "annotate",
        ]
        self._wrapper = [wrapper] if setup.checks_legality else [*unchecked, "cc"]
        self._tally = Tally(name)

    def tally(self, rng: random.Random) -> Tally:
        try:
            self._compare(rng)
        except (FailureError, subprocess.TimeoutExpired) as failure:
            self._tally.faults.append(str(failure))
        return self._tally

    def _compare(self, rng: random.Random) -> None:
        program, compilers = self._program, self._setup.compilers
        hints = _draw_hints(rng)
        switch = (f"-D{SWITCH}",)
        own, other = (switch, ()) if rng.random() < 0.2 else ((), switch)
        # LTO comes later too, since `annotate` refuses more loops when it knows of it.
        known = [flag for flag in program.flags if not flag.startswith("-flto")]
        annotator = _Build(rng.choice(compilers), (*known, *own))
        # One compiler builds in the configuration that was annotated, unless it is the only one.
        unchanged = rng.choice(compilers) if compilers[1:] else None
        builds = [
            _Build(name, (*program.flags, *(own if name == unchanged else other))) for name in compilers
        ]
        annotations = self._annotations(annotator, hints[: self._setup.hint_count])
        most = None if isinstance(program, Whole) else self._setup.wrapped_loops
        wrapped = range(len(program.subjects))[:most]
        for build, wrapper_hint in zip(builds, hints[self._setup.hint_count :], strict=False):
            active = [self._active(annotation, build) for annotation in annotations]
            needed = set(wrapped).union(*active)
            try:
                expected = self._results(self._write(f"plain-{build.compiler}", needed), build, _RUN_SECONDS)
            except subprocess.TimeoutExpired:
                if isinstance(program, Whole):
                    return  # Csmith's programs need not end.
                raise
            if "crashed" in expected.values():
                raise FailureError(f"the plain build by {build.compiler} crashed")
            for annotation, numbers in zip(annotations, active, strict=True):
                self._from_annotation(annotation, numbers, annotator.compiler, build, expected)
            self._through_wrapper(wrapper_hint, wrapped, build, expected)

    def _annotations(self, annotator: _Build, hints: Sequence[Factors]) -> list[_Annotation]:
        program, annotations = self._program, list[_Annotation]()
        offered: Collection[int] = range(len(program.subjects))
        for hint in hints:
            if len(annotations) == _OFFERED_TO_ALL and not isinstance(program, Whole):
                offered = {number for annotation in annotations for number in annotation.hinted}
            # Only the source is there, since callers are to come later.
            folder = self._write("annotated", offered)
            for name in set(program.compiled) - {program.source}:
                (folder / name).unlink()
            options = ["--cc", annotator.compiler, "--hint", str(hint), "-j1", program.source]
            self._run(folder, [*self._annotate, *options, "--", *annotator.flags])
            text = (folder / program.source).read_text()
            annotations.append(_Annotation(hint, text, offered, _with_pragma(text)))
        return annotations

    def _active(self, annotation: _Annotation, build: _Build) -> set[int]:
        """List the loops whose hint gets past the preprocessor. The others are as in the plain build."""
        folder = self._write("preprocessed", annotation.offered)
        (folder / self._program.source).write_text(annotation.text)
        command = [build.compiler, *self._with_hints(build).flags, "-E", "-C", "-P"]
        return _with_pragma(self._run(folder, [*command, self._program.compiled[0]]))

    def _with_hints(self, build: _Build) -> _Build:
        is_included = self._program.source not in self._program.compiled
        return build._replace(flags=(*build.flags, *_AS_HEADER)) if is_included else build

    def _from_annotation(
        self,
        annotation: _Annotation,
        active: set[int],
        annotator: str,
        build: _Build,
        expected: Mapping[int, str],
    ) -> None:
        program = self._program
        self._tally.offered += [program.subjects[number].family for number in annotation.offered]
        if not active:
            return
        folder = self._write(f"{annotation.hint}-from-{annotator}-by-{build.compiler}", active)
        (folder / program.source).write_text(program.cut_down(annotation.text, active))
        if self._check(folder, self._with_hints(build), expected):
            self._count(active, annotation.hint, build)

    def _through_wrapper(
        self, hint: Factors, offered: Collection[int], build: _Build, expected: Mapping[int, str]
    ) -> None:
        self._tally.offered += [self._program.subjects[number].family for number in offered]
        folder = self._write(f"{hint}-from-wrapper-by-{build.compiler}", offered)
        (log := folder / "log").write_text("")
        launcher = ["env", f"NEUROVEC_HINT={hint}", f"NEUROVEC_LOG={log}", *self._wrapper]
        if self._check(folder, build, expected, launcher):
            errors = re.findall(r"plain \((error: .*?)\): ", log.read_text())
            self._tally.faults += [f"{folder.name}: {error}" for error in errors]
            lines = (folder / self._program.source).read_text().splitlines()
            places = re.findall(rf"{self._program.source}:(\d+): hint", log.read_text())
            self._count({int(MARK.findall("".join(lines[: int(at)]))[-1]) for at in places}, hint, build)

    def _count(self, active: Collection[int], hint: Factors, build: _Build) -> None:
        for family, identity in (self._program.subjects[number] for number in sorted(active)):
            pair = hashlib.blake2b(f"{hint} {identity}".encode(), digest_size=6).hexdigest()
            self._tally.hinted.append((family, pair, build.compiler))

    def _check(
        self, folder: Path, build: _Build, expected: Mapping[int, str], launcher: Sequence[str] = ()
    ) -> bool:
        """Note each result that differs, and say whether there were results to compare."""
        try:
            # A hint may slow a program down, but not tenfold.
            results = self._results(folder, build, 10 * _RUN_SECONDS, launcher)
        except (FailureError, subprocess.TimeoutExpired) as failure:
            self._tally.faults.append(f"{folder.name}: {failure}")
            return False
        for number, result in results.items():
            if result != expected[number]:
                family = self._program.subjects[number].family
                what = "the program" if isinstance(self._program, Whole) else f"loop{number} ({family})"
                how = "crashes" if result == "crashed" else "gives another result"
                self._tally.faults.append(f"{folder.name}: {what} {how}")
                self._tally.different.append(family)
        return True

    def _results(
        self, folder: Path, build: _Build, seconds: float, launcher: Sequence[str] = ()
    ) -> dict[int, str]:
        sources = [*self._program.compiled, str(self._setup.harness)]
        command = [*launcher, build.compiler, *build.flags, *sources, "-lm", "-o", "program"]
        (folder / "command").write_text(shlex.join(command) + "\n")
        self._run(folder, command)
        return self._program.results(self._run(folder, ["./program"], seconds))

    def _write(self, name: str, kept: Collection[int]) -> Path:
        (folder := self._folder / name).mkdir(exist_ok=True)
        for file, text in self._program.files(kept).items():
            (folder / file).write_text(text)
        return folder

    def _run(self, folder: Path, command: list[str], seconds: float | None = None) -> str:
        environment = {**self._setup.environment, "XDG_CACHE_HOME": str(self._folder / "cache")}
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=seconds
        )
        if done.returncode:
            raise FailureError(
                f"`{shlex.join(command)}` ended with {done.returncode}:\n{done.stderr[-2000:]}"
            )
        return done.stdout


def environment_for(checkout: Path | None) -> dict[str, str]:
    """Return an environment without the user's settings, and with this checkout first on the path."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NEUROVEC_")}
    return environment | ({"PYTHONPATH": str(checkout.resolve())} if checkout else {})


def _draw_hints(rng: random.Random) -> list[Factors]:
    """Shuffle all usable hints, starting with one that most loops can take."""

    def weight(hint: Factors) -> float:
        # The legality checks refuse many counts above 1, and compile time grows with the lanes.
        return (1 if hint.interleave > 1 or hint.width == 1 else 5) * math.pow(min(1, 16 / hint.lanes), 1.5)

    usable = [hint for hint in ALL_FACTORS if hint.lanes <= _WIDEST]
    first = rng.choice([hint for hint in usable if hint.interleave == 1 and 2 <= hint.width <= 16])
    rest = sorted(usable, key=lambda hint: rng.expovariate(weight(hint)))
    return list(dict.fromkeys([first, *rest]))


def _with_pragma(text: str) -> set[int]:
    """Return the numbers of the loops that have a hint in this text."""
    _, *parts = MARK.split(text)
    return {
        int(number) for number, own in zip(parts[::2], parts[1::2], strict=True) if "pragma clang loop" in own
    }
