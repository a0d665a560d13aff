"""Whole programs: generated loops with callers that `annotate` may never see, and Csmith's."""

import itertools
import platform
import random
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.differential.loops import REALS, Loop, distance, random_loop, shapes

CSMITH = "csmith"
_CSMITH_OPTIONS = """--max-funcs 1 --max-block-size 8 --max-block-depth 3 --max-expr-complexity 3
    --max-array-dim 2 --max-array-len-per-dim 60
    --no-volatiles --no-jumps --no-pointers --no-bitfields --no-structs --no-unions"""
# Running totals, in percent. Nothing leaves a loop early.
_CSMITH_STATEMENTS = {"ifelse": 5, "for": 15, "arrayop": 60, "assign": 100}
_CSMITH_STATEMENTS |= dict.fromkeys(("block", "return", "continue", "break", "goto"), 0)
_TRIPS = (1, 7, 33, 64, 100, 128, 200, 255, 256)
_TABLE_SIZE = 1400
_LEVELS = {"x86-64-v2": "sse4_2", "x86-64-v3": "avx2", "x86-64-v4": "avx512vl"}
# Templates are in C++ programs only, and loops under OpenMP never take a hint.
_EMPHASIS = {"template": 3, "counter": 2, "index": 2, "map": 2, "openmp": 0.3}
# The faults of these families need no help from a caller.
_SELF_CONTAINED = ("counter", "index", "narrowing", "configuration", "hidden", "early-exit", "map")
_INCLUDES = '#include "harness.h"\n#include "project.h"\n\n'
MARK = re.compile(r"/\* loop (\d+) \*/")
"""It stands before each loop, so that a hint can be put down to one in any form of the text."""


class Subject(NamedTuple):
    """A loop, as it is counted."""

    family: str
    identity: str


class Caller(NamedTuple):
    declaration: str
    """What goes before the source, where that is included."""
    text: str


@dataclass(frozen=True)
class Program(ABC):
    source: str
    """The file that gets hints."""
    compiled: tuple[str, ...]
    flags: tuple[str, ...]
    subjects: tuple[Subject, ...]

    @abstractmethod
    def files(self, kept: Collection[int]) -> dict[str, str]:
        """Return the program's files, with at least the loops of these numbers."""

    @abstractmethod
    def cut_down(self, annotated: str, kept: Collection[int]) -> str:
        """Cut the annotated source down to at least the loops of these numbers."""

    @abstractmethod
    def results(self, output: str) -> dict[int, str]:
        """Read each loop's result from the output, by the loop's number."""


@dataclass(frozen=True)
class Generated(Program):
    loops: tuple[Loop, ...]
    callers: tuple[Caller, ...]
    tables: str

    def files(self, kept: Collection[int]) -> dict[str, str]:
        numbers = sorted(kept)
        if self.source in self.compiled:
            known = [self.loops[number].prototype for number in numbers]
        else:
            known = [*(self.callers[number].declaration for number in numbers), f'#include "{self.source}"']
        callers = [
            '#include "harness.h"',
            *known,
            self.tables,
            *(self.callers[number].text for number in numbers),
            "int main(void) {",
            *(f"  attempt({number}, call{number});" for number in numbers),
            "}\n",
        ]
        return {
            self.source: _INCLUDES + "".join(map(self._paragraph, numbers)),
            self.compiled[-1]: "\n".join(callers),
            "project.h": "".join(self.loops[number].header for number in numbers),
            "harness.h": Path(__file__).with_name("harness.h").read_text(),
        }

    def cut_down(self, annotated: str, kept: Collection[int]) -> str:
        return re.sub(rf"(?s){MARK.pattern}.*?\n\n", lambda own: own[0] * (int(own[1]) in kept), annotated)

    def results(self, output: str) -> dict[int, str]:
        return {int(number): result for number, result in map(str.split, output.splitlines())}

    def _paragraph(self, number: int) -> str:
        return f"/* loop {number} */\n{self.loops[number].text}\n\n"


@dataclass(frozen=True)
class Whole(Program):
    """Csmith's programs can't be taken apart, and print one checksum. It counts as loop 0's."""

    text: str

    def files(self, kept: Collection[int]) -> dict[str, str]:
        return {self.source: self.text}

    def cut_down(self, annotated: str, kept: Collection[int]) -> str:
        return annotated

    def results(self, output: str) -> dict[int, str]:
        return {0: output}


def generated(seed: int, size: int, has_openmp: bool, only: Collection[str] = ()) -> Program:
    """Generate a program, from the families in `only` if it names any."""
    rng = random.Random(seed)
    suffix = "cpp" if seed % 4 == 3 or "template" in only else "c"
    families = {
        name: own
        for name, own in shapes().items()
        if (name in only if only else suffix == "cpp" or name != "template")
    }
    # Families count by the root of their number of shapes, so that neither they nor their shapes are rare.
    weights = [len(own) ** 0.5 * _EMPHASIS.get(name, 1) for name, own in families.items()]
    drawn = (rng.choice(own) for own in rng.choices(list(families.values()), weights, k=size))
    loops = tuple(random_loop(rng, shape, f"loop{number}") for number, shape in enumerate(drawn))
    lto = [] if suffix == "cpp" else {5: ["-flto"], 2: ["-flto=thin"]}.get(seed % 9, [])
    source, callers = f"loops.{suffix}", f"callers.{suffix}"
    openmp = "-fopenmp" if has_openmp and rng.random() < 0.5 else "-fopenmp-simd"
    return Generated(
        source,
        (source, callers) if lto else (callers,),
        (*_target(seed), openmp, "-Werror", "-Wno-tautological-compare", *lto),
        tuple(Subject(loop.family, loop.identity) for loop in loops),
        loops,
        tuple(_caller(rng, number, loop) for number, loop in enumerate(loops)),
        "\n".join(_table(rng, element) for element in REALS),
    )


