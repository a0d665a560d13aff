"""The options that say how hints are chosen, which several commands share."""

from pathlib import Path
from typing import Annotated

import typer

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
