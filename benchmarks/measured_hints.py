"""Score the hints of the model and of `annotate --measure` on held-out packages, in each loop's own text.

Every hint is timed twice, at other addresses. Choices are made on the first run, and scored on the second.
"""

import math
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from benchmarks import debian
from benchmarks.projects import CLANG
from benchmarks.real_loops import configure
from neurovec.cli.common import say
from neurovec.measure.nests.job import NestTimes, Times
from neurovec.measure.nests.timing import time_nest
from neurovec.pipeline.measured import job_for, proven
from neurovec.pipeline.model_policy import ModelPolicy
from neurovec.pipeline.project import Needs, Probing, Project
from neurovec.pipeline.run import optimize
from neurovec.tables import markdown_table
from neurovec.toolchain.clang import Clang, find_clang
from neurovec.toolchain.database import Builds
from neurovec.train.harvest import Harvest
from neurovec.transform.schedule import Schedule

_PACKAGES = ["libde265", "libtheora", "libxmp", "lp-solve", "openjpeg2", "wavpack"]
_FLAGS = (("-O3",), ("-O3", "-march=native"))


class _Loop(NamedTuple):
    by_model: Schedule | None
    first: NestTimes
    second: NestTimes


class _ModelWithOriginals(ModelPolicy):
    @property
    def needs(self) -> Needs:
        return super().needs._replace(originals=True)


def main(
    packages: Annotated[list[str], typer.Argument()] = _PACKAGES,
    seconds: Annotated[int, typer.Option(help="For each package.")] = 120,
) -> None:
    clang, untimed, loops = find_clang(CLANG["CC"]), Counter[str](), list[_Loop]()
    for package in packages:
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            debian.unpack(package, folder := Path(scratch, package))
            configure(folder)
            loops += _timed(clang, folder, time.monotonic() + seconds, untimed)
            say(f"{package}: {len(loops)} loops so far")
    print(markdown_table(["Untimed, because", "Loops"], untimed.most_common()), end="\n\n")
    print(_scores(loops))


def _timed(clang: Clang, folder: Path, deadline: float, untimed: Counter[str]) -> Iterator[_Loop]:
    project, seen = Project(clang, stored=False, probing=Probing.CHANGEABLE), set()
    for number, unit in enumerate(Harvest(clang, folder, Builds(None, ())).units):
        kept = [flag for flag in unit.flags if not flag.startswith(("-O", "-m"))]
        results = optimize(
            project, [unit.with_flags([*kept, *_FLAGS[number % 2]])], _ModelWithOriginals(None)
        )
        for outcome in results.outcomes:
            if time.monotonic() > deadline:
                return
            candidate = next((x for x in outcome.candidates if x.legal), None)
            if candidate is None or (key := (outcome.site.path, outcome.site.fingerprint)) in seen:
                continue
            seen.add(key)
            job = job_for(candidate)
            first = time_nest(clang, job) if job else NestTimes(untimed=candidate.instance.not_lifted)
            if job and not first.untimed:
                chosen = next((choice.schedule for choice in outcome.choices), None)
                yield _Loop(chosen, first, time_nest(clang, job._replace(seed=1)))
            else:
                untimed[first.untimed.reason.value if first.untimed else ""] += 1


def _scores(loops: list[_Loop]) -> str:
    def best(times: dict[Schedule, Times]) -> Schedule | None:
        return max([None, *times], key=lambda x: times[x].speedup("choose") if x else 1)

    choices = {
        "The model": [loop.by_model for loop in loops],
        "`--measure`": [next(iter(proven(loop.first.schedules)), None) for loop in loops],
        "Brute force": [best(loop.first.schedules) for loop in loops],
    }
    scored = {
        name: [
            loop.second.schedules[x]
            for loop, x in zip(loops, own, strict=True)
            if x and x in loop.second.schedules
        ]
        for name, own in choices.items()
    } | {"A copy of the source": [loop.second.control for loop in loops if loop.second.control]}
    gains = {name: sum(math.log(times.speedup("score")) for times in own) for name, own in scored.items()}
    rows = [
        [
            name,
            len(own),
            f"{math.exp(gains[name] / len(loops)):.3f}x",
            f"{gains[name] / gains['Brute force']:.0%}",
            f"{sum(times.harms for times in own) / len(loops):.1%}",
        ]
        for name, own in scored.items()
    ]
    return markdown_table([f"{len(loops)} loops, chosen by", "Hinted", "Speed-up", "Share", "Harmed"], rows)


if __name__ == "__main__":
    typer.run(main)
