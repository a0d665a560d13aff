"""Compare hinted and plain builds of random programs. It exits with 1 if any differs or fails to build."""

import os
import random
import shutil
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.differential import programs
from benchmarks.differential.comparison import Comparison, FailureError, Tally
from neurovec.cli.common import say, track
from neurovec.tables import markdown_table
from neurovec.workers import usable_cores

_COMPILERS = ["clang-14", "clang-19", "clang-22"]


def main(
    seed: Annotated[int, typer.Option(help="Of the first program. Each of the others has the next.")] = 0,
    count: Annotated[int, typer.Option("--programs", min=0)] = 64,
    size: Annotated[int, typer.Option("--loops", min=1, help="In each generated program.")] = 36,
    csmith: Annotated[int, typer.Option(min=0, help="So many further programs come from Csmith.")] = 20,
    cc: Annotated[list[str], typer.Option(metavar="CLANG")] = _COMPILERS,
    gate: Annotated[bool, typer.Option(help="Without it, faults are to be expected.")] = True,
    keep: Annotated[Path, typer.Option(help="For each program with a fault.")] = Path("differential-faults"),
    jobs: Annotated[int, typer.Option("-j", min=1)] = len(usable_cores()),
) -> None:
    if missing := [name for name in (*cc, *[programs.CSMITH] * bool(csmith)) if not shutil.which(name)]:
        raise SystemExit(f"not found: {', '.join(missing)}")
    has_openmp = all(map(_links_openmp, cc))

    def compare(task: tuple[str, int]) -> Tally:
        (kind, own_seed), name = task, "-".join(map(str, task))
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            if kind == programs.CSMITH:
                program = programs.from_csmith(own_seed, Path(scratch))
            else:
                program = programs.generated(own_seed, size, has_openmp)
            try:
                tally = Comparison(program, Path(scratch), cc, gate).tally(random.Random(own_seed))
            except FailureError as failure:
                tally = Tally(faults=[str(failure)])
            if tally.faults and gate:
                shutil.copytree(scratch, keep / name, dirs_exist_ok=True)
                say("\n  ".join([f"{keep / name}, with {' '.join(program.flags)}:", *tally.faults]))
        return tally

    tasks = [("generated", seed + at) for at in range(count)]
    tasks += [(programs.CSMITH, seed + at) for at in range(csmith)]
    pool = ThreadPoolExecutor(jobs)
    try:
        tallies = list(track(pool.map(compare, tasks), "Comparing", len(tasks)))
    finally:
        pool.shutdown(cancel_futures=True)
    print(_table(tallies))
    raise typer.Exit(any(each.faults for each in tallies))


def _links_openmp(compiler: str) -> bool:
    command = [compiler, "-fopenmp", "-xc", "-", "-o", os.devnull]
    return not subprocess.run(command, input=b"int main(void) {}", capture_output=True).returncode


def _table(tallies: list[Tally]) -> str:
    columns = [
        sum((getattr(x, name) for x in tallies), Counter[str]()) for name in ("cases", "hinted", "different")
    ]
    rows = [[family, *(str(each[family]) for each in columns)] for family in sorted(columns[0])]
    rows.append(["All", *(str(each.total()) for each in columns)])
    return markdown_table(["Family", "Cases", "Took a hint", "Differ"], rows)


if __name__ == "__main__":
    typer.run(main)
