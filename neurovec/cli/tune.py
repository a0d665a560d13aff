"""`neurovec tune`"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.choosing import FpReorder, ModelDir
from neurovec.cli.common import Compiler, Exclude, Jobs, say, track
from neurovec.errors import counted

if TYPE_CHECKING:
    from neurovec.tune.run import Result


def tune(
    build: Annotated[str, typer.Option(metavar="CMD", help="Builds the program with $CC and $CXX.")],
    run: Annotated[str, typer.Option(metavar="CMD", help="Runs a typical workload, of about a second.")],
    budget: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="For everything, builds too.")
    ] = 300,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The plan.")] = Path(
        "neurovec-plan.json"
    ),
    check: Annotated[
        str | None,
        typer.Option(
            metavar="CMD",
            help="Judges each run, in place of comparing outputs. Its output is in the file $NEUROVEC_OUTPUT,"
            " and the baseline's in $NEUROVEC_EXPECTED.",
        ),
    ] = None,
    clean: Annotated[
        str | None, typer.Option(metavar="CMD", help="For a build whose objects lie outside this folder.")
    ] = None,
    time_pattern: Annotated[
        str | None,
        typer.Option(metavar="REGEX", help="Use the time that the program prints: the pattern's one group."),
    ] = None,
    fp_reorder: FpReorder = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="With --fp-reorder: how far printed reals may move. The default is 1e-4."
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(min=0.1, metavar="SECONDS", help="For one command. The default is the budget."),
    ] = None,
    sampling: Annotated[
        bool, typer.Option(help="Time many loops in one run, by interrupting it with a signal.")
    ] = True,
    model: ModelDir = None,
    exclude: Exclude = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Search for the rewrites, hints and uses of Polly that speed up a whole program on its own workload.

    The sources are never edited. Run it again to go on after an interruption.
    """
    from neurovec.tune import run as tuning
    from neurovec.tune.options import Options
    from neurovec.workers import usable_cores

    given = settings.Settings(cc, None, model, None, fp_reorder, ((Path.cwd(), tuple(exclude or ())),))
    options = Options(
        build=build,
        run=run,
        clean=clean,
        check=check,
        time_pattern=time_pattern,
        tolerance=tolerance,
        budget=budget,
        timeout=timeout or budget,
        sampling=sampling,
        output=output,
        settings=settings.resolve(given, Path.cwd()),
        jobs=jobs or len(usable_cores()),
        track=track,
        say=say,
    )
    _print_result(tuning.tune(options), output, options.clang.path)


def _print_result(result: "Result", output: Path, clang: str) -> None:
    plan = result.plan
    for line in result.lines:
        print(line)
    figure = ""
    if result.speedup and result.interval:
        figure = f"{result.speedup:.3f}x (95%: {result.interval[0]:.3f} to {result.interval[1]:.3f})"
    is_confirmed = bool(plan.about.get("speedup"))
    if is_confirmed:
        print(f"The program is faster by {figure}, against plain clang.", flush=True)
    elif result.untried and not result.tried and not figure:
        print("The budget ran out before any choice was timed.", flush=True)
    else:
        print(f"No gain found{f': the best choices gave {figure}' * bool(figure)}.", flush=True)
    if plan.paths and result.is_saved:
        if not is_confirmed:
            say("The plan keeps the wrapper's defaults, unconfirmed.")
        variables = [
            f"NEUROVEC_PLAN={shlex.quote(str(output.absolute()))}",
            f"NEUROVEC_CC={shlex.quote(clang)}",
        ]
        variables += ["NEUROVEC_FP_REORDER=1"] * any(entry.reorders for entry in plan.loops)
        say(f"Build with: {' '.join(variables)} make CC=neurovec-cc CXX=neurovec-c++")
    for note in result.notes:
        say(note)
    if result.untried:
        say(f"The budget left {counted(result.untried, 'choice')} untried; run it again to go on.")
