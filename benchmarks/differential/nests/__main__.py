"""Compare rewritten and plain builds of random loops. It exits with 1 if any differs or fails to build."""

import itertools
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.differential.nests import families
from benchmarks.differential.nests.comparison import (
    EMULATED,
    TARGETS,
    Batch,
    Compared,
    Comparison,
    GuardPart,
    Language,
    Setup,
    build_driver,
)
from benchmarks.differential.tally import State
from neurovec.cli.common import say
from neurovec.tables import markdown_table

_COMPILERS = ["clang-14", "clang-19", "clang-22"]
_UNTIL = "Go on, in place of --batches, until so many distinct nests have taken their fast path."
_WRAPPER = (
    "Build one batch in so many with neurovec-cc and its cost rule; 0 is none. The rest get random schedules."
)
_NESTS, _KERNELS, _NESTS_EVERY = 60, 400, 7
_SIZE = f"In each batch. By default {_KERNELS} everyday loops, or {_NESTS} for nests and for neurovec-cc."
_FAMILY = f"Among {', '.join(families.NAMES)}. Beside others, `nests` has one batch in {_NESTS_EVERY}."
_FULL = "The one that has libc++ and libomp. Only its batches use them, unless openmp is the one family."
_TARGET = f"Among {', '.join(TARGETS)}; or {EMULATED} alone, which runs under qemu-aarch64."
_KNOCK_OUT = "Take this part out of every guard. Then faults are to be expected."


def main(
    seed: Annotated[int, typer.Option(help="Of the first batch. Each of the others has the next.")] = 0,
    count: Annotated[int, typer.Option("--batches", min=0)] = 12,
    until: Annotated[int | None, typer.Option(min=1, help=_UNTIL)] = None,
    size: Annotated[int | None, typer.Option("--nests", min=1, max=999, help=_SIZE)] = None,
    family: Annotated[list[str], typer.Option(help=_FAMILY)] = families.NAMES,
    language: Annotated[Language | None, typer.Option(help="By default each batch draws one.")] = None,
    cc: Annotated[list[str], typer.Option(metavar="CLANG")] = _COMPILERS,
    full_cc: Annotated[str, typer.Option(metavar="CLANG", help=_FULL)] = "clang-19",
    target: Annotated[list[str], typer.Option(help=_TARGET)] = list(TARGETS),  # noqa: B006
    flag: Annotated[list[str] | None, typer.Option(help="A further flag for both builds.")] = None,
    wrapper_every: Annotated[int, typer.Option(min=0, help=_WRAPPER)] = 29,
    knock_out: Annotated[GuardPart | None, typer.Option(help=_KNOCK_OUT)] = None,
    keep: Annotated[Path, typer.Option(help="For each batch with a fault.")] = Path("differential-faults"),
    state_file: Annotated[Path | None, typer.Option("--state", help="To stop and go on later.")] = None,
) -> None:
    is_emulated = target == [EMULATED]
    unknown = [] if is_emulated else sorted(set(target) - TARGETS.keys())
    unknown += sorted(set(family) - set(families.NAMES))
    wrapper_every *= not is_emulated  # The wrapper's output is marked in x86's assembly.
    if (
        missing := [name for name in (*cc, *["qemu-aarch64"] * is_emulated) if not shutil.which(name)]
        + unknown
    ):
        raise SystemExit(f"not found: {', '.join(missing)}")
    settings: dict[str, object] = {
        "cc": cc,
        "targets": target,
        "flags": flag,
        "nests": size,
        "wrapper": wrapper_every,
    }
    settings |= {"families": family, "language": language and language.value, "full cc": full_cc}
    state = State(state_file, settings | {"knocked out": knock_out and knock_out.value}, Batch)
    batches, builds = state.tallies, list(itertools.product(target, cc))
    finished = {batch.seed for batch in batches}
    with tempfile.TemporaryDirectory(prefix="neurovec-") as shared:
        setup = Setup(Path(shared, "driver"), flag or (), knock_out, language, full_cc)
        build_driver(cc[0], setup.driver, is_emulated)
        for number in itertools.count(seed) if until else range(seed, seed + count):
            # Three batches that count nothing mean a broken set-up, in which the goal never comes.
            if until and (_distinct(batches) >= until or (batches[2:] and not _distinct(batches[-3:]))):
                break
            if number not in finished:
                is_wrapped = bool(wrapper_every) and not knock_out and (number + 1) % wrapper_every == 0
                own_target, compiler = builds[number % len(builds)]
                own = _families(family, number)
                own_size = size or (_NESTS if own == [families.NESTS] or is_wrapped else _KERNELS)
                batch = Batch(number, compiler, own_target, is_wrapped, own_size, own)
                state.add(_filled(batch, setup, keep))
                faults = sum(len(batch.faults) for batch in batches)
                say(f"batch {number}: {_distinct(batches)} rewritten nests so far, {faults} faults")
    print(_report(batches))
    raise typer.Exit(any(batch.faults for batch in batches) or _distinct(batches) < (until or 0))


