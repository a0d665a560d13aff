"""Measured blocks, split for training and testing, and unmeasured ones to pre-train on."""

import contextlib
import itertools
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from neurovec import cache
from neurovec.errors import NeurovecError, shown
from neurovec.ir import blocks, invented_blocks, mca
from neurovec.ir.block_sources import in_program, read_bhive
from neurovec.toolchain.clang import Clang
from neurovec.workers import Track

_FOLDS = 5
_LONG, _MEASURED_FOR_ONE_REHEARSED = 24, 16


class Example(NamedTuple):
    code: bytes
    block: tuple[blocks.Instruction, ...]
    cpu: str
    cycles: float

    @property
    def is_held_out(self) -> bool:
        """By all that a model sees of the code, which isn't its registers or the order of its operands."""
        return cache.digest(ascii(list(map(sorted, self.block))).encode())[0] * _FOLDS < 256


def measured(names: Sequence[str], say: Callable[[str], None]) -> list[Example]:
    """Each is `CPU=FILE`, or a file that is named after its CPU."""
    examples = []
    for name in names:
        cpu, _, file = (
            name.partition("=") if "=" in name and not Path(name).exists() else (Path(name).stem, "", name)
        )
        rows, skipped = read_bhive(Path(file), cpu.lower())
        if skipped:
            say(f"note: {skipped} rows of {shown(Path(file))} hold no basic block, and are left out")
        examples += [Example(row.code, blocks.tokens(row.code), row.cpu, row.cycles) for row in rows]
    return examples


def unmeasured(programs: Sequence[Path], count: int, seed: int) -> list[Example]:
    """Distinct blocks, from each program in turn. They have no CPU and no time yet."""
    chance, found = random.Random(seed), dict[object, Example]()
    for codes in itertools.zip_longest(*(in_program(path, chance) for path in programs)):
        for code in filter(None, codes):
            with contextlib.suppress(NeurovecError):
                parts = (Example(each, blocks.tokens(each), "", 0) for each in blocks.in_parts(code))
                found |= {each.block: each for each in parts if not each.is_held_out}
        if len(found) >= count:
            break
    return list(found.values())[:count]


def invented(real: Sequence[Example], seed: int) -> list[Example]:
    """A third as many, for the same CPUs. They have no time yet."""
    codes = invented_blocks.invented((each.code for each in real), random.Random(seed))
    made = (Example(code, blocks.tokens(code), x.cpu, 0) for code, x in zip(codes, real[::3], strict=False))
    return [each for each in made if not each.is_held_out]


class Lessons(NamedTuple):
    unmeasured: list[Example]
    """Less what llvm-mca refuses, so that the model doesn't seem to know those instructions."""
    labelled: list[Example]
    rehearsed: list[Example]
    """Long and invented ones, to go with the measurements. Those have few, and the model would forget."""


def lessons(
    clang: Clang, training: Sequence[Example], others: Sequence[Example], seed: int, track: Track
) -> Lessons:
    """What llvm-mca has to teach."""
    compiled, chance = [*others, *training], random.Random(seed)
    asked = compiled + invented(compiled, seed)
    timed = [x._replace(cycles=time or 0) for x, time in zip(asked, by_mca(clang, asked, track), strict=True)]
    known = {each.cpu for each in timed if each.cycles}
    rare = [x for x in timed[: len(others)] if len(x.block) > _LONG], timed[len(compiled) :]
    count = len(training) // _MEASURED_FOR_ONE_REHEARSED
    return Lessons(
        [each for each in timed[: len(others)] if each.cycles or each.cpu not in known],
        [each for each in timed if each.cycles],
        [x for kind in rare for x in chance.sample(kind, min(count, len(kind))) if x.cycles],
    )


def by_mca(clang: Clang, examples: Sequence[Example], track: Track) -> list[float | None]:
    """For each example's CPU. It is cached."""
    chunks: list[list[int]] = []
    for cpu in sorted({each.cpu for each in examples}):
        own = [at for at, each in enumerate(examples) if each.cpu == cpu] if mca.knows(clang, cpu) else []
        chunks += [own[start : start + mca.CHUNK] for start in range(0, len(own), mca.CHUNK)]
    found: dict[int, float | None] = {}
    for chunk in track(chunks, "Asking llvm-mca", len(chunks)):
        cpu, codes = examples[chunk[0]].cpu, [examples[at].code for at in chunk]
        if (cycles := cache.load(key := cache.key("llvm-mca", clang.version, cpu, codes))) is None:
            cache.save(key, cycles := mca.estimate(clang, cpu, codes))
        found |= zip(chunk, cycles, strict=True)
    return [found.get(at) for at in range(len(examples))]
