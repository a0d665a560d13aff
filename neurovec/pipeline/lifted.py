"""Make a job for the timing harness from a loop of the user's."""

from collections.abc import Sequence
from dataclasses import replace

from neurovec.cpu import cpu_name
from neurovec.frontend.nest import Nest
from neurovec.measure.kernels import Job, Origin
from neurovec.measure.lift import LiftError
from neurovec.measure.lift.kernel import lift
from neurovec.measure.record import Setup
from neurovec.pipeline.instance import NestInstance
from neurovec.refusal import Reason
from neurovec.toolchain.arguments import options
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.transform.search import legal_schedules

# They change what LLVM makes of the same operations, so the kernel is compiled with them too.
_SHAPING = """fast-math strict-aliasing wrapv math-errno fp-contract fp-model unroll-loops slp-vectorize
    associative-math finite-math-only reciprocal-math signed-zeros unsafe-math-optimizations""".split()  # noqa: SIM905
TUNING_FLAGS = ("-O", "-m")
TARGET_FLAGS = ("--target", "-target")


def job_for(nest: Nest, instance: NestInstance, unit: Unit, clang: Clang) -> Job:
    """Lift a nest into a kernel, to be compiled as its unit is. Raises LiftError."""
    flags = _kernel_flags(unit.flags)
    if instance.description is None or nest.trace is None:
        raise LiftError(Reason.NO_MACHINE_CODE())
    kernel = lift(nest, "loop", "own")
    subject = replace(instance.subject, may_reorder=True)
    origin = Origin(instance.description, subject.llvm_choice, legal_schedules(subject))
    return Job(kernel, Setup(cpu_name(), clang.version, flags), origin)


def _kernel_flags(flags: Sequence[str]) -> tuple[str, ...]:
    """Those of a unit's flags that a kernel is compiled with. Raises LiftError."""
    if any(flag.startswith(TARGET_FLAGS) for flag in flags):
        raise LiftError(Reason.FOREIGN_TARGET())
    tuning: list[str] = []
    others: list[str] = []
    for option in options(list(flags)):
        (tuning if option[0].startswith(TUNING_FLAGS) else others).extend(option)
    last = {flag.removeprefix("-fno-").removeprefix("-f").partition("=")[0]: flag for flag in others}
    return (*tuning, *sorted({last[name] for name in _SHAPING if name in last}))
