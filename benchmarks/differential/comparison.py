"""Force hints on one program, through `annotate` and the wrapper, and compare it with its plain builds."""

import json
import os
import random
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.differential.programs import CSMITH, Program
from neurovec.hint import HINTS, Hint

_HINTS_BY_ANNOTATE = 2
_RUN_SECONDS = 3
_WIDEST = 256
"""In lanes. Wider hints take seconds to compile, and reach past every distance that is generated."""


@dataclass
class Tally:
    """A case is one loop with one hint under one compiler. The counts are by family."""

    cases: Counter[str] = field(default_factory=Counter)
    hinted: Counter[str] = field(default_factory=Counter)
    different: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


class FailureError(Exception):
    pass


class Comparison:
    def __init__(self, program: Program, folder: Path, compilers: Sequence[str], has_gate: bool) -> None:
        self._program, self._folder, self._compilers = program, folder, compilers
        ungated = [sys.executable, str(Path(__file__).with_name("ungated.py"))]
        self._annotate = [*([sys.executable, "-m", "neurovec"] if has_gate else ungated), "annotate"]
        self._wrapper = [str(Path(sys.executable).with_name("neurovec-cc"))] if has_gate else [*ungated, "cc"]
        self._tally = Tally()

    def tally(self, chance: random.Random) -> Tally:
        program, source = self._program, self._folder / self._program.source
        for name, text in program.files.items():
            (self._folder / name).write_text(text)
        self._run([self._compilers[0], "-O1", "-c", str(Path(__file__).with_name("harness.c"))])
        try:
            expected = {each: self._output([each], "plain") for each in self._compilers}
        except subprocess.TimeoutExpired:
            if program.loops:
                raise
            return self._tally  # Csmith's programs need not end.
        usable = [each for each in HINTS if each.lanes <= _WIDEST]
        # The gate refuses most counts above 1, and a refused hint tests little.
        weights = [1 if each.interleave > 1 or each.width == 1 else 3 for each in usable]
        drawn = list(dict.fromkeys(chance.choices(usable, weights, k=1000)))
        hints = iter(drawn[: _HINTS_BY_ANNOTATE + len(self._compilers)])
        for _ in range(_HINTS_BY_ANNOTATE):
            hint, chooser = next(hints), chance.choice(self._compilers)
            options = ["--cc", chooser, "--hint", str(hint), "--format", "json", source.name]
            loops = json.loads(self._run([*self._annotate, *options, "--", *program.flags]))["loops"]
            for compiler in self._compilers:
                label = f"annotate --cc {chooser} --hint {hint}, built by {compiler}"
                different = self._differences([compiler], {}, expected[compiler], label)
                self._count([each["line"] for each in loops if each["hints"]], len(loops), different)
            source.write_text(program.files[source.name])
        for compiler, hint in zip(self._compilers, hints, strict=True):
            self._through_wrapper(compiler, hint, expected[compiler], len(loops))
        return self._tally

    def _through_wrapper(self, compiler: str, hint: Hint, expected: list[str], loop_count: int) -> None:
        (log := self._folder / "log").write_text("")
        settings = {"NEUROVEC_HINT": str(hint), "NEUROVEC_LOG": str(log)}
        label = f"NEUROVEC_HINT={hint} neurovec-cc {compiler}"
        different = self._differences([*self._wrapper, compiler], settings, expected, label)
        self._tally.faults += [
            f"{label}: {each}" for each in re.findall(r"plain \((error: .*?)\): ", log.read_text())
        ]
        lines = re.findall(rf"{self._program.source}:(\d+): hint", log.read_text())
        self._count(list(map(int, lines)), loop_count, different)

    def _count(self, hinted_lines: list[int], loop_count: int, different: Sequence[str]) -> None:
        loops = self._program.loops
        if loops:
            self._tally.cases.update(each.family for each in loops)
            self._tally.hinted.update(
                loops[at].family for at in set(map(self._program.loop_at, hinted_lines))
            )
        else:
            self._tally.cases[CSMITH] += loop_count
            self._tally.hinted[CSMITH] += len(hinted_lines)
        self._tally.different.update(different)

    def _differences(
        self, compiler: list[str], settings: Mapping[str, str], expected: list[str], label: str
    ) -> list[str]:
        """The family of each loop that differs."""
        try:
            output = self._output(compiler, "hinted", settings)
        except (FailureError, subprocess.TimeoutExpired) as failure:
            self._tally.faults.append(f"{label}: {failure}")
            return []
        found = dict(self._differing(output, expected))
        self._tally.faults += [f"{label}: {what} gives another result" for what in found]
        return list(found.values())

    def _differing(self, output: list[str], expected: list[str]) -> Iterator[tuple[str, str]]:
        for ours, theirs in zip(output, expected, strict=True):
            if ours != theirs:
                loop = self._program.loops[int(theirs.split()[0])] if self._program.loops else None
                yield (loop.name, loop.family) if loop else ("the program", CSMITH)

    def _output(self, compiler: list[str], name: str, settings: Mapping[str, str] | None = None) -> list[str]:
        sources = [*self._program.compiled, "harness.o"]
        self._run([*compiler, *self._program.flags, *sources, "-lm", "-o", name], settings)
        # A hint may slow a program down, but not tenfold.
        return self._run([f"./{name}"], seconds=_RUN_SECONDS * (1 if name == "plain" else 10)).splitlines()

    def _run(
        self, command: list[str], settings: Mapping[str, str] | None = None, seconds: float | None = None
    ) -> str:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NEUROVEC_")}
        environment |= {"XDG_CACHE_HOME": str(self._folder / "cache"), **(settings or {})}
        done = subprocess.run(
            command, cwd=self._folder, env=environment, capture_output=True, text=True, timeout=seconds
        )
        if done.returncode:
            raise FailureError(
                f"`{shlex.join(command)}` ended with {done.returncode}:\n{done.stderr[-2000:]}"
            )
        return done.stdout
