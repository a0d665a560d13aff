"""Score the choices of `annotate --measure` on held-out packages, against brute force in a run of its own.

Usage: measured_hints [PACKAGE...]
Brute force's rows come from benchmarks/data if this CPU made them, and are otherwise measured first.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import debian
from benchmarks.held_out import MEASUREMENTS
from benchmarks.projects import CLANG
from benchmarks.real_loops import configure
from neurovec.cli.common import track
from neurovec.cli.measure import REPORTER
from neurovec.measure import campaign, store
from neurovec.measure.local_pool import local_pool
from neurovec.measure.record import merged
from neurovec.model_store import load_model
from neurovec.pipeline.measured import favourites_first, proven
from neurovec.toolchain.clang import find_clang
from neurovec.train import examples, score
from neurovec.train.dataset import Sources, plan_jobs
from neurovec.train.fit import USEFUL_LANES
from neurovec.transform.schedule import Schedule

_PACKAGES = ("libde265", "libtheora", "libxmp", "lp-solve", "openjpeg2", "wavpack")


def main(packages: list[str], scratch: Path) -> None:
    clang, model, jobs = find_clang(CLANG["CC"]), load_model(None), []
    scope = campaign.scope(clang, USEFUL_LANES, polly=False, compile_times=False)
    for package in packages:
        debian.unpack(package, scratch / package)
        configure(scratch / package)
        jobs += [
            job._replace(scope=scope)
            for job in plan_jobs(clang, Sources(scratch / package, march=("none", "native")), REPORTER)
        ]
        shutil.rmtree(scratch / package)
    by_key = {job.key: job for job in jobs}
    with local_pool(clang, 1) as pool:
        rows = [
            row for path in MEASUREMENTS for row in store.load(path) if row.setup.machine in pool.machines
        ]
        left = campaign.remaining(list(by_key.values()), merged(rows), pool.machines)
        rows += track(pool.measure(left), "Brute force", len(left))
        described = examples.examples(clang, examples.usable(row for row in rows if row.job_key in by_key))
        loops = [loop for loop in examples.distinct(described) if loop.allowed(False)]
        quick = []
        for loop, gains in zip(loops, model.log_gains([loop.in_own_source for loop in loops]), strict=True):
            own = {Schedule.of_factors(hint): gains[hint] for hint in loop.offered(False)}
            quick.append(favourites_first(by_key[loop.measurement.job_key], own, model.max_lanes))
        start = time.monotonic()
        timed = list(track(pool.in_order(quick), "As annotate --measure", len(quick)))
        seconds = (time.monotonic() - start) / len(loops)
    picks = (
        proven(row, map(Schedule.of_factors, loop.allowed(False)))
        for row, loop in zip(timed, loops, strict=True)
    )
    choices: dict[str, list[score.Choice]] = {
        "`--measure`": [schedules[0].factors if schedules else None for schedules in picks],
        "The model": score.bandit_choices(model, loops, False),
    }
    print(score.markdown("Policy", {name: score.score(loops, own, False) for name, own in choices.items()}))
    print(f"Timing took {seconds:.2f} s a loop.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
        main(sys.argv[1:] or list(_PACKAGES), Path(folder))
