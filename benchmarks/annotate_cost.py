"""Compare the time and memory of `annotate` with a plain compile's, at two sizes of input."""

import json
import shlex
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.projects import CLANG, against, shell
from neurovec.loop_gen import corpus
from neurovec.loop_gen.kernel import FUNCTION_MARK

# The peak of each of neurovec's processes, with libclang in them and the compiler outside.
_REPORTING_MEMORY = """
import atexit, os, resource
from neurovec.cli.app import main
peaks = open("peak.txt", "w", buffering=1)
note = lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10, file=peaks)
atexit.register(note)
os._exit = lambda status, leave=os._exit: (note(), leave(status))
main()
"""
_HELPER = """
/* The weight of a record, or -1 for one that is out of range. */
static inline int weight@(const int *record, int limit) {
  if (!record || record[0] > limit) return -1;
  return record[1] * 3 + (record[2] >> 1);
}
"""


@dataclass(frozen=True)
class Annotation:
    loops: int
    hinted: int
    plain_seconds: float
    ratio: float
    megabytes: int


def annotate(folder: Path, arguments: Sequence[str], plain_compile: str) -> Annotation:
    """Time `annotate` beside `plain_compile`, which needs -DNEUROVEC_OFF in case it meets hints."""
    options = ["--cc", CLANG["CC"], "-j1", "--format", "json", *arguments]
    command = shlex.join([sys.executable, "-c", _REPORTING_MEMORY, "annotate", *options])
    plain, run = against(
        partial(shell, plain_compile, folder), partial(shell, f"{command} > report.json", folder)
    )
    loops = json.loads((folder / "report.json").read_text())["loops"]
    hinted = sum(bool(loop["hints"]) for loop in loops)
    megabytes = max(map(int, (folder / "peak.txt").read_text().split()))
    return Annotation(len(loops), hinted, plain.seconds, run.seconds / plain.seconds, megabytes)


def write_sources(folder: Path, files: int, loops_per_file: int, helpers_per_loop: int) -> None:
    """Write loops that can all take a hint, the worst case. Unused helpers imitate an amalgamation."""
    kernels = (kernel for kernel in corpus.generate(10**6, seed=99) if _declares_nothing(kernel.source))
    for file in range(files):
        functions = (
            next(kernels).source.partition(FUNCTION_MARK)[2].replace("kernel(", f"kernel{number}(")
            + "".join(_HELPER.replace("@", f"{number}_{helper}") for helper in range(helpers_per_loop))
            for number in range(loops_per_file)
        )
        includes = "#include <math.h>\n#include <stdint.h>\n#include <stdlib.h>\n"
        (folder / f"file{file}.c").write_text(includes + "\n".join(functions))


def _declares_nothing(source: str) -> bool:
    return all(
        line.startswith("#include") for line in source.partition(FUNCTION_MARK)[0].splitlines() if line
    )


def main() -> None:
    print("| Files | Size | Loops | Hinted | Plain compile | Annotating | Memory |\n" + "|---" * 7 + "|")
    for files, *counts in ((1, 100, 0), (10, 100, 0), (1, 1000, 0), (1, 100, 40), (1, 1000, 40)):
        with tempfile.TemporaryDirectory(prefix="neurovec-") as name:
            folder = Path(name)
            write_sources(folder, files, *counts)
            size = sum(path.stat().st_size for path in folder.iterdir())
            run = annotate(folder, [".", "--", "-O3"], "$CC -O3 -w -DNEUROVEC_OFF -c *.c")
        print(
            f"| {files} | {size / 1e6:.2f} MB | {run.loops} | {run.hinted} | {run.plain_seconds:.1f} s "
            f"| {run.ratio:.1f}x | {run.megabytes} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
