"""Whole programs: generated loops with callers that the hints' chooser may never see, and Csmith's."""

import platform
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.differential.loops import REALS, Loop, distance, random_loop, shapes

CSMITH = "csmith"
_CSMITH_OPTIONS = """--max-funcs 1 --max-block-size 8 --max-block-depth 3 --max-expr-complexity 3
    --max-array-dim 2 --max-array-len-per-dim 60
    --no-volatiles --no-jumps --no-pointers --no-bitfields --no-structs --no-unions"""
# Running totals, in percent. Nothing leaves a loop early.
_CSMITH_STATEMENTS = {"ifelse": 5, "for": 15, "arrayop": 60, "assign": 100}
_CSMITH_STATEMENTS |= dict.fromkeys(("block", "return", "continue", "break", "goto"), 0)
_CALLERS = 3
_TRIPS = (1, 7, 33, 64, 100, 128, 200, 255, 256)
_TABLE_SIZE = 1400
_LEVELS = {"x86-64-v2": "sse4_2", "x86-64-v3": "avx2", "x86-64-v4": "avx512vl"}


@dataclass(frozen=True)
class Program:
    source: str
    """The file that gets hints."""
    files: dict[str, str]
    compiled: tuple[str, ...]
    flags: tuple[str, ...]
    loops: tuple[Loop, ...] = ()
    """Each line of output starts with the number of one. Csmith's programs have none, and one checksum."""

    def loop_at(self, line: int) -> int:
        """The number of the loop on this line of the source."""
        return self.files[self.source].split("\n")[: line - 1].count("") - 1


def generated(seed: int, size: int, has_openmp: bool) -> Program:
    chance = random.Random(seed)
    suffix = "cpp" if seed % 4 == 3 else "c"
    # Families count by the root of their number of shapes, so that neither they nor their shapes are rare.
    families = {name: own for name, own in shapes().items() if suffix == "cpp" or name != "template"}
    weights = [len(own) ** 0.5 * (4 if name == "template" else 1) for name, own in families.items()]
    drawn = (chance.choice(own) for own in chance.choices(list(families.values()), weights, k=size))
    loops = tuple(random_loop(chance, shape, f"loop{number}") for number, shape in enumerate(drawn))
    lto = [] if suffix == "cpp" else chance.choice(([], [], ["-flto"], ["-flto=thin"]))
    source, callers = f"loops.{suffix}", f"callers.{suffix}"
    known = [each.prototype for each in loops] if lto else [f'#include "{source}"']
    files = {
        source: "\n\n".join(['#include "harness.h"', *(each.text for each in loops)]) + "\n",
        callers: "\n".join(['#include "harness.h"', *known, *_callers(chance, loops)]) + "\n",
        "harness.h": Path(__file__).with_name("harness.h").read_text(),
    }
    openmp = "-fopenmp" if has_openmp and chance.random() < 0.5 else "-fopenmp-simd"
    flags = (*_target(chance), openmp, "-Werror", "-Wno-tautological-compare", *lto)
    return Program(source, files, (source, callers) if lto else (callers,), flags, loops)


def from_csmith(seed: int, folder: Path) -> Program:
    """Csmith leaves files in `folder`. As it comes, next to none of its loops can take a hint."""
    shares = ",".join(f"statement_{name}_prob={limit}" for name, limit in _CSMITH_STATEMENTS.items())
    (folder / "probabilities").write_text(f"[statement_prob,{shares}]\n")
    options = ["--seed", str(seed), "--probability-configuration", "probabilities", *_CSMITH_OPTIONS.split()]
    text = subprocess.check_output([CSMITH, *options], cwd=folder, text=True)
    # The gate refuses a global counter. With one function, no callee relies on its value as an index.
    text = re.sub(r"for \((g_\d+) =", r"for (__typeof__(\1) \1 =", text)
    text = re.sub(r"(?m)^static ", "", text)  # Or LLVM would fold the whole program.
    flags = (
        *_target(random.Random(seed)),
        "-w",
        "-I/usr/include/csmith",
        "-fno-unroll-loops",
        "-fno-builtin",
    )
    return Program("csmith.c", {"csmith.c": text}, ("csmith.c",), flags)


def _target(chance: random.Random) -> list[str]:
    """One that this CPU runs."""
    features = Path("/proc/cpuinfo").read_text().split() if platform.machine() == "x86_64" else []
    levels = [[f"-march={name}"] for name, feature in _LEVELS.items() if feature in features]
    return [chance.choice(("-O2", "-O3")), *chance.choice([[], *levels])]


def _callers(chance: random.Random, loops: tuple[Loop, ...]) -> list[str]:
    lines, calls = [], []
    for element in REALS:
        values = ", ".join(f"{chance.uniform(0.6, 1.6):.9f}" for _ in range(_TABLE_SIZE))
        lines.append(f"static const {element} table_{element}[SIZE] = {{{values}}};")
    for number, loop in enumerate(loops):
        for name in (f"call{number}_{each}" for each in range(_CALLERS)):
            attributes = "noinline, flatten" if chance.random() < 0.8 else "noinline"
            lines.append(
                f"__attribute__(({attributes})) void {name}(void) {{ {_call(chance, number, loop)} }}"
            )
            calls.append(f"  {name}();")
    return [*lines, "int main(void) {", *calls, "}"]


def _call(chance: random.Random, number: int, loop: Loop) -> str:
    """What the optimizer knows of the arguments, once it has inlined the loop, is left to chance."""
    table = f"table_{loop.type}" if loop.type in REALS else None

    def integer(value: int) -> str:
        return str(value) if chance.random() < 0.7 else f"hidden({value})"

    def read_from(own: str) -> str:
        gap = chance.choice((-1, -1, -1, 1)) * chance.choice((distance(chance), distance(chance), 1, 0))
        # A loop that OpenMP vectorizes promises as much as restrict does.
        may_overlap = not loop.is_restricted and loop.family != "openmp"
        overlaps = [f"y + BASE + {integer(gap)}"] * 3 * may_overlap
        return chance.choice([f"{own} + BASE", *([f"{table} + BASE"] if table else []), *overlaps])

    k = chance.choice(("1", "3", "0.1" if table else "77", "z[0]"))
    start = f"__builtin_memcpy(y, {table}, sizeof y);" if table and chance.random() < 0.25 else "FILL(y, 1);"
    arguments = f"{read_from('x')}, {read_from('z')}, ({loop.type}){k}, {integer(chance.choice(_TRIPS))}"
    return (
        f"{chance.choice(('', 'static '))}{loop.type} y[SIZE], x[SIZE], z[SIZE]; FILL(x, 2); FILL(z, 3); "
        f"{start} {loop.name}(y + BASE, {arguments}, {integer(loop.d)}); SHOW({number}, y);"
    )
