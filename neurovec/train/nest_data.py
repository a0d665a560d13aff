"""Measure the rewrites of a folder's nests, and store the times with what the model is told of each nest."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from neurovec import records
from neurovec.cpu import cpu_name
from neurovec.embeddings.description import Description, MachineCode, NestDescription
from neurovec.measure import store
from neurovec.measure.local_pool import local_pool
from neurovec.measure.nests.job import NestJob, NestTimes, Times
from neurovec.measure.worker import worker_count
from neurovec.pipeline.describe_nest import describe_nest, describe_tiles
from neurovec.pipeline.measured import job_for
from neurovec.pipeline.policy import Candidate
from neurovec.pipeline.project import Project
from neurovec.pipeline.vectorized import are_vectorized
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.train.harvest import Harvest, Wanted
from neurovec.train.reporter import Reporter
from neurovec.transform.schedule import Checked, Schedule, is_left_to_llvm
from neurovec.transform.search import predicted_speedup, tilings
from neurovec.workers import usable_cores


class NestRow(msgspec.Struct, omit_defaults=True):
    """One nest under one set of flags. It holds none of the source."""

    nest: str
    family: str
    cpu: str
    clang: str
    flags: tuple[str, ...]
    isa: str
    seed: int = 0
    untimed: str | None = None
    description: NestDescription | None = None
    estimates: dict[str, float] = {}
    """The cost rule's speed-ups."""
    sizes: list[tuple[int, ...]] = []
    times: dict[str, Times] = {}
    control: Times | None = None
    loop: Description | None = None
    """For hints, in place of `description`."""
    codes: dict[str, MachineCode] = {}
    untiled: str = ""
    """For tiles, the schedule that their times are compared with, in place of the source."""

    @property
    def key(self) -> tuple[object, ...]:
        return self.family, self.nest, self.cpu, self.clang, self.flags, self.untiled

    @property
    def shape(self) -> str:
        """The same for nests that the model can't tell apart, such as a routine for each type."""
        return repr((self.clang, self.description or (self.loop and replace(self.loop, contexts=[]))))


def load(path: Path) -> list[NestRow]:
    return store.read_rows(path, lambda line: records.decode(line, NestRow), "measurement of rewrites")


def measure(
    clang: Clang,
    harvest: Harvest,
    flag_sets: Sequence[tuple[str, ...]],
    spread: bool,
    output: Path,
    report: Reporter,
    workers: int | None = None,
    runs: int = 1,
    deadline: float = math.inf,
) -> list[NestRow]:
    """Add to `output` what it lacks, and give that. Each of a nest's runs is at other addresses."""
    done = {(row.key, row.seed) for row in load(output)} if output.exists() else set()
    cores, added, firsts = len(usable_cores()), [], dict[str, object]()
    with local_pool(clang, min(cores, workers or worker_count(cores))) as pool:
        for unit in report.track(harvest.units, "Measuring", len(harvest.units)):
            planned = [
                (msgspec.structs.replace(row, seed=seed), job._replace(seed=seed))
                for row, job in _planned(clang, harvest, unit, flag_sets, spread)
                if firsts.setdefault(row.shape, row.key) == row.key
                for seed in range(runs)
                if (row.key, seed) not in done
            ]
            for (row, _), result in zip(planned, pool.time_nests([job for _, job in planned]), strict=True):
                added.append(_completed(row, result))
                store.append_row(output, records.encode(added[-1]))
                if time.monotonic() > deadline and row.seed == runs - 1:
                    return added
            if time.monotonic() > deadline:
                break
    return added


def _completed(row: NestRow, result: NestTimes) -> NestRow:
    if result.untimed:  # Its facts may quote the source.
        reason = re.sub(r"\{\w+\}", "…", result.untimed.reason.value)
        return msgspec.structs.replace(row, untimed=reason, description=None, estimates={}, loop=None)
    times = {str(schedule): own for schedule, own in result.schedules.items()}
    codes = {str(schedule): code for schedule, code in result.codes.items()}
    return msgspec.structs.replace(row, sizes=result.sizes, times=times, control=result.control, codes=codes)


def _planned(
    clang: Clang, harvest: Harvest, unit: Unit, flag_sets: Sequence[tuple[str, ...]], spread: bool
) -> Iterator[tuple[NestRow, NestJob]]:
    for name, family, flags, candidate in harvest.candidates(unit, flag_sets, spread):
        if not (original := candidate.instance.original):
            continue
        row = NestRow(name, family, cpu_name(), clang.version, flags, candidate.subject.isa)
        if not candidate.subject.region:
            if (job := job_for(candidate)) and candidate.description:
                yield msgspec.structs.replace(row, loop=candidate.description), job
            continue
        best, checked = next(iter(candidate.untiled.items()))
        if tiled := tilings(best, checked):
            own = msgspec.structs.replace(row, untiled=str(best), description=describe_tiles(checked, tiled))
            yield own, NestJob(original, tiled, untiled=checked)
        if harvest.wanted is not Wanted.TILES and (legal := _takeable(clang, original.unit, candidate)):
            row.estimates = {str(x): round(predicted_speedup(own.draft), 3) for x, own in legal.items()}
            row.description = describe_nest(candidate.subject, legal := legal | candidate.rival_hints)
            yield row, NestJob(original, legal)


def _takeable(clang: Clang, unit: Unit, candidate: Candidate) -> dict[Schedule, Checked]:
    """A copy that is left to LLVM, and that LLVM leaves scalar, is never taken."""
    left = {x: own for x, own in candidate.untiled.items() if is_left_to_llvm(own)}
    answers = are_vectorized(Project(clang, stored=False), (unit, [*left.values()])) if left else []
    scalar = {x for x, is_vectorized in zip(left, answers, strict=True) if not is_vectorized}
    return {x: own for x, own in candidate.untiled.items() if x not in scalar}
