"""Find how a hint could change a loop's results, for any caller and under any supported clang.

docs/safety.md gives a program for each rule.
"""

from dataclasses import dataclass, replace

from neurovec.analysis.conversions import unfit_conversion
from neurovec.analysis.facts import Facts
from neurovec.analysis.predicated import PredicatedEvolution, Stream
from neurovec.analysis.wrapping import wrapping_counter
from neurovec.frontend.nest import Nest
from neurovec.frontend.values import Trace, Value, reachable
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.target import InstructionSet, Target

# The pairwise checks are quadratic, and LLVM gives up on such loops long before this.
_MAX_ACCESSES = 400


@dataclass(frozen=True)
class Risks:
    """Each field is None if there is no such risk."""

    obstacle: Refusal | None = None
    """No hint is safe."""
    uses_fp: bool = False
    rounding: Refusal | None = None
    """Any hint could change floating-point results."""
    reordering: Refusal | None = None
    """A width above 1 could change floating-point results."""
    overlap: Refusal | None = None
    """A count above 1 could be miscompiled by clang before 22."""
    has_own_fp_rules: bool = False


def assess(nest: Nest, target: Target, sees_callers: bool = False) -> Risks:
    """What can be said from the source and the flags, before any compile."""
    if target.isa is None or nest.trace is None:
        return Risks(obstacle=nest.refusal or target.refusal)
    try:
        risks = _trace_risks(nest.trace, target.isa, sees_callers)
    except RecursionError:
        return Risks(obstacle=Reason.TOO_LONG())
    if target.lto and risks.overlap:
        return Risks(obstacle=Reason.LTO_OVERLAP())
    if risks.uses_fp and nest.uses_fp_environment:
        return replace(risks, rounding=Reason.FP_ENVIRONMENT(), has_own_fp_rules=True)
    if risks.uses_fp and nest.has_fp_pragma:
        return replace(risks, rounding=Reason.FP_PRAGMA(), has_own_fp_rules=True)
    return replace(risks, rounding=Reason.FP_RELAXED()) if risks.uses_fp and target.relaxed_fp else risks


def _trace_risks(trace: Trace, isa: InstructionSet, sees_callers: bool) -> Risks:
    if len(trace.accesses) > _MAX_ACCESSES:
        return Risks(obstacle=Reason.MANY_ACCESSES(limit=_MAX_ACCESSES))
    facts = Facts(trace)
    evolution = PredicatedEvolution(facts)
    # Early-exit loops have been miscompiled too, so the exit may depend on counters alone. `i < *n` and a
    # 32-bit counter that could wrap pass: LLVM vectorizes them only with a trip count that it has proved or
    # checks at run time, and the trial compile confirms that it did.
    if evolution.exit_test() is None:
        return Risks(obstacle=Reason.NOT_COUNTED())
    if obstacle := wrapping_counter(evolution) or unfit_conversion(facts, isa.converts_in_two_steps):
        return Risks(obstacle=obstacle)
    if not any(map(_computes_float, facts.values)):
        return Risks(overlap=_overlap(evolution))
    analysis = _FloatAnalysis(evolution)
    carried = analysis.carried_variable()
    return Risks(
        uses_fp=True,
        rounding=carried or (None if sees_callers else analysis.fusing()) or analysis.signed_zero(),
        reordering=analysis.through_memory() or analysis.guarded_division(),
        overlap=_overlap(evolution),
    )


def _overlap(evolution: PredicatedEvolution) -> Refusal | None:
    """LLVM clamps the width to a dependence distance, but not the count.

    Accesses that are apart only under the predicates pass, since LLVM proves or checks those itself. The
    trial compile also asks LLVM for any distance that it finds.
    """
    shared = [stream for stream in evolution.streams if not stream.is_private]
    for store in (stream for stream in shared if stream.access.is_store):
        for other in shared:
            # A fixed address is never a constant number of iterations from a moving one.
            is_fixed_load = other.stride == 0 and not other.access.is_store and store.stride
            if other is not store and not is_fixed_load and store.may_cross_iterations(other):
                return Reason.MAY_OVERLAP()
    return None


def _computes_float(value: Value) -> bool:
    moves_only = value.op in ("load", "const", "outer", "carried", "symbol", "aggregate")
    return not moves_only and any(part.type.kind == "float" for part in (value, *value.args))


