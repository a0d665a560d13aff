"""Plan what to measure, have a worker pool measure it, and keep each result as it comes."""

import contextlib
import importlib.util
import math
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from neurovec.agents.ray_session import ray_session
from neurovec.cpu import cpu_name, target_flag
from neurovec.errors import NeurovecError
from neurovec.loop_gen.kernel import Kernel
from neurovec.measure import store
from neurovec.measure.kernels import Job, Scope
from neurovec.measure.local_pool import local_pool
from neurovec.measure.placement import PLACEMENTS
from neurovec.measure.record import Measurement, Setup, merged
from neurovec.measure.worker import Machine, WorkerPool, worker_count
from neurovec.refusal import Reason
from neurovec.toolchain.clang import Clang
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
        if target.unknown_flags or target.refusal:
            problem = target.refusal or f"clang doesn't know {target.unknown_flags[0]}"
            raise NeurovecError(f"can't measure with {' '.join(flags)}: {problem}")
    return sets


def scope(clang: Clang, max_lanes: int | None, polly: bool, compile_times: bool) -> Scope:
    if polly and not has_polly(clang):
        raise NeurovecError(f"{clang.path} was built without Polly")
    return Scope(max_growth=max_lanes or math.inf, polly=polly, compile_times=compile_times)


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
    """The jobs, cut down to what none of the machines has measured yet."""
    # A kernel that one machine skips may suit another, so in a mixed pool a skip is tried again.
    own = (row for row in done if row.setup.machine in machines and not (row.skipped and len(machines) > 1))
    known = {row.job_key: row for row in own if row.skipped or row.placements == PLACEMENTS}
    left = []
    for job in jobs:
        if (earlier := known.get(job.key)) is None:
            left.append(job)
        elif not earlier.skipped and (rest := _rest(job.scope, earlier)):
            left.append(job._replace(scope=rest))
    return left


def _rest(wanted: Scope, earlier: Measurement) -> Scope | None:
    missing = set(earlier.untried)
    if wanted.compile_times:
        for schedule, outcome in earlier.outcomes.items():
            if outcome.status == "timed" and outcome.compile_time is None:
                missing.add(schedule)
    schedules = frozenset(filter(wanted.wants, missing))
    rest = replace(wanted, schedules=schedules, polly=wanted.polly and not earlier.polly)
    return rest if schedules or rest.polly else None


@contextlib.contextmanager
def open_pool(
    clang: Clang, per_node: int | None, address: str | None, warn: Callable[[str], None]
) -> Iterator[WorkerPool]:
    """Start workers on the cluster at `address`, or on this machine: with Ray if it is installed."""
    cores = len(usable_cores())
    if address is None:
        per_node = min(cores, per_node or worker_count(cores))
        if importlib.util.find_spec("ray") is None:
            with local_pool(clang, per_node) as local:
                yield local
            return
    with ray_session(address, per_node or 1):
        from neurovec.measure.ray_pool import RayPool

        actors = RayPool(clang, per_node, warn)
        if len({machine.clang.partition(".")[0] for machine in actors.machines}) > 1:
            warn("warning: the nodes have different major versions of clang, and a model is trained on one")
        try:
            yield actors
        finally:
            actors.close()


def run(workers: WorkerPool, jobs: Sequence[Job], output: Path) -> Generator[Measurement, None, None]:
    with contextlib.closing(workers.measure(jobs)) as results:
        for result in results:
            if result.skip_reason is Reason.CPU_CANT_RUN and len(workers.machines) == 1:
                raise NeurovecError(result.skipped)
            store.append(output, result)
            yield result
