"""Find the operands of a region that may have no value, in a run where the source doesn't use them.

Examples are an unset member, and the address of a member under a null pointer. To LLVM a call that passes
one can't happen, so it deletes the path that leads there.
"""

from typing import NamedTuple

from neurovec.analysis.invariants import is_named
from neurovec.analysis.region import Region
from neurovec.frontend.tree import STABLE, THIS, Expr, Tree, Variable

_KEEPING = ("const", "address", "cast", "storage", "distance", "length", "/", "%")
"""They have a value if their operands do."""


class Unset(NamedTuple):
    needs_entry_tests: bool
    """Only those show that the source uses some operand. A test of size may wrap, and pass for no trips."""
    anyway: frozenset[Expr]
    """The operands that may have no value even so."""


def unset_operands(region: Region, tree: Tree, used: set[str]) -> Unset:
    """Among its symbols, the addresses of its arrays, and the inputs that it doesn't hand back.

    `used` names those in the source's addresses and bounds if the entry tests hold. To copy a scalar, or to
    compute with it, is no such use.
    """
    operands = {**region.symbols, **{name: array.address for name, array in region.arrays.items()}}
    operands |= {name: value for name, value in region.inputs.items() if name not in region.outputs}
    doubtful = {name for name, value in operands.items() if not _is_set(value, region, tree)}
    for name, (dividend, _) in reversed([*region.derived.items()]):
        used = used | dividend.names if name in used else used
    # The tests of size come first, and may convert a real that doesn't fit where no loop runs.
    too_large = {name for name, value in operands.items() if any(map(_may_not_fit, value.walk()))}
    return Unset(not doubtful.isdisjoint(used), frozenset(operands[x] for x in doubtful - used | too_large))


def _is_set(value: Expr, region: Region, tree: Tree) -> bool:
    if isinstance(variable := value.value, Variable) and value.op == "variable":
        declaration = tree.declarations.get(variable)
        return variable == THIS or bool(declaration and declaration.has_value)
    if value.op == "load":
        return value.value == STABLE
    if value.op == "member":  # Its object is there if the call reads another member of it.
        places = (load.args[0] for load in region.hoisted)
        return is_named(value) or any(x.op == "member" and x.args == value.args for x in places)
    return value.op in _KEEPING and all(_is_set(operand, region, tree) for operand in value.args)


def _may_not_fit(value: Expr) -> bool:
    return value.op == "cast" and value.type.kind == "int" and value.args[0].type.kind == "float"
