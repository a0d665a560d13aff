"""Ask llvm-mca for estimates, which serve as a baseline and as labels for pre-training."""

import re
from collections.abc import Sequence

from neurovec import processes
from neurovec.errors import NeurovecError
from neurovec.ir.blocks import as_assembly
from neurovec.toolchain.clang import Clang

CHUNK = 500
_ITERATIONS = 100
_RESULT = re.compile(r"Code Region - b(\d+)\n\nIterations: +\d+\nInstructions: +\d+\nTotal Cycles: +(\d+)")


def knows(clang: Clang, cpu: str) -> bool:
    done = _run(clang, cpu, "nop")
    return not done.returncode and "not a recognized processor" not in done.stderr


def estimate(clang: Clang, cpu: str, codes: Sequence[bytes]) -> list[float | None]:
    """Return each block's cycles for one iteration, or None if llvm-mca refuses an instruction."""
    regions = (
        f"# LLVM-MCA-BEGIN b{at}\n{as_assembly(code)}\n# LLVM-MCA-END\n" for at, code in enumerate(codes)
    )
    done = _run(clang, cpu, "".join(regions))
    if done.returncode:
        if half := len(codes) // 2:
            return estimate(clang, cpu, codes[:half]) + estimate(clang, cpu, codes[half:])
        return [None] * len(codes)
    found = {int(at): int(total) / _ITERATIONS for at, total in _RESULT.findall(done.stdout)}
    return [found.get(number) for number in range(len(codes))]


def _run(clang: Clang, cpu: str, text: str) -> processes.Finished:
    if not re.fullmatch(r"[\w.-]+", cpu):
        raise NeurovecError(f"{cpu!r} is no name for a CPU")
    options = "-mtriple=x86_64", f"-mcpu={cpu}", f"-iterations={_ITERATIONS}", "-all-views=0", "-summary-view"
    return processes.run([clang.tool("llvm-mca"), *options], stdin=text.encode())
