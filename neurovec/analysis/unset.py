"""Find the operands of a region that may have no value, in a run where the source doesn't use them.

Examples are an unset member, and the address of a member under a null pointer. To LLVM a call that passes
one can't happen, so it deletes the path that leads there.
"""

from neurovec.analysis.invariants import is_named
from neurovec.analysis.region import Loop, Region, accesses, counters_in, loops, storage
from neurovec.frontend.tree import STABLE, THIS, Expr, Tree, Variable

_KEEPING = ("const", "address", "cast", "storage", "distance", "length", "/", "%")
"""They have a value if their operands do."""


def maybe_unset(region: Region, tree: Tree) -> frozenset[Expr]:
    """Among its symbols, the addresses of its arrays, and the inputs that it doesn't hand back."""
    operands = {**region.symbols, **{name: array.address for name, array in region.arrays.items()}}
    operands |= {name: value for name, value in region.inputs.items() if name not in region.outputs}
    used = _always_used(region)
    return frozenset(
        value
        for name, value in operands.items()
        # The tests of size come first, and may convert a real that doesn't fit where no loop runs.
        if any(map(_may_not_fit, value.walk())) or (name not in used and not _is_set(value, region, tree))
    )


def _always_used(region: Region) -> set[object]:
    """The names that the source uses whenever the nest is large enough for a copy."""
    is_one_chain = sum(loop.is_innermost for loop in loops(region.body)) == 1
    used: set[object] = set()

    def is_entered(loop: Loop) -> bool:
        return is_one_chain or loop is region.root or loop.trips.constant is not None

    for access in accesses(region.body):
        if not access.is_conditional and all(map(is_entered, access.loops)):
            used |= {storage(access.place), *counters_in(access.place)}
    pending = list(region.body)
    while pending:
        if isinstance(node := pending.pop(), Loop):
            used |= node.lower.names | node.upper.names
            pending += node.body if is_entered(node) else ()
    for name, (dividend, _) in reversed([*region.derived.items()]):
        used |= dividend.names if name in used else set()
    return used


def _is_set(value: Expr, region: Region, tree: Tree) -> bool:
    if isinstance(variable := value.value, Variable) and value.op == "variable":
        declaration = tree.declarations.get(variable)
        return variable == THIS or bool(declaration and (declaration.is_parameter or declaration.is_global))
    if value.op == "load":
        return value.value == STABLE
    if value.op == "member":  # Its object is there if the call reads another member of it.
        places = (load.args[0] for load in region.hoisted)
        return is_named(value) or any(x.op == "member" and x.args == value.args for x in places)
    return value.op in _KEEPING and all(_is_set(operand, region, tree) for operand in value.args)


def _may_not_fit(value: Expr) -> bool:
    return value.op == "cast" and value.type.kind == "int" and value.args[0].type.kind == "float"
