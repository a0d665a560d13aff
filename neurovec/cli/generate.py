"""`neurovec generate`"""

from pathlib import Path
from typing import Annotated

import typer

from neurovec.cli.common import say, track
from neurovec.errors import NeurovecError, counted


def generate(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder.")] = Path(
        "kernels"
    ),
    count: Annotated[int, typer.Option("-n", "--count", min=1, help="How many kernels.")] = 1000,
    seed: Annotated[int, typer.Option(help="The same seed gives the same kernels.")] = 0,
    family: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only these families.")] = None,
) -> None:
    """Write synthetic C kernels to measure and train on."""
    from neurovec.loop_gen import corpus
    from neurovec.measure import kernel_folder

    try:
        kernels = list(track(corpus.generate(count, seed, family or ()), "Generating", count))
    except ValueError as error:
        raise NeurovecError(str(error)) from None
    total = kernel_folder.save(kernels, output)
    say(f"Wrote {counted(len(kernels), 'kernel')} to {output}, which now has {total}.")
