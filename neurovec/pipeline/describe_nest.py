"""Describe a nest to the model, and each schedule by what it makes of the nest."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from neurovec.analysis.region import (
    Branch,
    Chain,
    Element,
    Form,
    Loop,
    Region,
    Set,
    exits,
    expressions,
    loops,
    nodes,
    rebuild,
)
from neurovec.codegen.size_tests import least_sizes
from neurovec.embeddings.description import ALIASED_BYTES, Context, NestDescription
from neurovec.embeddings.rewrites import MOST_CONTEXTS
from neurovec.frontend.tree import COMPARISONS, Expr
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.target import InstructionSet
from neurovec.transform import cost
from neurovec.transform.base import Draft
from neurovec.transform.busiest import MIDDLING_TRIPS, busiest, iterations
from neurovec.transform.nest_hints import element_sizes
from neurovec.transform.schedule import Checked, Schedule
from neurovec.transform.search import generated_statements, tiled_matrix, tiles_pay
from neurovec.transform.subject import Subject
from neurovec.transform.workload import Reference, recurrence, variation, workload

ESTIMATE = "estimate"
"""The feature with the cost rule's log speed-up."""
BY_THE_RULE = "tile by the rule"
"""The feature of the tiles that the cost rule takes."""


def describe_nest(subject: Subject, legal: Mapping[Schedule, Checked]) -> NestDescription:
    """`legal` has its rewrites, and the hints for its busiest loop."""
    region, isa = subject.region, subject.target.isa
    assert region and isa
    chain = busiest(region)
    factors = max((copy.outcome for copy in subject.loop_copies.get(chain[-1].place, ())), default=(1, 1))
    features = _profile(region, isa)
    features.update(_operations(region))
    features |= {
        f"isa {isa.name}": 1,
        "llvm vectorizes": factors[0] > 1,
        "llvm width": _log(factors[0]),
        "llvm count": _log(factors[1]),
        "llvm unrolls it away": not subject.loop_copies.get(chain[-1].place),
        "llvm vectorizes an outer loop": any(subject.widths.get(x.place, 1) > 1 for x in chain[:-1]),
        "llvm vectorizes any": max(subject.widths.values(), default=1) > 1,
        "arrays": _log(1 + len(region.arrays)),
        "row pointers": any(array.row_step for array in region.arrays.values()),
        "hoisted loads": _log(1 + len(region.hoisted)),
        "outputs": _log(1 + len(region.outputs)),
        "exits": bool(exits(region.body)),
        "narrow unsigned sizes": any(x.type.size < 8 and not x.type.signed for x in region.symbols.values()),
    }
    candidates = {
        str(schedule): _candidate(schedule, checked)
        for schedule, checked in legal.items()
        if schedule.is_rewrite
    }
    best = max((own[ESTIMATE] for own in candidates.values()), default=0)
    for own in candidates.values():
        own["behind the best estimate"] = 2 * (own[ESTIMATE] - best)
    candidates |= {
        str(x): _hint(x.factors, own.draft.subject, subject) for x, own in legal.items() if x.factors
    }
    contexts = _distinct_contexts(chain)
    features["best estimate"] = best
    return NestDescription(contexts, _rounded(features), {x: _rounded(own) for x, own in candidates.items()})


def describe_tiles(untiled: Checked, tiled: Mapping[Schedule, Checked]) -> NestDescription:
    """For the choice that follows a schedule's. Its features have names of their own, and so weights too."""
    draft, matrix = untiled.draft, tiled_matrix(untiled)
    region, isa = draft.region, draft.isa
    assert region and isa and matrix
    size, chain = matrix.access.place.type.size, busiest(region)
    cycles = cost.cycles(draft, region, is_cached=True) / iterations(chain, cost.USUAL_TRIPS)
    facts = {
        "reused": bool(matrix.reuser),
        "reused in blocks": _log(matrix.reuser.block if matrix.reuser else 1),
        "walked down": matrix.is_walked_down,
        "written": matrix.access.is_write,
        "cuts rows": matrix.cuts_rows,
        "row pointers": matrix.access.element.row is not None,
        "element": _log(size / 4),
        "rows at once": _log(matrix.rows.block),
        "lines at once": _log(matrix.columns.block * size / cost.LINE_BYTES),
        "transposed": any(x.transposes for x in chain),
        "cycles": _log(cycles),
    }
    features = {f"before tiles {name}": value for name, value in (_profile(region, isa) | facts).items()}
    candidates = {}
    for number, (schedule, checked) in enumerate(tiled.items()):
        tiles = {x.counter: x.tiling for x in loops((checked.draft.region or region).body) if x.tiling}
        own: dict[str, float] = {BY_THE_RULE: not number and tiles_pay(untiled), "tile": 1}
        own["tile parks a sum"] = any(tiling.parked for tiling in tiles.values())
        if rows := tiles.get(matrix.rows.counter):
            own |= {"tile has some rows": 1, "tile rows": _log(rows.size / 16)}
        if columns := tiles.get(matrix.columns.counter):
            own |= {"tile has some columns": 1, "tile bytes": _log(columns.size * size / 1024)}
        candidates[str(schedule)] = _rounded(own)
    return NestDescription(_distinct_contexts(chain), _rounded(features), candidates)


