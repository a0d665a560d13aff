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
from neurovec.cli.measure import plan_jobs
from neurovec.measure import campaign, store
from neurovec.measure.local_crew import local_crew
from neurovec.measure.record import merged
from neurovec.pipeline.choosers import load_model
from neurovec.pipeline.measured import favourites_first, proven
from neurovec.toolchain.clang import find_clang
from neurovec.train import examples, score
from neurovec.train.fit import USEFUL_LANES

_PACKAGES = ("libde265", "libtheora", "libxmp", "lp-solve", "openjpeg2", "wavpack")


def main(packages: list[str], scratch: Path) -> None:
    clang, model, jobs = find_clang(CLANG["CC"]), load_model(None), []
    scope = campaign.scope(clang, USEFUL_LANES, polly=False, compile_times=False)
    for package in packages:
        debian.unpack(package, scratch / package)
        configure(scratch / package)
        jobs += [
            x._replace(scope=scope)
            for x in plan_jobs(clang, scratch / package, None, (), ("none", "native"), True)
        ]
        shutil.rmtree(scratch / package)
    by_key = {job.key: job for job in jobs}
    with local_crew(clang, 1) as crew:
        rows = [
            row for path in MEASUREMENTS for row in store.load(path) if row.setup.machine in crew.machines
        ]
        left = campaign.remaining(list(by_key.values()), merged(rows), crew.machines)
        rows += track(crew.measure(left), "Brute force", len(left))
        described = examples.examples(clang, examples.usable(row for row in rows if row.job_key in by_key))
        loops = [each for each in examples.distinct(described) if each.allowed(False)]
        quick = []
        for each, gains in zip(loops, model.log_gains([x.at_home for x in loops]), strict=True):
            own = {hint: gains[hint] for hint in each.offered(False)}
            quick.append(favourites_first(by_key[each.measurement.job_key], own, model.max_lanes))
        start = time.monotonic()
        timed = list(track(crew.in_order(quick), "As annotate --measure", len(quick)))
        seconds = (time.monotonic() - start) / len(loops)
    picks = (proven(row, each.allowed(False)) for row, each in zip(timed, loops, strict=True))
    choices: dict[str, list[score.Choice]] = {
        "`--measure`": [hints[0] if hints else None for hints in picks],
        "The model": score.bandit_choices(model, loops, False),
    }
    print(score.markdown("Chooser", {name: score.score(loops, own, False) for name, own in choices.items()}))
    print(f"Timing took {seconds:.2f} s a loop.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
        main(sys.argv[1:] or list(_PACKAGES), Path(folder))
