"""Measure on Ray, with an actor for each core. Import this inside a `ray_session`."""

import shutil
from collections import deque
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from neurovec.errors import NeurovecError
from neurovec.measure.kernels import Job
from neurovec.measure.record import Measurement
from neurovec.measure.worker import Machine, Worker, worker_count
from neurovec.toolchain.clang import Clang, find_clang

_START_SECONDS = 120
_STOP_SECONDS = 5
_LOSSES_PER_JOB = 2
"""A job that takes down workers on more nodes than this would take them all."""


class _Actor:
    def start(self, clang: Clang, number: int) -> Machine:
        """A node may have its clang elsewhere, or another version of it."""
        name = shutil.which(clang.path) or shutil.which(Path(clang.path).name)
        self._worker = Worker(find_clang(name, prefer=clang.major), number)
        return self._worker.machine

    def measure(self, job: Job) -> Measurement:
        return self._worker.measure(job)


class RayPool:
    def __init__(self, clang: Clang, per_node: int | None, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._nodes: dict[Any, dict[str, Any]] = {}
        """The node of each actor that is alive."""
        self.machines: set[Machine] = set()
        starting = {}
        for node in (node for node in ray.nodes() if node["Alive"]):
            cores = int(node["Resources"].get("CPU", 0))
            here = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            for number in range(min(cores, per_node or worker_count(cores))):
                actor = ray.remote(_Actor).options(num_cpus=1, scheduling_strategy=here).remote()
                starting[actor.start.remote(clang, number)] = actor, node
        if not starting:
            raise NeurovecError("the Ray cluster has no node with a CPU")
        ray.wait(list(starting), num_returns=len(starting), timeout=_START_SECONDS)
        problems = []
        for started, (actor, node) in starting.items():
            try:
                self.machines.add(ray.get(started, timeout=0.1))
                self._nodes[actor] = node
            except RayError as error:
                ray.kill(actor)
                cause = error.cause if isinstance(error, RayTaskError) else "no worker started there"
                problems.append(f"can't measure on {node['NodeManagerAddress']}: {cause}")
        if not self._nodes:
            raise NeurovecError(problems[0])
        for problem in dict.fromkeys(problems):
            warn(problem)

    @property
    def size(self) -> int:
        return len(self._nodes)

    def measure(self, jobs: Sequence[Job]) -> Generator[Measurement, None, None]:
        """Each result comes straight back, so a worker that is lost takes only its running job along."""
        waiting, idle = deque(jobs), list(self._nodes)
        running: dict[Any, tuple[Any, Job]] = {}
        losses: dict[object, set[str]] = {}
        try:
            while waiting or running:
                while waiting and idle:
                    actor, job = idle.pop(), waiting.popleft()
                    running[actor.measure.remote(job)] = actor, job
                if not running:
                    raise NeurovecError("every worker was lost; what they finished is kept, so run it again")
                (finished,), _ = ray.wait(list(running))
                actor, job = running.pop(finished)
                try:
                    result = ray.get(finished)
                except RayTaskError as error:
                    raise error.cause from None
                except RayError:
                    node = self._nodes.pop(actor)
                    losses.setdefault(job.key, set()).add(node["NodeID"])
                    if len(losses[job.key]) > _LOSSES_PER_JOB:
                        raise NeurovecError(f"workers keep dying on {job.kernel.name}") from None
                    self._warn(
                        f"lost a worker on {node['NodeManagerAddress']}; another takes over its kernel"
                    )
                    waiting.append(job)
                    continue
                idle.append(actor)
                yield result
        finally:
            if running:  # So that they remove their temporary files.
                ray.wait(list(running), num_returns=len(running), timeout=_STOP_SECONDS)

    def close(self) -> None:
        for actor in self._nodes:
            ray.kill(actor)
