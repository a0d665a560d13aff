"""Plan what to measure, have a crew measure it, and keep each result as it comes."""

import contextlib
import importlib.util
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from neurovec.agents.ray_session import ray_session
from neurovec.cpu import cpu_name, target_flag
from neurovec.errors import NeurovecError
from neurovec.loop_gen.kernel import Kernel
from neurovec.measure import store
from neurovec.measure.kernels import Job, Scope
from neurovec.measure.local_crew import local_crew
from neurovec.measure.placement import PLACEMENTS
from neurovec.measure.record import Measurement, Setup, merged
from neurovec.measure.timing import CANT_RUN
from neurovec.measure.worker import Crew, Machine, worker_count
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.factors import ALL_FACTORS
from neurovec.toolchain.flags import sets_optimization
from neurovec.toolchain.polly import has_polly
from neurovec.toolchain.target import find_target
from neurovec.workers import usable_cores


def flag_sets(clang: Clang, cpus: Sequence[str], extra: Sequence[str]) -> list[tuple[str, ...]]:
    """The flags for each named -march. With neither names nor flags, the target is this CPU."""
    base = tuple(extra) if sets_optimization(extra) else ("-O3", *extra)
    names = dict.fromkeys(cpus or ["none" if extra else "native"])
    sets = [base if name == "none" else (*base, target_flag(name)) for name in names]
    for flags in sets:
        target = find_target(clang, "c", flags)
        if target.unknown_flags or target.obstacle:
            problem = target.obstacle or f"clang doesn't know {target.unknown_flags[0]}"
            raise NeurovecError(f"can't measure with {' '.join(flags)}: {problem}")
    return sets


def scope(clang: Clang, max_lanes: int | None, polly: bool, compile_times: bool) -> Scope:
    if polly and not has_polly(clang):
        raise NeurovecError(f"{clang.path} was built without Polly")
    hints = frozenset(hint for hint in ALL_FACTORS if hint.lanes <= (max_lanes or hint.lanes))
    return Scope(hints, polly, compile_times)


def plan(
    clang: Clang, kernels: Sequence[Kernel], flag_sets: Sequence[tuple[str, ...]], spread: bool
) -> list[Job]:
    """Every kernel under every set of flags, or with `spread` under one of them."""
    setups = [Setup(cpu_name(), clang.version, flags) for flags in flag_sets]
    if spread:
        return [Job(kernel, setups[int(kernel.digest, 16) % len(setups)]) for kernel in kernels]
    return [Job(kernel, setup) for kernel in kernels for setup in setups]


def finished(output: Path) -> list[Measurement]:
    if output.suffix == ".xz":
        raise NeurovecError(f"can't add to the compressed file {output}; unpack it or name another")
    return merged(store.load(output)) if output.exists() else []


def remaining(jobs: Sequence[Job], done: Sequence[Measurement], machines: Collection[Machine]) -> list[Job]:
    """What none of the machines has measured yet."""
    # A kernel that one machine skips may suit another, so in a mixed crew a skip is tried again.
    own = (
        each for each in done if each.setup.machine in machines and not (each.skipped and len(machines) > 1)
    )
    known = {each.job_key: each for each in own if each.skipped or each.placements == PLACEMENTS}
    left = []
    for job in jobs:
        if (earlier := known.get(job.key)) is None:
            left.append(job)
        elif not earlier.skipped and (rest := _rest(job.scope, earlier)):
            left.append(job._replace(scope=rest))
    return left


def _rest(wanted: Scope, earlier: Measurement) -> Scope | None:
    hints = set(earlier.untried)
    if wanted.compile_times:
        timed = ((hint, each) for hint, each in earlier.outcomes.items() if each.status == "timed")
        hints |= {hint for hint, each in timed if each.compile_time is None}
    rest = replace(wanted, hints=wanted.hints & hints, polly=wanted.polly and not earlier.polly)
    return rest if rest.hints or rest.polly else None


@contextlib.contextmanager
def crew(
    clang: Clang, per_node: int | None, address: str | None, warn: Callable[[str], None]
) -> Iterator[Crew]:
    """On the cluster at `address`, or on this machine: with Ray if it is installed."""
    cores = len(usable_cores())
    if address is None:
        per_node = min(cores, per_node or worker_count(cores))
        if importlib.util.find_spec("ray") is None:
            with local_crew(clang, per_node) as local:
                yield local
            return
    with ray_session(address, per_node or 1):
        from neurovec.measure.ray_crew import RayCrew

        actors = RayCrew(clang, per_node, warn)
        if len({machine.clang.partition(".")[0] for machine in actors.machines}) > 1:
            warn("warning: the nodes have different major versions of clang, and a model is trained on one")
        try:
            yield actors
        finally:
            actors.dismiss()


def run(workers: Crew, jobs: Sequence[Job], output: Path) -> Generator[Measurement, None, None]:
    with contextlib.closing(workers.measure(jobs)) as results:
        for result in results:
            if result.skipped == CANT_RUN and len(workers.machines) == 1:
                raise NeurovecError(CANT_RUN)
            store.append(output, result)
            yield result
