"""What could change a nest's floating-point results under any rewrite, however its iterations are ordered."""

from collections.abc import Collection

from neurovec.analysis.lanes import depends_on_width
from neurovec.analysis.region import Element, Loop, Region, Set, expressions, nodes
from neurovec.frontend.nest import Nest
from neurovec.frontend.tree import Expr
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.target import Target


def uses_fp(region: Region) -> bool:
    return any(
        part.type.kind == "float"
        for node in expressions(region.body)
        if node.args
        for part in (node, *node.args)
    )


def rules_refusal(nest: Nest, region: Region, target: Target) -> Refusal | None:
    """Under looser rules, results depend on the code around an expression, and not on its shape alone."""
    if not uses_fp(region):
        return None
    if nest.uses_fp_environment or nest.has_fp_pragma:
        return Reason.FP_ENVIRONMENT() if nest.uses_fp_environment else Reason.FP_PRAGMA()
    if target.relaxed_fp or target.fast_math:
        return Reason.FP_RELAXED()
    return Reason.FOLDED() if _multiplies_own_constant(region) else None


def width_refusal(region: Region, scalar_loops: Collection[tuple[str, int, int]]) -> Refusal | None:
    """A rewrite keeps such an operation scalar, which is right only if LLVM does so in the source's loops."""
    for node, around in nodes(region.body):
        if not isinstance(node, Loop):
            value = node.value if isinstance(node, Set) else node.test
            for part in filter(depends_on_width, value.walk()):
                # Unless a conversion is stored at once, later code may see bits that don't fit its type.
                is_stored = isinstance(node, Set) and node.target.op == "element" and part is value
                is_pinned = is_stored if part.op == "cast" else any(x.op == "const" for x in part.args)
                if not is_pinned or any(loop.place not in scalar_loops for loop in around):
                    return Reason.WIDTH_DEPENDENT(node.line)
    return None


def _multiplies_own_constant(region: Region) -> bool:
    """Once an element is kept in a scalar, LLVM may fold a constant that the nest stored there."""

    def arrays(value: Expr) -> set[str]:
        return {part.value.array for part in value.walk() if isinstance(part.value, Element)}

    sets = [node for node, _ in nodes(region.body) if isinstance(node, Set)]
    stores = (node for node in sets if not arrays(node.value) and node.value.value != (0.0).hex())
    constant = {name for node in stores if node.value.op != "scalar" for name in arrays(node.target)}
    return any(
        (read := arrays(part)) and read <= constant and not any(x.op == "scalar" for x in part.walk())
        for part in expressions(region.body)
        if part.op == "*" and part.type.kind == "float"
    )
