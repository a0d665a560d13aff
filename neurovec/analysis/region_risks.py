"""What could change a nest's results under any rewrite, however its iterations are ordered."""

import enum
from collections.abc import Collection, Iterable, Iterator

from neurovec.analysis.invariants import is_named
from neurovec.analysis.lanes import depends_on_width, is_invariant, may_fail
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import Branch, Loop, Node, Region, Set, expressions, loops, nodes, storage
from neurovec.analysis.signed_zeros import may_pick_either_zero
from neurovec.frontend.nest import Nest
from neurovec.frontend.tree import COMPARISONS, INT, Expr
from neurovec.frontend.tree_types import MATHS
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.target import Target


class _Known(enum.IntEnum):
    """The most that LLVM could know of a value."""

    NOTHING = 0
    ZERO = 1
    CONSTANT = 2
    STORED = 3
    """A constant that has been through memory."""


def uses_fp(region: Region) -> bool:
    return any(
        part.type.kind == "float"
        for node in expressions(region.body)
        if node.args
        for part in (node, *node.args)
    )


def needs_default_modes(region: Region) -> bool:
    """Whether floating-point traps, or another rounding mode, could tell a copy from the source.

    Vectors compute both sides of a condition, a narrow one has idle lanes, and their comparisons object to
    any NaN. They make reals of unsigned integers by a subtraction, which rounds 0 down to -0.
    """

    def is_plain(value: Expr) -> bool:
        if value.op == "cast" and value.type.kind == "float":
            return value.args[0].type.signed or value.args[0].type.size < INT.size
        return value.op not in ("select", "/", "root", "call", *COMPARISONS)

    has_branch = any(isinstance(node, Branch) for node, _ in nodes(region.body))
    return uses_fp(region) and (
        has_branch or not region.is_lone or not all(map(is_plain, expressions(region.body)))
    )


def rules_refusal(nest: Nest, region: Region, target: Target) -> Refusal | None:
    """Under looser rules, results depend on the code around an expression, and not on its shape alone."""
    if not target.is_lp64:
        return Reason.UNKNOWN_TARGET()
    if region.setting.threads and not any("-linux" in flag for flag in target.implied_flags):
        return Reason.HAS_PRAGMA()  # The copy names OpenMP's library by a symbol, which may have a prefix.
    if target.observes_arithmetic:
        return Reason.OBSERVED_ARITHMETIC()
    if _may_use_a_stale_value(region):
        return Reason.CHANGING_INVARIANT()
    if not uses_fp(region):
        return None
    if nest.uses_fp_environment or nest.has_fp_pragma:
        return Reason.FP_ENVIRONMENT() if nest.uses_fp_environment else Reason.FP_PRAGMA()
    if target.relaxed_fp or target.fast_math:
        return Reason.FP_RELAXED()
    if target.isa and target.isa.converts_in_two_steps and _has_two_step_conversion(region):
        return Reason.WIDTH_DEPENDENT()
    if may_pick_either_zero(region):
        return Reason.SIGNED_ZERO(function="a minimum or maximum in it")
    return Reason.FOLDED() if _folds_own_constant(region) else None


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


def _has_two_step_conversion(region: Region) -> bool:
    """In NEON a long becomes a float by way of a double, and so is rounded twice.
    A double becomes an int by way of a long, and so wraps where a scalar saturates."""
    # No loop runs long enough to take such a counter past the integers that a double holds.
    small = {Polynomial.of(x.counter) for x in loops(region.body) if x.lower.constant in (0, 1)}
    return any(
        source.type.size == 8
        and source.type.kind != value.type.kind
        and source.value not in small
        and not is_invariant(source, loop)
        for loop in loops(region.body)
        for value in expressions(loop.body)
        if value.op == "cast" and value.type.size == 4
        for source in value.args
    )


def _may_use_a_stale_value(region: Region) -> bool:
    """Invariants are computed before the overlap test, so none may crash on a value that the nest sets."""

    def loads(values: Iterable[Expr]) -> list[Expr]:
        return [part for value in values for part in value.walk() if part.op == "load"]

    def written(body: Iterable[Node]) -> set[str]:
        return {x.target.type.kind for x in body if isinstance(x, Set) and x.target.op == "element"}

    def owner(address: Expr) -> Expr:
        return owner(address.args[0]) if address.op == "member" else address

    in_order = [node for node, _ in nodes(region.body)]
    values = [*region.symbols.values(), *(array.address for array in region.arrays.values()), *region.hoisted]
    risky = [part for value in values for part in value.walk() if part.op == "load" or may_fail(part)]
    if written(in_order) & {load.type.kind for load in loads(part.args[-1] for part in risky)}:
        return True
    # A stale bound could say that an inner loop runs, and so vouch for what only that loop reads.
    last_loop = max(at for at, node in enumerate(in_order) if isinstance(node, Loop))
    bounds, certain = loads(region.entry_tests[1:]), loads(region.entry_tests[:2])
    tested = {owner(load.args[0]) for load in certain if load.args[0].op == "member"}
    is_safe = (
        x.op == "load" and (x in certain or owner(x.args[0]) in tested or is_named(x.args[0])) for x in risky
    )
    return bool(written(in_order[:last_loop]) & {load.type.kind for load in bounds}) and not all(is_safe)


def _folds_own_constant(region: Region) -> bool:
    """Told that arrays don't overlap, LLVM may fold a constant that the nest stored in one, where it couldn't
    in the source. Counters and inputs count as constants, since unrolling and callers can make them so."""
    sets = [node for node, _ in nodes(region.body) if isinstance(node, Set)]
    known: dict[object, _Known] = dict.fromkeys(region.inputs, _Known.CONSTANT)

    def of(value: Expr) -> _Known:
        if value.op in ("scalar", "element"):
            return known.get(storage(value), _Known.NOTHING)
        if not value.args:
            return _Known.ZERO if value.value in (0, (0.0).hex()) else _Known.CONSTANT
        if value.op == "select":
            return max(map(of, value.args[1:]))
        parts = list(map(of, value.args))
        if value.op in ("*", "cast", "negate") and min(parts) is _Known.ZERO:
            return _Known.ZERO
        return min(parts) and max(_Known.CONSTANT, *parts)

    def stored(node: Set) -> _Known:
        value = of(node.value)
        return _Known.STORED if value is _Known.CONSTANT and node.target.op == "element" else value

    while grown := [node for node in sets if stored(node) > of(node.target)]:
        known[storage(grown[0].target)] = stored(grown[0])
    return any(of(part) is _Known.STORED for whole in expressions(region.body) for part in _inexact(whole))


def _inexact(value: Expr) -> Iterator[Expr]:
    """The call that it is, or the products that clang may fuse with it."""
    if value.op == "call" and MATHS[str(value.value)]:
        yield value
    for part in value.args if value.op in ("+", "-") and value.type.kind == "float" else ():
        addend = part.args[0] if part.op == "negate" else part
        if addend.op == "*":
            yield addend
