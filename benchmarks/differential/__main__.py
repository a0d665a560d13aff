"""Compare hinted and plain builds of random programs. It exits with 1 if any differs or fails to build."""

import itertools
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.differential import programs
from benchmarks.differential.comparison import Comparison, Setup, environment_for
from benchmarks.differential.loops import shapes
from benchmarks.differential.tally import State, Tally, pairs_under_all, report
from neurovec.cli.common import say
from neurovec.workers import usable_cores

_COMPILERS = ["clang-14", "clang-19", "clang-22"]
_CHECKS = "Run the legality checks. Without them, faults are to be expected."
_UNTIL = "Go on, in place of --programs, until every compiler has built so many distinct hinted loops."


def main(
    seed: Annotated[int, typer.Option(help="Of the first program. Each of the others has the next.")] = 0,
    count: Annotated[int, typer.Option("--programs", min=0)] = 8,
    until: Annotated[int | None, typer.Option(min=1, help=_UNTIL)] = None,
    size: Annotated[int, typer.Option("--loops", min=1, help="In each generated program.")] = 400,
    hints: Annotated[int, typer.Option(min=1, max=24, help="Forced through `annotate` on each.")] = 8,
    wrapped: Annotated[int, typer.Option(min=1, help="So many of each go through the wrapper too.")] = 16,
    family: Annotated[list[str] | None, typer.Option(help="Generate only these.")] = None,
    csmith: Annotated[int, typer.Option(min=0, help="So many further programs come from Csmith.")] = 4,
    cc: Annotated[list[str], typer.Option(metavar="CLANG")] = _COMPILERS,
    neurovec: Annotated[Path | None, typer.Option(help="Test this checkout, not the installed one.")] = None,
    checks: Annotated[bool, typer.Option("--gate/--no-gate", help=_CHECKS)] = True,
    keep: Annotated[Path, typer.Option(help="For each program with a fault.")] = Path("differential-faults"),
    state_file: Annotated[Path | None, typer.Option("--state", help="To stop and go on later.")] = None,
    jobs: Annotated[int, typer.Option("-j", min=1)] = len(usable_cores()),
) -> None:
    if missing := [name for name in (*cc, *[programs.CSMITH] * bool(csmith)) if not shutil.which(name)]:
        raise SystemExit(f"not found: {', '.join(missing)}")
    if unknown := set(family or ()) - shapes().keys():
        raise SystemExit(f"no family {', '.join(sorted(unknown))}; there are {', '.join(sorted(shapes()))}")
    if neurovec and not (neurovec / "neurovec" / "__init__.py").exists():
        raise SystemExit(f"{neurovec} is not a checkout of neurovec")
    has_openmp, environment = all(map(_links_openmp, cc)), environment_for(neurovec)
    tested = _tested_package(environment)
    say(f"Testing {tested}")
    settings = {"neurovec": tested, "cc": cc, "loops": size, "hints": hints, "family": family, "gate": checks}
    state = State(state_file, settings, Tally)

    def compare(name: str) -> Tally:
        kind, _, own_seed = name.partition("-")
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            if kind == programs.CSMITH:
                program = programs.from_csmith(int(own_seed), Path(scratch))
            else:
                program = programs.generated(int(own_seed), size, has_openmp, family or ())
            tally = Comparison(name, program, Path(scratch), setup).tally(random.Random(name))
            if tally.faults and checks:
                ignored = shutil.ignore_patterns("cache")
                shutil.copytree(scratch, keep / name, ignore=ignored, dirs_exist_ok=True)
                shutil.copy(setup.harness, keep / name)
                say("\n  ".join([f"{keep / name}, with {' '.join(program.flags)}:", *tally.faults]))
        return tally

    def remaining() -> Iterator[str]:
        finished = {tally.program for tally in state.tallies}
        generated = itertools.count(seed) if until else range(seed, seed + count)
        for name in itertools.chain(
            (f"{programs.CSMITH}-{number}" for number in range(seed, seed + csmith)),
            (f"generated-{number}" for number in generated),
        ):
            if until and pairs_under_all(state.tallies, cc) >= until:
                return
            # A program that fails and counts nothing means a broken set-up, in which the goal never comes.
            if until and any(tally.faults and not tally.hinted for tally in state.tallies):
                return
            if name not in finished:
                yield name

    with tempfile.TemporaryDirectory(prefix="neurovec-") as shared:
        setup = Setup(cc, hints, checks, Path(shared) / "harness.o", environment, wrapped)
        harness = Path(__file__).with_name("harness.c")
        subprocess.run([cc[0], "-O1", "-c", harness, "-o", setup.harness], check=True)
        for tally in _as_completed(compare, remaining(), jobs):
            state.add(tally)
            done, faults = pairs_under_all(state.tallies, cc), sum(len(own.faults) for own in state.tallies)
            goal = f" of {until}" if until else ""
            say(f"{tally.program}: {done}{goal} hinted loops so far, {faults} faults")
    print(report(state.tallies, cc))
    if faulty := [tally.program for tally in state.tallies if tally.faults]:
        say(f"Faults in {', '.join(faulty)}")
    raise typer.Exit(bool(faulty))


def _as_completed(compare: Callable[[str], Tally], names: Iterator[str], jobs: int) -> Iterator[Tally]:
    """Run comparisons. The next name is drawn only when a worker is free, so it may depend on results."""
    running: set[Future[Tally]] = set()
    with ThreadPoolExecutor(jobs) as pool:
        while True:
            running |= {pool.submit(compare, name) for name in itertools.islice(names, jobs - len(running))}
            if not running:
                return
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)


def _tested_package(environment: Mapping[str, str]) -> str:
    """Find the folder of the neurovec that the commands will run."""
    command = [sys.executable, "-c", "import neurovec; print(neurovec.__path__[0])"]
    return subprocess.check_output(command, env=environment, cwd="/", text=True).strip()


def _links_openmp(compiler: str) -> bool:
    command = [compiler, "-fopenmp", "-xc", "-", "-o", os.devnull]
    return not subprocess.run(command, input=b"int main(void) {}", capture_output=True).returncode


if __name__ == "__main__":
    typer.run(main)
