"""Put a loop's body, its variables and its buffers together as a kernel."""

import contextlib

from neurovec.analysis.estimates import Estimate, Stream
from neurovec.frontend.nest import Nest
from neurovec.frontend.values import Trace, Value, Variable, reachable
from neurovec.loop_gen.kernel import FUNCTION_MARK, MAX_TRIP_COUNT, Buffer, Kernel
from neurovec.measure.lift import LiftError
from neurovec.measure.lift.body import Body
from neurovec.measure.lift.memory import UNKNOWN_STRIDE, Memory, c_type
from neurovec.measure.lift.outer import OuterLoops, with_outer_steps
from neurovec.measure.lift.ranges import Range, Ranges
from neurovec.refusal import Reason

_INVARIANT_INTEGER = 3
"""It is a reasonable value for a shift, a divisor, a factor or an offset."""
_INVARIANT_FLOAT = 0.75
_MAX_PRIVATE_BYTES = 256


def lift(nest: Nest, name: str, family: str) -> Kernel:
    """The kernel has as many outer loops as can be lifted. Raises LiftError."""
    for trace in nest.outer_traces:
        with contextlib.suppress(LiftError):
            return _lift(trace, name, family)
    if nest.trace is None:
        raise LiftError(nest.refusal or Reason.NOT_INNERMOST())
    return _lift(nest.trace, name, family)


def _lift(trace: Trace, name: str, family: str) -> Kernel:
    try:
        return _Lifter(Estimate(with_outer_steps(trace))).kernel(name, family)
    except RecursionError:
        raise LiftError(Reason.TOO_LONG()) from None


