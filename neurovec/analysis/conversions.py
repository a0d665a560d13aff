"""Refuse a conversion between floating point and integers whose result could depend on the width.

C leaves it undefined where a number doesn't fit an integer. On x86 a narrow one wraps at one width and
saturates at another, and for any LLVM's constant folding, whose reach a hint changes, gives another result
than the processor. NEON's vectors make a float of a long by way of a double, which rounds it twice.
"""

from neurovec.analysis.facts import Facts
from neurovec.analysis.ranges import Range, Ranges, whole_range
from neurovec.frontend.values import INT, TO_BOOL, Value, reachable
from neurovec.refusal import Reason, Refusal

_EXACT_IN_A_DOUBLE = Range(-(2**53), 2**53)


def unfit_conversion(facts: Facts, in_two_steps: bool) -> Refusal | None:
    risky = (x for x in facts.values if _is_to_integer(x) or (in_two_steps and _is_long_to_float(x)))
    conversions = {value for value in risky if not _is_hoisted(facts, value)}
    if not conversions:
        return None
    top = Ranges.before_test(facts)
    body = top.in_body()
    uses = [(facts.trace.condition, top), *((end, body) for end in facts.trace.end.values())]
    for access in facts.trace.accesses:
        path = body
        for guard in access.guards:
            uses.append((guard, path))
            path = path.assuming(guard)
        uses += [(access.address, path), (access.value, path)]

    # A result that a condition discards does no harm, so each is judged on the paths that use it.
    seen = set()
    while uses:
        value, path = use = uses.pop()
        if use in seen or value.op == "load":
            continue
        seen.add(use)
        if value in conversions and (reason := _objection(value, path)):
            return reason
        for position, operand in enumerate(value.args):
            if position and value.op in ("select", "&&", "||"):
                uses.append((operand, path.assuming(value.args[0], position == 1 and value.op != "||")))
            else:
                uses.append((operand, path))
    return None


def _is_to_integer(value: Value) -> bool:
    is_to_integer = value.op == "convert" and value.type.kind == "int" and value.info != TO_BOOL
    return is_to_integer and value.args[0].type.kind == "float"


def _is_long_to_float(value: Value) -> bool:
    return value.op == "convert" and (value.args[0].type[:2], value.type[:2]) == (("int", 8), ("float", 4))


def _is_hoisted(facts: Facts, conversion: Value) -> bool:
    """Whether it is the same in every iteration, so that LLVM does it before the loop."""
    loads = (facts.loads[value] for value in reachable([conversion]) if value in facts.loads)
    return facts.is_invariant(conversion) and not any(load.guards for load in loads)


def _objection(conversion: Value, path: Ranges) -> Refusal | None:
    number, room = path.of(conversion.args[0]), whole_range(conversion.type)
    if conversion.type.kind == "float":
        return None if number.is_within(_EXACT_IN_A_DOUBLE) else Reason.WIDTH_DEPENDENT()
    if not (room.low - 1 < number.low and number.high < room.high + 1):
        return Reason.MAY_NOT_FIT()
    # x86 turns NaN into the least int. A narrow signed integer then wraps to 0 or saturates to its least.
    keeps_nan_alike = conversion.type.signed == (conversion.type.size >= INT.size)
    return Reason.MAY_BE_NAN() if number.may_be_nan and not keeps_nan_alike else None