class _FloatAnalysis:
    """The floating-point rules.

    Those on carried values use counters and strides that rest on the predicates. LLVM proves or checks these
    itself, and the trial compile forbids it to reorder floating point, so a sum that they hid gets no hint.
    """

    def __init__(self, evolution: PredicatedEvolution) -> None:
        self._evolution, trace = evolution, evolution.trace
        self._stores = [stream for stream in evolution.streams if stream.access.is_store]
        self._loads = {
            stream.access.value: stream for stream in evolution.streams if not stream.access.is_store
        }
        self._certain: dict[Value, frozenset[Value]] = {}
        # Where else a value can come from: the previous iteration, or a store that the load may see.
        self._sources: dict[Value, list[Value]] = {
            value: [end]
            for value in self._evolution.facts.values
            for key, end in trace.end.items()
            if value.info is key
        }
        order = {stream: position for position, stream in enumerate(evolution.streams)}
        self._overwritten: set[Value] = set()
        for value, load in self._loads.items():
            for store in self._stores:
                is_earlier = order[store] < order[load]
                if store.may_cross_iterations(load) or (is_earlier and store.may_alias(load)):
                    self._sources.setdefault(value, []).append(store.access.value)
                    if is_earlier:
                        self._overwritten.add(value)

    def carried_variable(self) -> Refusal | None:
        for variable, end in self._evolution.trace.end.items():
            if variable not in self._evolution.steps:
                inputs = reachable([end], self._sources)
                entries = [value for value in inputs if value.op == "carried" and value.info is variable]
                floats = filter(_computes_float, inputs) if entries else ()
                if any(entries[0] in reachable([value], self._sources) for value in floats):
                    return Reason.FP_CARRIED()
        return None

    def through_memory(self) -> Refusal | None:
        """A caller can turn memory into a carried variable, by a zero stride or by overlapping pointers."""
        for store in self._stores:
            inputs = reachable([store.access.value, *store.access.guards], self._sources)
            if store.is_private or not any(map(_computes_float, inputs)):
                continue
            adds = any(value.op in ("+", "-", "fma") and value.type.kind == "float" for value in inputs)
            varying = [self._loads[value] for value in self._contributors(store.access.value)]
            for load in (self._loads[value] for value in inputs if value in self._loads):
                if load.is_private or not store.may_cross_iterations(load):
                    continue
                if not store.stride and not load.stride:
                    return Reason.FP_SUM_IN_MEMORY()
                if adds and load.stride != 0 and not any(self._varies(source, store) for source in varying):
                    return Reason.FP_COUNTER_IN_MEMORY()
        return None

    def fusing(self) -> Refusal | None:
        """LLVM rounds a*b+c one way when it folds constants and another way at run time.

        A hint changes which iterations get unrolled, and so which are folded. For some caller any operand
        is a constant, even a global or a member of a struct.
        """
        if self._evolution.trace.multiply_adds:
            return Reason.MULTIPLY_ADD()
        return None

    def signed_zero(self) -> Refusal | None:
        for value in self._evolution.facts.values:
            # Clang 14 picks one zero in a vector and the other in a scalar, even beside a constant 0.
            if value.op in ("fmin", "fmax") and not any(arg.op == "const" and arg.info for arg in value.args):
                return Reason.SIGNED_ZERO(function=value.op)
        return None

    def guarded_division(self) -> Refusal | None:
        if any(value.op == "/" and value.type.kind == "float" for value in self._evolution.trace.guarded):
            return Reason.GUARDED_DIVISION()
        return None

    def _contributors(self, value: Value) -> frozenset[Value]:
        """The loads that a value depends on whichever way the conditions go."""
        if value not in self._certain:
            if value.op == "load":
                found = frozenset([value] if value in self._loads else [])
            elif value.op == "select":
                found = self._contributors(value.args[1]) & self._contributors(value.args[2])
            elif value.type.kind == "float" and value.op not in ("min", "max"):
                found = frozenset().union(*map(self._contributors, value.args))
            else:  # A constant can cancel an integer, as in `x & 0`.
                found = self._contributors(value.args[0]) if value.op == "convert" else frozenset()
            self._certain[value] = found
        return self._certain[value]

    def _varies(self, load: Stream, store: Stream) -> bool:
        """Whether this load brings new data in each iteration, for any caller.

        Only what the store updates does. Any other array may be a table of one constant, which LLVM folds.
        """
        is_forwarded = load.access.value in self._overwritten
        return bool(load.stride) and not is_forwarded and load.distance_to(store) == 0
