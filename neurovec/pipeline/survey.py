"""What one unit's compile shows of each of its loops."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec.analysis.risks import Risks
from neurovec.embeddings.description import Description
from neurovec.errors import SourceError
from neurovec.frontend.find import Loop
from neurovec.frontend.nest import Site
from neurovec.pipeline.describe import describe
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import Probe
from neurovec.toolchain.profile import Heat
from neurovec.toolchain.remarks import Copy
from neurovec.toolchain.target import Target
from neurovec.transform.gate import Gate

if TYPE_CHECKING:
    from neurovec.measure.kernels import Job

COLD = "the profile shows that it hardly runs"
_MULTIPLY_ADD = "clang gives it a floating-point multiply-add, which LLVM may round in two ways"
_NOT_IN_IR = "it can't be found in clang's IR, so it may have a floating-point multiply-add"


@dataclass(frozen=True)
class View:
    """A loop as one unit sees it. A header's loop has a view for each unit that includes it."""

    site: Site
    target: Target
    risks: Risks
    copies: list[Copy]
    may_reorder: bool
    description: Description | None = None
    function: str = ""
    """The one whose machine code is described."""
    heat: Heat | None = None
    job: "Job | None" = None
    not_lifted: str | None = None
    """Why there is no job, if one was asked for."""
    configuration: str = ""
    checksum: str = ""
    unstorable: str | None = None
    """These three are the loop's own."""
    compile_seconds: float = field(default=0, compare=False)
    """The CPU time of its unit's probe, without hints."""


@dataclass(frozen=True)
class Survey:
    unit: Unit
    target: Target | None = None
    names: dict[Path, str] = field(default_factory=dict)
    views: list[View] = field(default_factory=list)
    functions: frozenset[str] = frozenset()
    """Those that have a loop after inlining."""
    error: SourceError | None = None
    reads: tuple[str, ...] = ()
    """Every file that the unit reads."""


def view(
    loop: Loop, risks: Risks, probed: Probe, unit: Unit, target: Target, heat: Heat | None = None
) -> View:
    site = loop.site
    gate = Gate([risks], probed.copies.get(site.place, []), target, loop.may_reorder)
    if risks.uses_fp and not risks.rounding and not gate.obstacle():
        has_one = probed.multiply_adds().get(site.place)
        if has_one is not False:
            risks = replace(risks, rounding=_MULTIPLY_ADD if has_one else _NOT_IN_IR)
    plain = View(
        site,
        target,
        risks,
        list(gate.copies),
        loop.may_reorder,
        heat=heat,
        configuration=loop.configuration,
        checksum=loop.checksum,
        unstorable=loop.unstorable,
        compile_seconds=probed.cpu_seconds,
    )
    if gate.obstacle():
        return plain
    # One copy stands for all.
    typical = [copy for copy in gate.copies if copy.outcome == gate.llvm_choice]
    for function in dict.fromkeys(copy.function for copy in typical):
        span = (site.line, site.column), (site.end_line, site.end_column - 1)
        if code := probed.assembly.machine_code(function, site.path, *span):
            description = describe(loop, unit.language, target, gate.llvm_choice, code)
            if heat and heat.trips and not description.trip_count:
                description = replace(description, usual_trips=max(1, round(heat.trips)))
            return replace(plain, description=description, function=function)
    return plain
