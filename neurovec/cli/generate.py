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
    nests: Annotated[
        bool, typer.Option("--nests", help="Write loop nests, in a folder for each family.")
    ] = False,
) -> None:
    """Write synthetic C kernels to measure and train on."""
    if nests:
        _generate_nests(output, count, seed, family or [])
        return
    from neurovec.loop_gen import corpus
    from neurovec.measure import kernel_folder

    try:
        kernels = list(track(corpus.generate(count, seed, family or ()), "Generating", count))
    except ValueError as error:
        raise NeurovecError(str(error)) from None
    total = kernel_folder.save(kernels, output)
    say(f"Wrote {counted(len(kernels), 'kernel')} to {output}, which now has {total}.")


def _generate_nests(output: Path, count: int, seed: int, families: list[str]) -> None:
    from neurovec.loop_gen.nests import generate_nests

    try:
        nests = list(track(generate_nests(count, seed, families), "Generating", count))
    except ValueError as error:
        raise NeurovecError(str(error)) from None
    for nest in nests:
        (output / nest.family).mkdir(parents=True, exist_ok=True)
        (output / nest.family / f"{nest.name}{nest.suffix}").write_text(nest.source)
    say(f"Wrote {counted(len(nests), 'nest')} to {output}.")
