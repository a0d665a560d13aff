"""The commands `passes learn`, `passes train` and `passes evaluate` work on many files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import BuildDir, Compiler, Jobs, compiler_flags, progress, say, track
from neurovec.cli.extras import require
from neurovec.cli.measure import RayAddress
from neurovec.cli.passes import Budget, KnowledgeFile, PolicyDir, Seed, finite
from neurovec.errors import NeurovecError, counted
from neurovec.passes.measured import Objective

if TYPE_CHECKING:
    from neurovec.passes.corpus import Sample, WorkerPool

_CORPUS_HELP = "C, C++ or LLVM IR, and folders of them."
Corpus = Annotated[list[Path], typer.Argument(metavar="PATH...", help=_CORPUS_HELP, readable=False)]


def learn(
    ctx: typer.Context,
    paths: Corpus,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE")] = Path("knowledge.json"),
    prototypes: Annotated[int, typer.Option(min=1, metavar="N", help="Kinds of program.")] = 12,
    pairs: Annotated[int, typer.Option(min=0, metavar="N", help="Of passes, tried on each program.")] = 20,
    candidates: Annotated[int, typer.Option(min=1, metavar="N", help="For each prototype's sequence.")] = 100,
    seed: Seed = 0,
    build_dir: BuildDir = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Build a knowledge base for the guided search. Needs the [train] extra. Run it again to resume."""
    require("learning", ("sklearn",))
    from neurovec.files import require_writable_folder
    from neurovec.passes import learn as learning
    from neurovec.passes.knowledge import Knowledge

    if output.exists():
        Knowledge.load(output)  # Anything else there isn't ours to replace.
    else:
        require_writable_folder(output)
    corpus, workers = _corpus(ctx, paths, build_dir, cc, jobs)
    knowledge = learning.learn(corpus, workers, learning.Settings(prototypes, pairs, candidates, seed))
    knowledge.save(output)
    found = (
        counted(len(knowledge.centres), "prototype"),
        counted(len(set(knowledge.groups.values())), "pass group"),
        counted(sum(map(len, knowledge.synergy.values())), "synergistic pair"),
    )
    say(f"Wrote {output}: {', '.join(found)}, from {counted(knowledge.about['programs'], 'program')}.")


def train(
    ctx: typer.Context,
    paths: Corpus,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR")] = Path("policy"),
    episodes: Annotated[int, typer.Option(min=1, metavar="N", help="Of 45 passes each.")] = 6000,
    seed: Seed = 0,
    ray_address: RayAddress = None,
    build_dir: BuildDir = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Train the per-function policy with PPO. Needs the [train] extra. Run it again to resume."""
    require("training", ("torch", "ray"))
    from neurovec.agents.ray_session import ray_session
    from neurovec.passes.policy import load_policy

    if (output / "card.json").exists():
        load_policy(output)  # A model for loops has files of the same names.
    corpus, workers = _corpus(ctx, paths, build_dir, cc, jobs)
    output.mkdir(parents=True, exist_ok=True)
    with ray_session(ray_address, workers.jobs):
        from neurovec.passes import training

        iterations = -(-episodes // training.EPISODES_PER_ITERATION)
        with progress("Iterations of PPO", iterations) as advance:
            policy = training.train(
                workers.clang, [sample.ir for sample in corpus], iterations, seed, output, advance
            )
    last = policy.about["mean_return"].split()[-1]
    say(f"Wrote {output}. Its last episodes removed {last} times what -Oz's function passes remove.")


def evaluate(
    ctx: typer.Context,
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH]...", help=_CORPUS_HELP)] = None,
    results: Annotated[
        Path,
        typer.Option(metavar="FILE", help="Each search is added here. With no PATH, it is only summed up."),
    ] = Path("pass-results.jsonl"),
    budget: Budget = 10,
    method: Annotated[list[str] | None, typer.Option(metavar="NAME", help="The default is all nine.")] = None,
    objective: Annotated[list[Objective] | None, typer.Option(help="The default is both.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Take so many files, at random.")
    ] = None,
    chart: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Plot convergence. Needs the [train] extra.")
    ] = None,
    knowledge: KnowledgeFile = None,
    policy: PolicyDir = None,
    build_dir: BuildDir = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Compare the methods at equal CPU time, on files that they didn't learn from. Run it again to resume."""
    from neurovec.passes import evaluate as evaluating
    from neurovec.passes.methods import METHODS, Searcher, method_named

    if chart:
        require("--chart", ("matplotlib",))
        if chart.suffix not in (".png", ".svg", ".pdf"):
            raise NeurovecError(f"--chart {chart}: its name must end in .png, .svg or .pdf")
    methods = list({name: method_named(name) for name in method or METHODS})
    objectives = list(dict.fromkeys(objective or Objective))
    if paths:
        if results.suffix == ".xz":
            raise NeurovecError(f"--results {results}: a compressed file can be read, but not added to")
        searcher = Searcher.load(knowledge, policy)
        corpus, workers = _corpus(ctx, paths, build_dir, cc, jobs)
        units = evaluating.shuffled(corpus)[:limit]
        rows = evaluating.run(units, methods, objectives, finite(budget), searcher, workers, results)
    else:
        rows = [
            row for row in evaluating.load_results(results) if row.method in methods and row.budget == budget
        ]
    tables = {goal: groups for goal in objectives if (groups := evaluating.by_method(rows, goal))}
    if not tables:
        raise NeurovecError(f"{results} has no finished search of {budget:g} s on a file with code")
    print("\n\n".join(evaluating.markdown(goal, groups) for goal, groups in tables.items()))
    if chart:
        evaluating.draw_convergence(tables, chart)


def _corpus(
    ctx: typer.Context, paths: list[Path], build_dir: Path | None, cc: str | None, jobs: int | None
) -> tuple[list["Sample"], "WorkerPool"]:
    from neurovec.passes.corpus import WorkerPool, load_corpus
    from neurovec.passes.inputs import clang_for_passes
    from neurovec.toolchain.database import Builds
    from neurovec.workers import usable_cores

    chosen = settings.resolve(settings.Settings(cc=cc, build_dir=build_dir), *paths)
    flags = compiler_flags(ctx)
    workers = WorkerPool(clang_for_passes(chosen.cc), jobs or len(usable_cores()), track)
    return load_corpus(paths, Builds(chosen.build_dir, flags), flags, workers, say), workers
