"""`neurovec tune`"""

import math
import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.choosing import FpReorder, ModelDir
from neurovec.cli.common import Compiler, Exclude, Jobs, counted, say, track
from neurovec.errors import NeurovecError

if TYPE_CHECKING:
    from neurovec.tune.run import Outcome

_REORDERING_TOLERANCE = 1e-4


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
    """Search for the hints, and the functions for Polly, that speed up a whole program on its own workload.

    The sources are never edited. Run it again to go on after an interruption.
    """
    from neurovec.cpu import cpu_family, cpu_name
    from neurovec.files import require_writable_folder
    from neurovec.pipeline.choosers import ModelChooser, load_model
    from neurovec.plan import Plan, save_tuned
    from neurovec.toolchain.clang import find_clang
    from neurovec.toolchain.polly import has_polly
    from neurovec.tune import run as tuning
    from neurovec.tune.spots import Scout
    from neurovec.tune.workload import Workload
    from neurovec.workers import usable_cores

    given = settings.Settings(cc, None, model, None, fp_reorder, ((Path.cwd(), tuple(exclude or ())),))
    chosen = settings.resolve(given, Path.cwd())
    if tolerance is not None and not chosen.fp_reorder:
        raise NeurovecError("--tolerance is for --fp-reorder; without it, outputs must be the same")
    if not all(map(math.isfinite, (budget, timeout or 0, tolerance or 0))):
        raise NeurovecError("--budget, --timeout and --tolerance must be numbers")
    if tolerance is None:
        tolerance = _REORDERING_TOLERANCE if chosen.fp_reorder else 0
    if output.exists():
        Plan.load(output)  # Anything but a plan there isn't ours to replace.
    require_writable_folder(output)
    workload, clang = Workload(run, check, tolerance, _pattern(time_pattern)), find_clang(chosen.cc)
    clang.tool("llvm-profdata")
    if not (with_polly := has_polly(clang)):
        say(f"note: {clang.path} has no Polly, so only hints are tried")
    chooser, count = (
        ModelChooser(load_model(chosen.model), cpu_family(cpu_name())),
        jobs or len(usable_cores()),
    )
    scout = Scout(clang, chooser, bool(chosen.fp_reorder), with_polly, chosen.excludes, count, track, say)

    def keep(plan: Plan) -> None:
        if plan.paths and save_tuned(plan, output):
            say(f"Interrupted. {output} has the best choices so far, unconfirmed.")
        say("Run the same command to go on.")

    outcome = tuning.tune(
        tuning.Options(build, workload, scout, budget, timeout or budget, clean, sampling), keep
    )
    if not save_tuned(outcome.plan, output):
        say(f"note: the earlier plan in {output} is left as it is")
    _print_outcome(outcome, output, clang.path)


def _pattern(text: str | None) -> re.Pattern[bytes] | None:
    try:
        pattern = re.compile(os.fsencode(text), re.MULTILINE) if text is not None else None
    except re.error as error:
        raise NeurovecError(f"--time-pattern is no regular expression: {error}") from None
    if pattern and pattern.groups != 1:
        raise NeurovecError("--time-pattern needs one group around the number, as in 'took ([0-9.]+) s'")
    return pattern


def _print_outcome(outcome: "Outcome", output: Path, clang: str) -> None:
    from neurovec.plan import Entry

    plan = outcome.plan
    entries: list[Entry] = [*plan.loops, *plan.polly]
    for entry in entries:
        print(f"{entry} ({entry.speedup:.2f}x)")
    figure = ""
    if outcome.speedup and outcome.interval:
        figure = f"{outcome.speedup:.3f}x (95%: {outcome.interval[0]:.3f} to {outcome.interval[1]:.3f})"
    if entries:
        print(f"The program is faster by {figure}.", flush=True)
        variables = [
            f"NEUROVEC_PLAN={shlex.quote(str(output.absolute()))}",
            f"NEUROVEC_CC={shlex.quote(clang)}",
        ]
        variables += ["NEUROVEC_FP_REORDER=1"] * any(each.reorders for each in plan.loops)
        say(f"Build with: {' '.join(variables)} make CC=neurovec-cc CXX=neurovec-c++")
    elif outcome.untried and not outcome.tried:
        print("The budget ran out before any choice was timed.", flush=True)
    else:
        print(f"No gain found{f': the best choices gave {figure}' * bool(figure)}.", flush=True)
    if outcome.untried:
        say(f"The budget left {counted(outcome.untried, 'choice')} untried; run it again to go on.")