class _Lifter:
    def __init__(self, estimate: Estimate) -> None:
        self._estimate = estimate
        self._reductions = [v for v, end in estimate.trace.end.items() if self._depends_on_itself(v, end)]
        self._streams = self._needed_streams()
        self._loads = {load.access.value: load for load in self._streams if not load.access.is_store}
        self._outer = OuterLoops(estimate)
        self._memory = Memory(estimate, self._streams, self._outer)
        self._parameters: dict[object, tuple[str, str, str]] = {}
        """The type, name and argument of each invariant."""
        self._carried: dict[Variable, str] = {}
        fused = {product for product, _ in estimate.trace.multiply_adds}
        self._body = Body(self._memory, self._outer, fused, self._input_name)

    def kernel(self, name: str, family: str) -> Kernel:
        if not self._reductions and not any(region.is_written for region in self._memory.regions):
            raise LiftError(Reason.NO_RESULT())
        if not self._reductions and self._outer.has_stores:
            raise LiftError(Reason.OUTER_HAS_WORK())
        for stream in self._streams:
            self._body.access(stream)
        self._body.enter(())
        before, updates = self._variables()
        buffers, pointers, private = self._buffers()
        after = []
        for number, variable in enumerate(self._reductions):
            type_ = c_type(variable.type)
            buffers.append(Buffer(f"nv_out{number}", type_, self._outer.runs, 0, 0, written=True))
            pointers.append((f"{type_} *restrict", f"out{number}", f"nv_out{number}"))
            after.append(f"{self._outer.element(f'out{number}')} = {self._carried[variable]};")
        trips = min(self._estimate.trip_count() or 0, MAX_TRIP_COUNT)
        parameters = [*pointers, *self._parameters.values(), ("long", "n", "n"), *self._outer.parameters]
        if any(place.stride is None for region in self._memory.regions for place in region.places.values()):
            parameters.append(("long", "stride", f"(at >> 4 & 1 ? {UNKNOWN_STRIDE} : 1)"))
        signature = f"void kernel({', '.join(f'{type_} {name}' for type_, name, _ in parameters)})"
        inside = [f"  {line}" for line in (*private, *self._body.declarations, *self._body.lines, *updates)]
        innermost = [f"for (long i = 0; i < {trips or 'n'}; i++) {{", *inside, "}"]
        lines = self._outer.around([*before, *innermost, *after])
        source = (
            f"#include <stdint.h>\n{FUNCTION_MARK}{signature} {{\n"
            + "".join(f"  {x}\n" for x in lines)
            + "}\n"
        )
        arguments = tuple(argument for _, _, argument in parameters)
        return Kernel(
            name,
            family,
            source,
            signature,
            arguments,
            "void",
            tuple(buffers),
            trips or None,
            self._outer.depth,
        )

    def _depends_on_itself(self, variable: Variable, end: Value) -> bool:
        is_input = (value.op == "carried" and value.info is variable for value in reachable([end]))
        return variable not in self._estimate.steps and any(is_input)

    def _needed_streams(self) -> list[Stream]:
        """The accesses, without the loads that only find a bound or a base address, which LLVM hoists."""
        estimate = self._estimate
        by_value = {stream.access.value: stream for stream in estimate.streams if not stream.access.is_store}
        # A variable without an initializer is "stored" a symbol.
        needed = {s for s in estimate.streams if s.access.is_store and s.access.value.op != "symbol"}
        pending = [estimate.trace.end[variable] for variable in self._reductions]
        pending += [value for stream in needed for value in self._operands(stream)]
        seen = set()
        while pending:
            if (value := pending.pop()) in seen or (
                value.type.kind == "pointer" and estimate.form(value) is not None
            ):
                continue
            seen.add(value)
            if value in by_value:
                needed.add(by_value[value])
                pending += self._operands(by_value[value])
            elif (
                value.op == "carried"
                and isinstance(value.info, Variable)
                and value.info not in estimate.steps
            ):
                pending += filter(None, [estimate.trace.end.get(value.info)])
            else:
                pending += value.args
        return [stream for stream in estimate.streams if stream in needed]

    @staticmethod
    def _operands(stream: Stream) -> list[Value]:
        access = stream.access
        return [
            *access.guards,
            *[access.value] * access.is_store,
            *[access.address] * (stream.address is None),
        ]

    def _input_name(self, value: Value) -> str | None:
        variable = value.info
        if value.op == "carried" and isinstance(variable, Variable) and variable in self._estimate.trace.end:
            return self._carried.setdefault(variable, f"v{len(self._carried)}")
        form = self._estimate.form(value)
        if form is None or not self._is_parameter(value):
            return None
        if form.keys() <= {()} and value.type.kind == "int":
            return f"(({c_type(value.type)}){form.get((), 0) % (1 << 64)}ull)"
        return self._parameter((value.type, frozenset(form.items())), value)

    def _is_parameter(self, value: Value) -> bool:
        """Whether LLVM has this invariant in a register. A loaded one stays a load, for its aliasing."""
        is_leaf = not value.args or value.op == "load"
        is_opaque = is_leaf or any(arg.type.kind == "pointer" for arg in value.args)
        return is_opaque and value not in self._loads and self._estimate.is_invariant(value)

    def _parameter(self, key: object, like: Value | Variable) -> str:
        argument = _INVARIANT_FLOAT if like.type.kind == "float" else _INVARIANT_INTEGER
        fresh = c_type(like.type), f"k{len(self._parameters)}", str(argument)
        return self._parameters.setdefault(key, fresh)[1]

    def _variables(self) -> tuple[list[str], list[str]]:
        """What starts each variable before the loop, and what updates it at the end of an iteration."""
        for variable in self._reductions:
            self._carried.setdefault(variable, f"v{len(self._carried)}")
        ends: dict[Variable, str] = {}
        while variable_left := next((variable for variable in self._carried if variable not in ends), None):
            step = self._estimate.steps.get(variable_left)
            if step is None:
                ends[variable_left] = self._body.name(self._estimate.trace.end[variable_left])
            else:
                by = (
                    step.get((), 0)
                    if step.keys() <= {()}
                    else self._parameter(("step", variable_left), variable_left)
                )
                ends[variable_left] = f"{self._carried[variable_left]} + {by}"
        before, next_values, updates = [], [], []
        for variable, name in self._carried.items():
            first, type_ = self._estimate.trace.start.get(variable), c_type(variable.type)
            is_known = first is not None and isinstance(first.info, int | float)
            start = self._body.name(first) if first and is_known else self._parameter(variable, variable)
            before.append(f"{type_} {name} = {start};")
            next_values.append(f"{type_} next_{name} = {ends[variable]};")
            updates.append(f"{name} = next_{name};")
        return before, next_values + updates

    def _buffers(self) -> tuple[list[Buffer], list[tuple[str, str, str]], list[str]]:
        """The buffers, the parameters that point into them, and declarations of the loop's own objects."""
        ranges = Ranges(self._input_range)
        buffers, pointers, private = [], [], []
        for region in self._memory.regions:
            if region.is_private:
                size = max(place.offset + stream.size for stream, place in region.places.items())
                if size > _MAX_PRIVATE_BYTES or any(place.varying for place in region.places.values()):
                    raise LiftError(Reason.OWN_ARRAY())
                private.append(f"_Alignas(8) char {region.name}[{size}];")
                continue
            parts = {
                s: [ranges.of(v) for v in place.varying]
                for s, place in region.places.items()
                if place.varying
            }
            reach = {
                s: (sum(low for low, _ in own), sum(high for _, high in own)) for s, own in parts.items()
            }
            buffer, argument = self._memory.buffer(region, reach)
            buffers.append(buffer)
            pointers.append((f"char *{'restrict' * self._memory.is_alone(region)}", region.name, argument))
        return buffers, pointers, private

    def _input_range(self, value: Value) -> Range | None:
        if value in self._loads:
            return self._memory.load_range(self._loads[value])
        if value.op == "carried" and isinstance(value.info, Variable) and value.info in self._estimate.steps:
            step, first = self._estimate.steps[value.info], self._estimate.trace.start.get(value.info)
            start = first.info if first and isinstance(first.info, int) else _INVARIANT_INTEGER
            by = step.get((), 0) if step.keys() <= {()} else _INVARIANT_INTEGER
            end = start + by * min(self._estimate.trip_count() or MAX_TRIP_COUNT, MAX_TRIP_COUNT)
            return min(start, end), max(start, end)
        if value.op != "const" and self._is_parameter(value):
            form = self._estimate.form(value) or {}
            number = form.get((), 0) if form.keys() <= {()} else _INVARIANT_INTEGER
            return (0, 1) if value.type.kind == "float" else (number, number)
        return None
