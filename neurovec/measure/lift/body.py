"""Write one iteration of a loop as C statements, with its branches where they were."""

import math
from collections.abc import Callable

from neurovec.analysis.estimates import Stream
from neurovec.frontend.machine import COMPARISONS
from neurovec.frontend.values import BOOL, INT, Value, const
from neurovec.measure.lift import LiftError
from neurovec.measure.lift.memory import Memory, c_type
from neurovec.measure.lift.outer import OuterLoops
from neurovec.refusal import Reason

_INFIX = (*COMPARISONS, "+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^")
_JOINED = {"all": " && ", "path": " && ", "either": " || "}
_FORMS = {
    "negate": "-{0}",
    "~": "~{0}",
    "!": "!{0}",
    "not": "!{0}",
    "convert": "{0}",
    "min": "{1} < {0} ? {1} : {0}",
    "max": "{0} < {1} ? {1} : {0}",
}


class Body:
    def __init__(
        self, memory: Memory, outer: OuterLoops, fused: set[Value], input_name: Callable[[Value], str | None]
    ) -> None:
        """`input_name` names the values that come from outside the iteration, and gives None for the rest."""
        self.declarations: list[str] = []
        self.lines: list[str] = []
        self._memory, self._outer, self._fused, self._input_name = memory, outer, fused, input_name
        self._guards: list[Value] = []
        self._scopes: list[dict[Value, str]] = [{}]

    def access(self, stream: Stream) -> None:
        access = stream.access
        self.enter(access.guards)
        region = self._memory.region_of[stream]
        place = region.places[stream]
        step = f"stride * {stream.size}" if place.stride is None else place.stride
        parts = [
            region.name,
            *self._outer.offsets(place.outer_strides, region.item_size),
            f"i * {step}",
            str(place.offset),
            *(f"(long){self.name(v)}" for v in place.varying),
        ]
        target = f"*({c_type(access.value.type)} *)({' + '.join(parts)})"
        if access.is_store:
            self._add(f"{target} = {self.name(access.value)};")
        else:  # A later choice between two branches' values may name it, so it outlives its branch.
            self._scopes[0][access.value] = name = self._declare(access.value)
            self._add(f"{name} = {target};")

    def enter(self, guards: tuple[Value, ...]) -> None:
        """Close and open branches until just these conditions hold."""
        while tuple(self._guards) != guards[: len(self._guards)]:
            closed, depth = self._guards.pop(), len(self._guards)
            self._scopes.pop()
            following = guards[depth] if guards[:depth] == tuple(self._guards) and guards[depth:] else None
            if following and following.op == "not" and following.args[0] is closed:
                self._open("} else {", following)
            else:
                self._add("}")
        for guard in guards[len(self._guards) :]:
            self._open(f"if ({self.name(guard)}) {{", guard)

    def name(self, value: Value) -> str:
        """Compute a value here, unless it has been on the way here."""
        if known := next((scope[value] for scope in self._scopes if value in scope), None):
            return known
        if isinstance(value.info, int | float):
            return _literal(value)
        if outside := self._input_name(value):
            return outside
        if value in self._fused:  # Rounding it in a statement of its own would stop clang from fusing it.
            return f"({self._expression(value)})"
        name = self._declare(value)
        if value.op == "select":
            self._select(name, *value.args)
        elif value.op in ("&&", "||"):  # The right side may divide by what the left has tested.
            left, right = value.args
            sides = (Value("!=", BOOL, (right, const(0, INT))), const(int(value.op == "||"), BOOL))
            self._select(name, left, *(sides if value.op == "&&" else reversed(sides)))
        else:
            self._add(f"{name} = {self._expression(value)};")
        self._scopes[-1][value] = name
        return name

    def _select(self, name: str, condition: Value, *sides: Value) -> None:
        for opening, side in zip((f"if ({self.name(condition)}) {{", "} else {"), sides, strict=True):
            self._add(opening)
            self._scopes.append({})
            self._add(f"{name} = {self.name(side)};")
            self._scopes.pop()
        self._add("}")

    def _expression(self, value: Value) -> str:
        op, args = value.op, [self.name(arg) for arg in value.args]
        if op in _INFIX:
            return f" {op} ".join(args)
        if op in _JOINED:
            return _JOINED[op].join(args) or "1"
        if op in _FORMS:
            return _FORMS[op].format(*args)
        if op == "abs" and value.type.kind == "int":
            return f"__builtin_{'l' * (value.type.size == 8)}abs({args[0]})"
        if isinstance(value.info, str) and args:
            name = "fabs" if op == "abs" else value.info
            # C++ has one name for both sizes.
            suffix = "f" * (value.type[:2] == ("float", 4) and not name.endswith("f"))
            return f"__builtin_{name}{suffix}({', '.join(args)})"
        raise LiftError(Reason.OBJECTS_IN_KERNEL() if op == "aggregate" else Reason.UNSET_IN_KERNEL())

    def _declare(self, value: Value) -> str:
        name = f"t{len(self.declarations)}"
        self.declarations.append(f"{c_type(value.type)} {name} = 0;")
        return name

    def _open(self, line: str, guard: Value) -> None:
        self._add(line)
        self._guards.append(guard)
        self._scopes.append({})

    def _add(self, line: str) -> None:
        self.lines.append("  " * (len(self._scopes) - 1) + line)


def _literal(value: Value) -> str:
    assert isinstance(value.info, int | float)
    if value.type.kind != "float":
        return f"(({c_type(value.type)}){int(value.info) % (1 << 64)}ull)"
    if not math.isfinite(value.info):
        raise LiftError(Reason.INFINITY_IN_KERNEL())
    return f"(({c_type(value.type)}){float(value.info).hex()})"
