"""The commands `passes tune` and `passes exhaustive` work on one file."""

import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import BuildDir, Compiler, Jobs, compiler_flags, say, status
from neurovec.errors import NeurovecError, counted, shown
from neurovec.passes.measured import Objective
from neurovec.tables import markdown_table

if TYPE_CHECKING:
    from neurovec.passes.inputs import Source
    from neurovec.passes.shrink import Shrunk

File = Annotated[Path, typer.Argument(metavar="FILE", help="C, C++ or LLVM IR.", readable=False)]
Budget = Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="For each search.")]
KnowledgeFile = Annotated[Path | None, typer.Option(metavar="FILE", help="From `neurovec passes learn`.")]
PolicyDir = Annotated[Path | None, typer.Option(metavar="DIR", help="From `neurovec passes train`.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, metavar="N")]

_INTERRUPTED = 130


def tune(
    ctx: typer.Context,
    file: File,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="OBJECT", help="The default is FILE's name with .o."),
    ] = None,
    budget: Budget = 10,
    objective: Annotated[Objective, typer.Option(help="Of machine code, or of IR.")] = Objective.BYTES,
    plan: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Add the recipe to this plan. The default is neurovec-plan.json."),
    ] = None,
    method: Annotated[
        str,
        typer.Option(metavar="NAME", help="default, guided, genetic, ppo, random-function or random-module."),
    ] = "default",
    prototypes: Annotated[bool, typer.Option(help="Start from the prototypes' sequences.")] = True,
    guided_crossover: Annotated[bool, typer.Option(help="Cross sequences by blocks of like passes.")] = True,
    guided_mutation: Annotated[bool, typer.Option(help="Repair weak blocks.")] = True,
    fp_reorder: Annotated[
        bool | None, typer.Option("--fp-reorder/--no-fp-reorder", help="Allow other rounding than -Oz's.")
    ] = None,
    knowledge: KnowledgeFile = None,
    policy: PolicyDir = None,
    seed: Seed = 0,
    build_dir: BuildDir = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Search for passes that give less code than -Oz. Writes the object, and a plan entry for the wrapper."""
    from functools import partial

    from neurovec.passes import tuning
    from neurovec.passes.genetic import Guidance
    from neurovec.passes.methods import Searcher, method_named
    from neurovec.passes.shrink import Options

    chosen = settings.resolve(settings.Settings(cc=cc, build_dir=build_dir, fp_reorder=fp_reorder), file)
    source, output = _source(file, chosen, compiler_flags(ctx)), output or Path(f"{file.stem}.o")
    plan = plan or chosen.plan or Path("neurovec-plan.json")
    searcher = Searcher.load(knowledge, policy, Guidance(prototypes, guided_crossover, guided_mutation))
    search = partial(method_named(method), searcher)
    options = Options(search, objective, finite(budget), bool(chosen.fp_reorder), seed)
    with status(f"Ordering passes for {file}") as show:
        found, change = tuning.tune(source, options, output, plan, jobs, show)
    _print_result(file, found, objective)
    if change is tuning.PlanChange.ADDED:
        say(
            f"Wrote {output}. For a build at -Oz: NEUROVEC_PLAN={shlex.quote(str(plan.absolute()))}"
            f" NEUROVEC_CC={shlex.quote(source.clang.path)} CC=neurovec-cc CXX=neurovec-c++"
        )
    elif change is tuning.PlanChange.REMOVED:
        say(f"Removed its entry from {plan}, since that no longer gains.")
    raise typer.Exit(_INTERRUPTED if found.was_interrupted else 0)


def exhaustive(
    ctx: typer.Context,
    file: File,
    length: Annotated[int, typer.Option(min=1, max=8, metavar="N", help="Of the sequences.")] = 5,
    objective: Annotated[Objective, typer.Option(help="Of machine code, or of IR.")] = Objective.INSTRUCTIONS,
    build_dir: BuildDir = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Try every short sequence of 13 passes, for the whole module and for each function. Writes nothing."""
    from neurovec.passes.evaluator import Evaluator, Module
    from neurovec.passes.exhaustive import exhaust
    from neurovec.workers import usable_cores

    chosen = settings.resolve(settings.Settings(cc=cc, build_dir=build_dir), file)
    source = _source(file, chosen, compiler_flags(ctx))
    with Evaluator(source.clang, jobs or len(usable_cores())) as evaluator, status("Searching") as show:
        module, reference = Module.with_reference(evaluator, source, objective)
        oz = reference.measured.size
        best = exhaust(
            module, length, lambda at, seen: show(f"length {at} of {length}, {seen} distinct results")
        )
    rows = [(f"`{name}`", optimum.size, " ".join(optimum.passes)) for name, optimum in best.functions.items()]
    rows.append(("Each function its own", sum(optimum.size for optimum in best.functions.values()), ""))
    rows += [("One for the module", best.module.size, " ".join(best.module.passes)), ("-Oz", oz, "")]
    print(markdown_table(["Scope", objective.title(), "A shortest best sequence"], rows))
    say(f"The sequences gave {counted(best.visited, 'distinct module')}.")


def finite(budget: float) -> float:
    if not math.isfinite(budget):
        raise NeurovecError("--budget must be a number of seconds")
    return budget


def _source(file: Path, chosen: settings.Settings, flags: tuple[str, ...]) -> "Source":
    from neurovec.passes.inputs import clang_for_passes, find_source
    from neurovec.toolchain.database import Builds

    builds = Builds(chosen.build_dir, flags)
    source = find_source(clang_for_passes(chosen.cc), file, builds, flags)
    if source.unit.language != "ir" and (origin := builds.of(file.absolute()).origin):
        say(f"note: flags are from {shown(origin)}, less those for debugging, instrumenting and assembling")
    return source


def _print_result(file: Path, found: "Shrunk", objective: Objective) -> None:
    if found.note:
        say(f"note: {found.note}")
    if found.failures:
        say(f"note: LLVM crashed or hung on {counted(found.failures, 'candidate')}")
    if found.recipe is None and not found.candidates:
        print(f"{shown(file)}: the object is that of -Oz", flush=True)
        return
    if found.recipe is None:
        print(f"{shown(file)}: nothing smaller than -Oz's {found.oz_size} {objective} was found", flush=True)
        return
    text = f"{found.size} {objective}, {1 - found.size / found.oz_size:.1%} fewer than -Oz's {found.oz_size}"
    if objective != Objective.BYTES:
        text += f"; {found.object_size.code} bytes against {found.oz_object_size.code}"
    print(f"{shown(file)}: {text}", flush=True)
