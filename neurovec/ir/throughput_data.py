"""Measured blocks, split for training and testing, and unmeasured ones to pre-train on."""

import itertools
import random
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from neurovec import cache
from neurovec.errors import NeurovecError, shown
from neurovec.ir import blocks, invented_blocks, mca
from neurovec.ir.block_sources import in_program, read_bhive
from neurovec.toolchain.clang import Clang
from neurovec.workers import Track

_FOLDS = 5


class Example(NamedTuple):
    code: bytes
    block: tuple[blocks.Instruction, ...]
    cpu: str
    cycles: float

    @property
    def is_held_out(self) -> bool:
        """By its tokens, so a block that differs only in its registers or its CPU is on the same side."""
        return cache.digest(ascii(self.block).encode())[0] * _FOLDS < 256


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


def unmeasured(programs: Sequence[Path], count: int, avoided: Collection[object], seed: int) -> list[Example]:
    """Distinct blocks, from each program in turn. They have no CPU and no time yet."""
    chance, found = random.Random(seed), dict[object, Example]()
    for codes in itertools.zip_longest(*(in_program(path, chance) for path in programs)):
        for code in filter(None, codes):
            try:
                block = blocks.tokens(code)
            except NeurovecError:
                continue
            if block not in avoided:
                found.setdefault(block, Example(code, block, "", 0))
        if len(found) >= count:
            break
    return list(found.values())[:count]


def invented(real: Sequence[Example], avoided: Collection[object], seed: int) -> list[Example]:
    """A third as many, for the same CPUs. They have no time yet."""
    codes = invented_blocks.invented((each.code for each in real), random.Random(seed))
    made = (Example(code, blocks.tokens(code), x.cpu, 0) for code, x in zip(codes, real[::3], strict=False))
    return [each for each in made if each.block not in avoided]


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