def _families(chosen: Sequence[str], number: int) -> list[str]:
    everyday = [name for name in families.NAMES if name in chosen and name != families.NESTS]
    is_its_turn = families.NESTS in chosen and (number + 1) % _NESTS_EVERY == 0
    return everyday if everyday and not is_its_turn else [families.NESTS]


def _filled(batch: Batch, setup: Setup, keep: Path) -> Batch:
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        Comparison(batch, Path(scratch), setup).run()
        if batch.faults:
            shutil.copytree(scratch, kept := keep / f"nests-{batch.seed}", dirs_exist_ok=True)
            shutil.copy(setup.driver, kept)
            say("\n  ".join([f"{kept}, by {batch.compiler} for {batch.target}:", *batch.faults]))
    return batch


def _distinct(batches: Sequence[Batch]) -> int:
    return len({nest.identity for batch in batches for nest in batch.compared})


def _by_language(title: str, batches: Sequence[Batch], names: Callable[[Compared], Iterable[str]]) -> str:
    """The distinct cases that took their fast path, under each of their names."""
    cases = {
        (x, nest.identity, batch.is_cxx) for batch in batches for nest in batch.compared for x in names(nest)
    }
    total, in_cxx = (
        Counter(name for name, _, _ in cases),
        Counter(name for name, _, is_cxx in cases if is_cxx),
    )
    rows = [
        [name, str(total[name]), str(in_cxx[name])] for name in sorted(total, key=lambda x: (-total[x], x))
    ]
    return markdown_table([title, "Cases", "In C++"], rows)


def _report(batches: Sequence[Batch]) -> str:
    def row(name: str, own: Sequence[Batch]) -> list[str]:
        nests = [nest for batch in own for nest in batch.compared]
        counts = [sum(x.generated for x in own), sum(x.rewritten for x in own), _distinct(own)]
        counts += [
            sum(x.calls for x in nests),
            sum(x.fast_calls for x in nests),
            sum(x.declined_calls for x in nests),
        ]
        return [name, *map(str, counts), str(sum(len(batch.faults) for batch in own))]

    groups = {
        name: [x for x in batches if x.compiler == name] for name in sorted({x.compiler for x in batches})
    }
    groups |= {name: [x for x in batches if x.target == name] for name in (*TARGETS, EMULATED)}
    groups |= {"C": [x for x in batches if not x.is_cxx], "C++": [x for x in batches if x.is_cxx]}
    groups |= {"Through neurovec-cc": [x for x in batches if x.is_through_wrapper], "All": list(batches)}
    refusals = sum((Counter(batch.refusals) for batch in batches), Counter[str]())
    seconds = sum(batch.cpu_seconds for batch in batches)
    header = [
        "Built",
        "Generated",
        "Rewritten",
        "Took the fast path",
        "Calls",
        "Fast calls",
        "Declined by the guard",
        "Faults",
    ]
    return "\n\n".join(
        [
            markdown_table(["Refusal", "Nests"], [[x, str(n)] for x, n in refusals.most_common()]),
            _by_language("Family", batches, lambda nest: [nest.family]),
            _by_language("Transform", batches, lambda nest: re.findall(r"(\w+)\(", nest.schedule)),
            f"CPU time: {seconds:.0f} s, or {seconds / max(1, _distinct(batches)):.3f} s for each case.",
            markdown_table(header, [row(name, own) for name, own in groups.items() if own]),
        ]
    )


if __name__ == "__main__":
    typer.run(main)