def from_csmith(seed: int, folder: Path) -> Program:
    """Run Csmith in `folder`, and adapt its program, since few of its loops could take a hint."""
    shares = ",".join(f"statement_{name}_prob={limit}" for name, limit in _CSMITH_STATEMENTS.items())
    (folder / "probabilities").write_text(f"[statement_prob,{shares}]\n")
    options = ["--seed", str(seed), "--probability-configuration", "probabilities", *_CSMITH_OPTIONS.split()]
    text = subprocess.check_output([CSMITH, *options], cwd=folder, text=True)
    # neurovec refuses a global counter. With one function, no callee relies on its value as an index.
    text = re.sub(r"for \((g_\d+) =", r"for (__typeof__(\1) \1 =", text)
    text = re.sub(r"(?m)^static ", "", text)  # Or LLVM would fold the whole program.
    flags = (
        *_target(seed),
        "-w",
        "-I/usr/include/csmith",
        "-fno-unroll-loops",
        "-fno-builtin",
    )
    numbers = itertools.count()
    text, count = re.subn(r"(?m)^ *for \(", lambda start: f"/* loop {next(numbers)} */\n{start[0]}", text)
    subjects = tuple(Subject(CSMITH, f"{seed} {number}") for number in range(count))
    return Whole("csmith.c", ("csmith.c",), flags, subjects, text)


def _target(seed: int) -> list[str]:
    """Pick a target that this CPU runs. Targets take turns, out of step with the languages."""
    features = Path("/proc/cpuinfo").read_text().split() if platform.machine() == "x86_64" else []
    levels = [[f"-march={name}"] for name, feature in _LEVELS.items() if feature in features]
    return [("-O2", "-O3", "-O3")[seed % 3], *[[], *levels][(seed + seed // 4) % (len(levels) + 1)]]


def _table(rng: random.Random, element: str) -> str:
    values = ", ".join(f"{rng.uniform(0.6, 1.6):.9f}" for _ in range(_TABLE_SIZE))
    return f"static const {element} table_{element}[SIZE] = {{{values}}};"


def _caller(rng: random.Random, number: int, loop: Loop) -> Caller:
    """Each copy of a loop takes time to compile, so few loops are both inlined and run on their own."""
    on_its_own, inlined = rng.choices(
        [(True, False), (False, True), (True, True)],
        (8, 1, 1) if loop.family in _SELF_CONTAINED else (2, 7, 1),
    )[0]
    calls = []
    if loop.has_setter:
        calls.append(f"{loop.name}_set({'0.7, 0.1' if loop.type in REALS else f'{distance(rng)}, 3'});")
    if inlined:
        calls.append(_call(rng, loop))
    if on_its_own:
        exercise = f"exercise_{loop.type.replace(' ', '_')}"
        calls.append(f"{exercise}({loop.name}, {loop.d}, {int(_may_overlap(loop))});")
    # The definition takes its linkage from this declaration, and is dropped once it is inlined.
    is_local = not on_its_own and loop.family != "template"
    return Caller(
        f"static {loop.prototype}" if is_local else "",
        f"__attribute__((flatten)) static void call{number}(void) {{ {' '.join(calls)} }}",
    )


def _may_overlap(loop: Loop) -> bool:
    # A loop that OpenMP vectorizes promises as much as restrict does.
    return not loop.is_restricted and loop.family != "openmp"


def _call(rng: random.Random, loop: Loop) -> str:
    """What the optimizer knows of the arguments, once it has inlined the loop, is left to rng."""
    table = f"table_{loop.type}" if loop.type in REALS else None

    def integer(value: int) -> str:
        return str(value) if rng.random() < 0.7 else f"hidden({value})"

    def read_from(own: str) -> str:
        gap = rng.choice((-1, -1, -1, 1)) * rng.choice((distance(rng), distance(rng), 1, 0))
        overlaps = [f"y + BASE + {integer(gap)}"] * 3 * _may_overlap(loop)
        return rng.choice([f"{own} + BASE", *([f"{table} + BASE"] if table else []), *overlaps])

    k = rng.choice(("1", "3", *(("0.1", "0.3", "1.7") if table else ("77",)), "z[0]"))
    start = f"__builtin_memcpy(y, {table}, sizeof y);" if table and rng.random() < 0.25 else "FILL(y, 1);"
    arguments = f"{read_from('x')}, {read_from('z')}, ({loop.type}){k}, {integer(rng.choice(_TRIPS))}"
    return (
        f"{rng.choice(('', 'static '))}{loop.type} y[SIZE], x[SIZE], z[SIZE]; FILL(x, 2); FILL(z, 3); "
        f"{start} {loop.name}(y + BASE, {arguments}, {integer(loop.d)}); KEEP(y);"
    )
