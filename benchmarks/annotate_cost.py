"""The time and memory of `annotate` against a plain compile, at one size and at ten times that."""

import json
import shlex
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.projects import CLANG, shell
from neurovec.loop_gen import corpus
from neurovec.loop_gen.kernel import FUNCTION_MARK

# The peak of this process alone, with libclang in it and the compiler outside.
_REPORTING_MEMORY = """
import atexit, pathlib, resource
from neurovec.cli.app import main
peak = lambda: str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
atexit.register(lambda: pathlib.Path("peak.txt").write_text(peak()))
main()
"""


@dataclass(frozen=True)
class Annotation:
    loops: int
    hinted: int
    seconds: float
    megabytes: int


def annotate(folder: Path, arguments: Sequence[str]) -> Annotation:
    options = ["--cc", CLANG["CC"], "-j1", "--format", "json", *arguments]
    command = shlex.join([sys.executable, "-c", _REPORTING_MEMORY, "annotate", *options])
    seconds = shell(f"{command} > report.json", folder).seconds
    loops = json.loads((folder / "report.json").read_text())["loops"]
    hinted = sum(bool(loop["hints"]) for loop in loops)
    return Annotation(len(loops), hinted, seconds, int((folder / "peak.txt").read_text()))


def write_sources(folder: Path, files: int, loops_per_file: int) -> None:
    """Nothing but loops that can take a hint, which is the worst case."""
    kernels = (each for each in corpus.generate(10**6, seed=99) if _declares_nothing(each.source))
    for file in range(files):
        functions = (
            next(kernels).source.partition(FUNCTION_MARK)[2].replace("kernel(", f"kernel{number}(")
            for number in range(loops_per_file)
        )
        includes = "#include <math.h>\n#include <stdint.h>\n#include <stdlib.h>\n"
        (folder / f"file{file}.c").write_text(includes + "\n".join(functions))


def _declares_nothing(source: str) -> bool:
    return all(
        line.startswith("#include") for line in source.partition(FUNCTION_MARK)[0].splitlines() if line
    )


def main() -> None:
    print("| Files | Loops | Hinted | Plain compile | Annotate | Ratio | Memory |\n" + "|---" * 7 + "|")
    for files, loops_per_file in ((1, 100), (10, 100), (1, 1000)):
        with tempfile.TemporaryDirectory(prefix="neurovec-") as name:
            folder = Path(name)
            write_sources(folder, files, loops_per_file)
            plain = shell("$CC -O3 -w -c *.c", folder).seconds
            run = annotate(folder, [".", "--", "-O3"])
        print(
            f"| {files} | {run.loops} | {run.hinted} | {plain:.1f} s | {run.seconds:.1f} s "
            f"| {run.seconds / plain:.1f}x | {run.megabytes} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
