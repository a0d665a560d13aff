"""The work of `neurovec measure`: turn a folder of kernels or sources into measurements."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from neurovec.errors import NeurovecError, counted
from neurovec.measure import campaign, kernel_folder
from neurovec.measure.kernels import Job, Scope
from neurovec.measure.record import Measurement
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Builds
from neurovec.train import nest_data
from neurovec.train.harvest import Harvest, Wanted
from neurovec.train.reporter import Reporter


class Sources(NamedTuple):
    """A folder of generated kernels or of C and C++ sources, and how to compile them."""

    folder: Path
    build_dir: Path | None = None
    flags: tuple[str, ...] = ()
    march: Sequence[str] = ()
    spread: bool = True
    """Give each kernel one of the targets, not all."""
    nests: bool = False
    """Lift the loops around a real loop too."""


def measure(
    clang: Clang,
    sources: Sources,
    scope: Scope,
    output: Path,
    workers: int | None,
    ray_address: str | None,
    report: Reporter,
) -> list[Measurement]:
    """Add what `output` lacks, and return all that it then holds of these sources from these machines."""
    done, planned = campaign.finished(output), plan_jobs(clang, sources, report)
    if not planned:
        return []
    with campaign.open_pool(clang, workers, ray_address, report.say) as pool:
        left = campaign.remaining([job._replace(scope=scope) for job in planned], done, pool.machines)
        if len(left) < len(planned):
            report.say(f"Resuming: {len(planned) - len(left)} of {len(planned)} are in {output} already.")
        for _ in report.track(campaign.run(pool, left, output), "Measuring", len(left)):
            pass
    wanted, rows = {job.key for job in planned}, campaign.finished(output)
    return [row for row in rows if row.setup.machine in pool.machines and row.job_key in wanted]


def measure_rewrites(
    clang: Clang, sources: Sources, output: Path, workers: int | None, report: Reporter
) -> None:
    if output.suffix == ".xz":
        raise NeurovecError(f"can't add to the compressed file {output}; unpack it or name another")
    harvest = Harvest(clang, sources.folder, Builds(sources.build_dir, sources.flags), Wanted.REWRITES)
    if not harvest.units:
        raise (
            harvest.errors[0]
            if harvest.errors
            else NeurovecError(f"{sources.folder} holds no C or C++ sources")
        )
    targets = campaign.flag_sets(clang, sources.march, ())
    rows = nest_data.measure(clang, harvest, targets, sources.spread, output, report, workers)
    for error in harvest.errors:
        report.say(str(error))
    for reason, count in Counter(row.untimed for row in rows if row.untimed).most_common():
        report.say(f"skipped {count}: {reason}")
    report.say(f"Timed {counted(sum(not row.untimed for row in rows), 'more nest')} into {output}.")


def plan_jobs(clang: Clang, sources: Sources, report: Reporter, deadline: float = math.inf) -> list[Job]:
    """A job for each kernel, or for the loops of as many sources as can be lifted by the `deadline`."""
    if not sources.folder.exists():
        raise NeurovecError(f"{sources.folder}: no such file or folder")
    if not (sources.folder / kernel_folder.MANIFEST).is_file():
        return _lift_project(clang, sources, report, deadline)
    kernels = kernel_folder.load(sources.folder)
    targets = campaign.flag_sets(clang, sources.march, sources.flags)
    return list({job.key: job for job in campaign.plan(clang, kernels, targets, sources.spread)}.values())


def _lift_project(clang: Clang, sources: Sources, report: Reporter, deadline: float) -> list[Job]:
    targets = campaign.flag_sets(clang, sources.march, ())
    wanted = Wanted.NESTED_KERNELS if sources.nests else Wanted.KERNELS
    harvest = Harvest(clang, sources.folder, Builds(sources.build_dir, sources.flags), wanted)
    if not harvest.units and not harvest.errors:
        raise NeurovecError(
            f"{sources.folder} holds neither kernels from `neurovec generate` nor C or C++ sources"
        )
    jobs: list[Job] = []
    for done, unit in enumerate(report.track(harvest.units, "Lifting loops", len(harvest.units)), start=1):
        jobs += harvest.jobs(unit, targets, sources.spread)
        if time.monotonic() > deadline and done < len(harvest.units):
            report.say(f"note: there was time to lift only {done} of {len(harvest.units)} sources")
            break
    for error in harvest.errors:
        report.say(str(error))
    for reason, count in harvest.skipped.most_common():
        report.say(f"skipped {count}: {reason}")
    distinct = {job.key: job for job in reversed(jobs)}
    report.say(
        f"Lifted {counted(len(jobs), 'loop')}, which give {counted(len(distinct), 'distinct kernel')}."
    )
    return list(reversed(distinct.values()))
