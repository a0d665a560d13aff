"""`neurovec measure`"""

import shlex
from collections import Counter
from pathlib import Path
from statistics import geometric_mean, median
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import BuildDir, Compiler, Jobs, compiler_flags, counted, say, track
from neurovec.errors import NeurovecError

if TYPE_CHECKING:
    from neurovec.measure.kernels import Job
    from neurovec.measure.record import Measurement
    from neurovec.toolchain.clang import Clang

Targets = Annotated[
    list[str] | None,
    typer.Option(metavar="CPU", help="A target: native, none, x86-64-v3, ... May be repeated."),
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
    build_dir: BuildDir = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Time every allowed hint against LLVM's own choice. Run it again to resume.

    Given sources, it lifts their loops into kernels, and runs those on made-up data.
    """
    from neurovec.loop_gen import corpus
    from neurovec.measure import campaign, store
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang

    if not folder.exists():
        raise NeurovecError(f"{folder}: no such file or folder")
    clang = find_clang(cc or settings.from_environment().cc, prefer=MEASURING_VERSION)
    scope = campaign.scope(clang, max_lanes, polly, compile_times)
    if (folder / corpus.MANIFEST).is_file():
        try:
            kernels = corpus.load(folder)
        except ValueError as error:
            raise NeurovecError(str(error)) from None
        planned = campaign.plan(
            clang, kernels, campaign.flag_sets(clang, march or (), compiler_flags(ctx)), spread
        )
    else:
        planned = lift_project(
            clang, folder, build_dir, compiler_flags(ctx), campaign.flag_sets(clang, march or (), ()), spread
        )
    left = [job._replace(scope=scope) for job in campaign.remaining(planned, output)]
    if len(left) < len(planned):
        say(f"Resuming: {len(planned) - len(left)} of {len(planned)} are in {output} already.")
    for _ in track(campaign.run(clang, left, output, jobs), "Measuring", len(left)):
        pass
    wanted = {job.key for job in planned}
    _summarise([each for each in store.load(output) if each.key in wanted] if planned else [])


def lift_project(
    clang: "Clang",
    folder: Path,
    build_dir: Path | None,
    flags: tuple[str, ...],
    targets: list[tuple[str, ...]],
    spread: bool,
) -> list["Job"]:
    from neurovec.toolchain.database import Builds
    from neurovec.train.harvest import Harvest

    harvest = Harvest(clang, folder, Builds(build_dir, flags))
    if not harvest.units and not harvest.errors:
        raise NeurovecError(f"{folder} holds neither kernels from `neurovec generate` nor C or C++ sources")
    units = track(harvest.units, "Lifting loops", len(harvest.units))
    jobs = [job for unit in units for job in harvest.jobs(unit, targets, spread)]
    for error in harvest.errors:
        say(str(error))
    for reason, count in harvest.skipped.most_common():
        say(f"skipped {count}: {reason}")
    distinct = {job.key: job for job in reversed(jobs)}
    say(f"Lifted {counted(len(jobs), 'loop')}, which give {counted(len(distinct), 'distinct kernel')}.")
    return list(reversed(distinct.values()))


def _summarise(measurements: list["Measurement"]) -> None:
    timed = [each for each in measurements if each.outcomes]
    for setup in dict.fromkeys(each.setup for each in timed):
        own = [each for each in timed if each.setup == setup]
        speedup = geometric_mean(1 / each.time(each.best(), "score") for each in own)
        print(f"{shlex.join(setup.flags)}: {counted(len(own), 'loop')}, best hint {speedup:.3f}x over LLVM")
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
