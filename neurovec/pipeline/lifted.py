"""Make a job for the timing harness from a loop of the user's."""

from collections.abc import Sequence

from neurovec.frontend.find import Loop
from neurovec.measure.kernels import Home, Job
from neurovec.measure.lift import LiftError
from neurovec.measure.lift.kernel import lift, lift_nest
from neurovec.measure.record import Setup
from neurovec.pipeline.survey import View
from neurovec.toolchain.arguments import options
from neurovec.transform.gate import Gate

# They change what LLVM makes of the same operations, so the kernel is compiled with them too.
_SHAPING = """fast-math strict-aliasing wrapv math-errno fp-contract fp-model unroll-loops slp-vectorize
    associative-math finite-math-only reciprocal-math signed-zeros unsafe-math-optimizations""".split()  # noqa: SIM905
_TARGETING = ("-O", "-m")


def split_flags(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """The -O and -m flags, and the others."""
    targeting: list[str] = []
    others: list[str] = []
    for option in options(list(flags)):
        (targeting if option[0].startswith(_TARGETING) else others).extend(option)
    return targeting, others


def kernel_flags(targeting: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    last = {flag.removeprefix("-fno-").removeprefix("-f").partition("=")[0]: flag for flag in others}
    return (*targeting, *sorted({last[name] for name in _SHAPING if name in last} - set(targeting)))


def job_for(loop: Loop, view: View, setup: Setup, name: str, family: str, nests: bool) -> Job:
    """Raises LiftError."""
    if view.description is None or loop.flow is None:
        raise LiftError("its machine code can't be found")
    kernel = lift_nest(loop, name, family) if nests else lift(loop.flow, name, family)
    gate = Gate([view.risks], view.copies, view.target, may_reorder=True)
    reorders = {hint: bool(gate.fp_risk(hint)) for hint in gate.allowed()}
    return Job(kernel, setup, Home(view.description, gate.llvm_choice, reorders))
