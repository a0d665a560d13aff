"""The options that say how hints are chosen, which several commands share."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import track
from neurovec.errors import NeurovecError

if TYPE_CHECKING:
    from neurovec.annotate.run import Options

FpReorder = Annotated[
    bool | None,
    typer.Option("--fp-reorder/--no-fp-reorder", help="Allow hints that change floating-point rounding."),
]
ModelDir = Annotated[Path | None, typer.Option(metavar="DIR", help="A model from `neurovec train`.")]
Measure = Annotated[
    bool,
    typer.Option(
        "--measure",
        help="Time hints on this CPU instead of predicting. It runs pieces of your code, on made-up data.",
    ),
]
PlanFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Use the hints from `neurovec tune`.")]
Profile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="From -fprofile-instr-generate: skip cold loops, and use trip counts."),
]
AnyCpu = Annotated[
    bool | None,
    typer.Option("--any-cpu/--this-cpu", help="Choose for all CPUs that the model knows, not this one."),
]


@contextlib.contextmanager
def annotation_options(
    given: settings.Settings,
    paths: Sequence[Path],
    flags: Sequence[str],
    measure: bool,
    profile: Path | None,
    jobs: int | None,
) -> Iterator["Options"]:
    from neurovec.annotate.run import Options
    from neurovec.choose.choosers import ModelChooser, chooser_for, load_model
    from neurovec.cpu import cpu_family, cpu_name
    from neurovec.embeddings.description import ANY_CPU
    from neurovec.toolchain.clang import find_clang
    from neurovec.toolchain.database import Builds
    from neurovec.toolchain.profile import prepared
    from neurovec.workers import usable_cores

    asked = {"--hint": given.hint is not None, "--plan": given.plan, "--model": given.model}
    asked |= {} if given.model else {"--measure": measure}
    if len(named := [name for name, value in asked.items() if value]) > 1:
        raise NeurovecError(f"each says who chooses the hints, so give only one of {' and '.join(named)}")
    chosen = settings.resolve(given, *paths)
    clang, cpu = find_clang(chosen.cc), ANY_CPU if chosen.any_cpu else cpu_family(cpu_name())
    if measure:
        from neurovec.choose.measured import MeasuringChooser

        cores = min(len(usable_cores()), jobs + 1) if jobs else len(usable_cores())
        measuring = MeasuringChooser(ModelChooser(load_model(chosen.model), cpu), clang, cores, track)
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        yield Options(
            chooser=measuring if measure else chooser_for(chosen, cpu),
            clang=clang,
            builds=Builds(chosen.build_dir, flags),
            fp_reorder=bool(chosen.fp_reorder),
            excludes=chosen.excludes,
            jobs=jobs or len(usable_cores()),
            profile=profile and prepared(clang, profile, Path(scratch)),
        )
