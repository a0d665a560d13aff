"""`neurovec measure`"""

import shlex
from collections import Counter
from pathlib import Path
from statistics import geometric_mean, median
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import BuildDir, Compiler, Jobs, compiler_flags, progress, say, track
from neurovec.cli.extras import require
from neurovec.errors import NeurovecError, counted
from neurovec.train.reporter import Reporter

if TYPE_CHECKING:
    from neurovec.measure.record import Measurement

Targets = Annotated[
    list[str] | None,
    typer.Option(metavar="CPU", help="A target: native, none, x86-64-v3, ... May be repeated."),
]
RayAddress = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Work on this Ray cluster, not on this machine alone.")
]
REPORTER = Reporter(say, lambda text: print(text, flush=True), track, progress)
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
    rewrites: Annotated[
        bool, typer.Option("--rewrites", help="Time the rewrites of each nest's own text, and no hints.")
    ] = False,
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
    from neurovec.train import dataset

    if rewrites and (ray_address or polly or compile_times or max_lanes):
        raise NeurovecError("--rewrites takes no --ray-address, --polly, --compile-times or --max-lanes")
    if ray_address:
        require("--ray-address", ("ray",))
    clang = find_clang(cc or settings.from_environment().cc, prefer=MEASURING_VERSION)
    scope = campaign.scope(clang, max_lanes, polly, compile_times)
    sources = dataset.Sources(folder, build_dir, compiler_flags(ctx), march or (), spread, nests)
    if rewrites:
        dataset.measure_rewrites(clang, sources, output, jobs, REPORTER)
    else:
        _summarise(dataset.measure(clang, sources, scope, output, jobs, ray_address, REPORTER))


def _summarise(measurements: list["Measurement"]) -> None:
    timed = [row for row in measurements if row.outcomes]
    setups = dict.fromkeys(row.setup for row in timed)
    has_several_machines = len({setup.machine for setup in setups}) > 1
    for setup in setups:
        where = f" on {setup.cpu} with clang {setup.clang}" * has_several_machines
        own = [row for row in timed if row.setup == setup]
        speedup = geometric_mean(1 / row.time(row.best(), "score") for row in own)
        loops = counted(len(own), "loop")
        print(f"{shlex.join(setup.flags)}{where}: {loops}, best hint {speedup:.3f}x over LLVM")
    for reason, count in Counter(row.skipped for row in measurements if row.skipped).most_common():
        say(f"skipped {count}: {reason}")
    for row in timed:
        if wrong := [
            str(schedule) for schedule, outcome in row.outcomes.items() if outcome.status == "wrong-output"
        ]:
            say(f"warning: {row.kernel.name} gives another output with {' and '.join(wrong)}")
    if timed:
        error = median(row.control_error for row in timed)
        advice = (
            ""
            if error <= _TRUSTED_CONTROL_ERROR
            else " That is too noisy to trust: stop other work or lower -j."
        )
        say(f"A/A control: median error {error:.2%}.{advice}")