def _candidate(schedule: Schedule, checked: Checked) -> dict[str, float]:
    draft, guard = checked.draft, checked.guard
    source, region, isa = draft.subject.region, draft.region, draft.isa
    assert source and region and isa and guard
    work = iterations(busiest(source), cost.USUAL_TRIPS)
    features = _profile(region, isa)
    for name, is_cached in ((ESTIMATE, False), (f"{ESTIMATE} in the cache", True)):
        before, after = (cost.cycles(draft, x, is_cached) for x in (source, region))
        features |= {name: math.log(before / after), f"cycles of the {name}": _log(after / work)}
    least = least_sizes(region)
    written = sum(x.is_written for x in guard.footprints.values())
    features.update(Counter(f"step {step.name}" for step in schedule))
    return features | {
        "statements generated": _log(1 + generated_statements(region.body)) - 2,
        "overlap tests": _log(1 + written * (len(guard.footprints) + len(region.hoisted) - 1)),
        "size tests": len(least) / 2,
        "least work": _log(max(least.values(), default=1)) / 2,
        "least trips": _log(max((n for trips, n in least.items() if not trips[1:]), default=1)),
    }


def _hint(factors: Factors, loop: Subject, nest: Subject) -> dict[str, float]:
    """Unlike a copy, it holds for every size, and keeps LLVM's own checks and remainders."""
    source, isa, llvm = nest.region, nest.target.isa, loop.llvm_choice
    assert source and isa
    sizes = element_sizes(inner := busiest(source)[-1])
    features: dict[str, float] = {
        "is scalar": factors.width == 1,
        "count": _log(factors.interleave),
        "width": _log(factors.width),
        "width against llvm": _log(factors.width / llvm.width),
        "lanes against llvm": _log(factors.lanes / llvm.lanes),
        "vector use": _log(8 * factors.width * max(sizes) / isa.vector_bits),
        "narrow vector use": _log(8 * factors.width * min(sizes) / isa.vector_bits),
    }
    if trips := inner.trips.constant:
        features["rest against llvm"] = (trips % factors.lanes - trips % llvm.lanes) / trips
    if factors.width > 1:
        hinted = replace(inner, lanes=factors.width)
        region = replace(source, body=rebuild(source.body, lambda x: [hinted if x is inner else x]))
        before, after = (cost.cycles(Draft(nest, region=region), x, True) for x in (source, region))
        features["estimate"] = math.log(before / after)
    return {"step hint": 1} | {f"hint {name}": value for name, value in features.items()}


