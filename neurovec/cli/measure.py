"""`neurovec measure`"""

import math
import shlex
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import BuildDir, Compiler, Jobs, compiler_flags, counted, say, track
from neurovec.cli.extras import require
from neurovec.errors import NeurovecError

if TYPE_CHECKING:
    from neurovec.measure.kernels import Job
    from neurovec.measure.record import Measurement
    from neurovec.toolchain.clang import Clang
    from neurovec.train.harvest import Harvest

Targets = Annotated[
    list[str] | None,
    typer.Option(metavar="CPU", help="A target: native, none, x86-64-v3, ... May be repeated."),
]
RayAddress = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Work on this Ray cluster, not on this machine alone.")
]
_TRUSTED_CONTROL_ERROR = 0.01


def measure(
    ctx: typer.Context,
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Kernels from `neurovec generate`, or C and C++ sources.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="Added to, if it exists.")
    ] = Path("measurements.jsonl"),
    march: Targets = None,
    spread: Annotated[
        bool, typer.Option("--spread", help="Give each kernel one of the targets, not all.")
    ] = False,
    max_lanes: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="Leave out hints whose VF * IF is above N, to save time."),
    ] = None,
    polly: Annotated[bool, typer.Option("--polly", help="Time Polly too, as a baseline.")] = False,
    compile_times: Annotated[
        bool, typer.Option("--compile-times", help="Compile each hint alone, and record how long it takes.")
    ] = False,
    nests: Annotated[
        bool, typer.Option("--nests/--innermost", help="Lift the loops around a real loop too, or it alone.")
    ] = True,
    build_dir: BuildDir = None,
    ray_address: RayAddress = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Time every allowed hint against LLVM's own choice. Run it again to resume.

    Given sources, it lifts their loops into kernels, and runs those on made-up data.
    """
    from neurovec.measure import campaign
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang

    if ray_address:
        require("--ray-address", ("ray",))
    clang = find_clang(cc or settings.from_environment().cc, prefer=MEASURING_VERSION)
    scope, done = campaign.scope(clang, max_lanes, polly, compile_times), campaign.finished(output)
    planned = plan_jobs(clang, folder, build_dir, compiler_flags(ctx), march or (), spread, nests=nests)
    if not planned:
        return
    with campaign.crew(clang, jobs, ray_address, say) as crew:
        left = campaign.remaining([job._replace(scope=scope) for job in planned], done, crew.machines)
        if len(left) < len(planned):
            say(f"Resuming: {len(planned) - len(left)} of {len(planned)} are in {output} already.")
        for _ in track(campaign.run(crew, left, output), "Measuring", len(left)):
            pass
    wanted = {job.key for job in planned}
    own = (row for row in campaign.finished(output) if row.setup.machine in crew.machines)
    _summarise([row for row in own if row.job_key in wanted])


def plan_jobs(
    clang: "Clang",
    folder: Path,
    build_dir: Path | None,
    flags: tuple[str, ...],
    march: Sequence[str],
    spread: bool,
    deadline: float = math.inf,
    nests: bool = False,
) -> list["Job"]:
    """For a folder of kernels, or for as many sources as can be lifted by the `deadline`."""
    from neurovec.loop_gen import corpus
    from neurovec.measure import campaign
    from neurovec.toolchain.database import Builds
    from neurovec.train.harvest import Harvest

    if not folder.exists():
        raise NeurovecError(f"{folder}: no such file or folder")
    if not (folder / corpus.MANIFEST).is_file():
        targets = campaign.flag_sets(clang, march, ())
        harvest = Harvest(clang, folder, Builds(build_dir, flags), nests)
        if not harvest.units and not harvest.errors:
            raise NeurovecError(
                f"{folder} holds neither kernels from `neurovec generate` nor C or C++ sources"
            )
        return _lift_project(harvest, targets, spread, deadline)
    try:
        kernels = corpus.load(folder)
    except ValueError as error:
        raise NeurovecError(str(error)) from None
    planned = campaign.plan(clang, kernels, campaign.flag_sets(clang, march, flags), spread)
    return list({job.key: job for job in planned}.values())


def _lift_project(
    harvest: "Harvest", targets: list[tuple[str, ...]], spread: bool, deadline: float
) -> list["Job"]:
    jobs: list[Job] = []
    for done, unit in enumerate(track(harvest.units, "Lifting loops", len(harvest.units)), start=1):
        jobs += harvest.jobs(unit, targets, spread)
        if time.monotonic() > deadline and done < len(harvest.units):
            say(f"note: there was time to lift only {done} of {len(harvest.units)} sources")
            break
    for error in harvest.errors:
        say(str(error))
    for reason, count in harvest.skipped.most_common():
        say(f"skipped {count}: {reason}")
    distinct = {job.key: job for job in reversed(jobs)}
    say(f"Lifted {counted(len(jobs), 'loop')}, which give {counted(len(distinct), 'distinct kernel')}.")
    return list(reversed(distinct.values()))


def _summarise(measurements: list["Measurement"]) -> None:
    timed = [each for each in measurements if each.outcomes]
    setups = dict.fromkeys(each.setup for each in timed)
    has_several_machines = len({setup.machine for setup in setups}) > 1
    for setup in setups:
        where = f" on {setup.cpu} with clang {setup.clang}" * has_several_machines
        own = [each for each in timed if each.setup == setup]
        speedup = geometric_mean(1 / each.time(each.best(), "score") for each in own)
        loops = counted(len(own), "loop")
        print(f"{shlex.join(setup.flags)}{where}: {loops}, best hint {speedup:.3f}x over LLVM")
    for reason, count in Counter(each.skipped for each in measurements if each.skipped).most_common():
        say(f"skipped {count}: {reason}")
    for each in timed:
        if wrong := [
            str(hint) for hint, outcome in each.outcomes.items() if outcome.status == "wrong-output"
        ]:
            say(f"warning: {each.kernel.name} gives another output with {' and '.join(wrong)}")
    if timed:
        error = median(each.control_error for each in timed)
        verdict = (
            ""
            if error <= _TRUSTED_CONTROL_ERROR
            else " That is too noisy to trust: stop other work or lower -j."
        )
        say(f"A/A control: median error {error:.2%}.{verdict}")