def _profile(region: Region, isa: InstructionSet) -> dict[str, float]:
    """Its loops, and how its busiest statements walk through memory."""
    *outer, inner = chain = busiest(region)
    counters, with_lanes = {x.counter for x in chain}, next((x for x in chain if x.lanes > 1), None)
    lanes = variation(with_lanes.counter, with_lanes.body) if with_lanes else None
    work = workload(inner.counter, inner.body, lanes, isa, inner.form is not Form.LANES)
    latency, is_reduction, is_in_memory = recurrence(inner.counter, inner.body, isa)
    counts: Counter[str] = Counter()
    for reference in work.references:
        verb, copies = ("store" if reference.is_write else "load"), (x for x in chain if x.copies > 1)
        counts[f"{verb} {_step(reference, inner.counter)}"] += 1
        counts.update(f"{verb} {_step(reference, loop.counter)} outside" for loop in outer[-1:])
        counts[f"{verb}s after jamming"] += math.prod(
            x.copies for x in copies if x.counter in reference.strides
        )
        if with_lanes:
            is_transposed = with_lanes.transposes and reference.is_transposable
            counts[
                f"{verb} lanes {'transposed' if is_transposed else _step(reference, with_lanes.counter)}"
            ] += 1
    counts |= {"slots": round(sum(x.slots for x in work.operations)), "carried": len(work.carried)}
    sizes = [reference.size for reference in work.references] or [4]
    fixed = math.prod(max(1, x.trips.constant or 1) for x in chain)
    features: dict[str, float] = {name: math.log1p(count) for name, count in counts.items()}
    features |= {
        "depth": len(chain) / 2 - 1,
        "lone": not outer,
        "unknown loops": sum(x.trips.constant is None for x in chain) / 2,
        "all fixed": all(x.trips.constant for x in chain),
        "fixed work": _log(fixed) / 2,
        "triangle": any(x.trips.names & counters for x in chain),
        "square": len({x.trips - x.trips.offset for x in chain if x.trips.constant is None}) == 1,
        "innermost loops": _log(sum(x.is_innermost for x in loops(region.body))),
        "statements outside": _log(
            1 + sum(isinstance(x, Set) and at != chain for x, at in nodes(region.body))
        ),
        "latency": _log(1 + latency),
        "integer reduction": is_reduction and bool(work.carried),
        "carried in memory": is_in_memory,
        "serial statements": work.serial is not None,
        "widest": _log(max(sizes) / 4),
        "narrowest": _log(min(sizes) / 4),
        "copies": _log(math.prod(x.copies for x in chain)),
        "jammed copies": _log(math.prod(x.copies for x in chain if x is not with_lanes)),
        f"form {inner.form.name.lower()}": 1,
    }
    jammed = next((x for x in chain if x.copies > 1 and x is not with_lanes), None)
    for name, loop in (("inner", inner), ("root", chain[0]), ("lanes", with_lanes), ("jammed", jammed)):
        if loop and (trips := loop.trips.constant):
            features |= {f"{name} is fixed": 1, f"{name} trips": _log(trips / MIDDLING_TRIPS)}
            features |= {f"{name} is short": cost.is_short(loop), f"{name} rest": trips % loop.block / trips}
    if with_lanes:
        features["lanes"] = _log(with_lanes.lanes)
        features["vector use"] = _log(8 * with_lanes.lanes * max(sizes) / isa.vector_bits)
        features["vectors"] = _log(with_lanes.copies)
        features["lanes from the inside"] = (len(outer) - chain.index(with_lanes)) / 2
    return features


def _operations(region: Region) -> dict[str, float]:
    body = busiest(region)[-1].body
    counts = Counter(f"{_operation(x)} {x.args[-1].type.kind}" for x in expressions(body) if x.args)
    counts["branch"] = sum(isinstance(node, Branch) for node, _ in nodes(body))
    return {name: math.log1p(count) for name, count in counts.items()}


def _operation(value: Expr) -> str:
    if value.op == "call":
        return (
            "root"
            if str(value.value).startswith("sqrt")
            else "cheap call"
            if str(value.value)[0] in "fa"
            else "call"
        )
    if value.op == "cast":
        return "convert" if value.type.kind != value.args[0].type.kind else "resize"
    return (
        "compare"
        if value.op in COMPARISONS
        else {"-": "+", "%": "/", ">>": "<<", "|": "&", "^": "&"}.get(value.op, value.op)
    )


def _distinct_contexts(chain: Chain) -> list[Context]:
    return list(itertools.islice(dict.fromkeys(_contexts(chain)), MOST_CONTEXTS))


def _contexts(chain: Chain) -> Iterator[Context]:
    """From what each statement assigns, through its operations, to each of their operands."""

    def token(leaf: Expr) -> str:
        if not isinstance(element := leaf.value, Element):
            return f"{leaf.op} {leaf.type.kind}"
        return "".join(_walk(element, loop.counter) for loop in chain[-3:]) + f" {leaf.type.kind}"

    def paths(value: Expr, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        if not value.args:
            yield " ".join(path[-3:]), token(value)
        for operand in value.args:
            yield from paths(operand, (*path, _operation(value)))

    for node, _ in nodes(chain[-1].body):
        if not isinstance(node, Loop):
            target, value = (token(node.target), node.value) if isinstance(node, Set) else ("if", node.test)
            yield from ((target, path, leaf) for path, leaf in paths(value, ("=",)))


def _walk(element: Element, counter: str) -> str:
    """A letter for how a counter moves it: not at all, along its row, or further."""
    stride = (
        None if element.row and counter in element.row.names else element.index.coefficient(counter).constant
    )
    return "0" if stride == 0 else "1" if stride in (1, -1) else "n"


def _step(reference: Reference, counter: str) -> str:
    if (stride := reference.strides.get(counter, 0)) is None:
        return "far"
    if abs(stride) <= 1:
        return ("fixed", "next", "back")[stride]
    distance = abs(stride) * reference.size
    return "near" if distance < cost.LINE_BYTES else "far" if distance % ALIASED_BYTES else "aliased"


def _log(number: float) -> float:
    return math.log2(number) / 3


def _rounded(features: Mapping[str, float]) -> dict[str, float]:
    return {name: round(float(value), 3) for name, value in features.items() if value}
