"""Gather the throughput model's data: measured blocks, and unmeasured ones to pre-train on."""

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
_LONG, _MEASURED_FOR_ONE_REPLAYED = 24, 16


class Example(NamedTuple):
    code: bytes
    block: tuple[blocks.Instruction, ...]
    cpu: str
    cycles: float

    @property
    def is_held_out(self) -> bool:
        """Split by a hash of the tokens, so that other registers or operand orders stay on the same side."""
        return cache.digest(ascii(list(map(sorted, self.block))).encode())[0] * _FOLDS < 256


def measured(names: Sequence[str], say: Callable[[str], None]) -> list[Example]:
    """Read BHive files. Each name is `CPU=FILE`, or a file that is named after its CPU."""
    examples = []
    for name in names:
        cpu, file = name.split("=", 1) if "=" in name and not Path(name).exists() else (Path(name).stem, name)
        rows, skipped = read_bhive(Path(file))
        if skipped:
            say(f"note: {skipped} rows of {shown(Path(file))} hold no basic block, and are left out")
        examples += [Example(row.code, blocks.tokens(row.code), cpu.lower(), row.cycles) for row in rows]
    return examples


def unmeasured(programs: Sequence[Path], count: int, seed: int) -> list[Example]:
    """Take distinct blocks from each program in turn. They have no CPU and no time yet."""
    rng, found = random.Random(seed), dict[object, Example]()
    for codes in itertools.zip_longest(*(in_program(path, rng) for path in programs)):
        for code in filter(None, codes):
            with contextlib.suppress(NeurovecError):
                parts = (Example(part, blocks.tokens(part), "", 0) for part in blocks.in_parts(code))
                found |= {example.block: example for example in parts if not example.is_held_out}
        if len(found) >= count:
            break
    return list(found.values())[:count]


def invented(real: Sequence[Example], seed: int) -> list[Example]:
    """Generate a third as many blocks as `real` has, for the same CPUs. They have no time yet."""
    codes = invented_blocks.invented((example.code for example in real), random.Random(seed))
    made = (
        Example(code, blocks.tokens(code), model.cpu, 0)
        for code, model in zip(codes, real[::3], strict=False)
    )
    return [example for example in made if not example.is_held_out]


class McaLabels(NamedTuple):
    unmeasured: list[Example]
    """Blocks that llvm-mca refuses are left out, so that the model doesn't seem to know them."""
    labelled: list[Example]
    replayed: list[Example]
    """Long and generated blocks are replayed in fine-tuning, or the model would forget them."""


def label_with_mca(
    clang: Clang, training: Sequence[Example], others: Sequence[Example], seed: int, track: Track
) -> McaLabels:
    """Label the compiled blocks and some generated ones with llvm-mca's estimates."""
    compiled, rng = [*others, *training], random.Random(seed)
    asked = compiled + invented(compiled, seed)
    timed = [
        example._replace(cycles=time or 0)
        for example, time in zip(asked, by_mca(clang, asked, track), strict=True)
    ]
    known = {example.cpu for example in timed if example.cycles}
    rare = [example for example in timed[: len(others)] if len(example.block) > _LONG], timed[len(compiled) :]
    count = len(training) // _MEASURED_FOR_ONE_REPLAYED
    return McaLabels(
        [example for example in timed[: len(others)] if example.cycles or example.cpu not in known],
        [example for example in timed if example.cycles],
        [example for kind in rare for example in rng.sample(kind, min(count, len(kind))) if example.cycles],
    )


def by_mca(clang: Clang, examples: Sequence[Example], track: Track) -> list[float | None]:
    """Return llvm-mca's estimate of each example on its CPU. The estimates are cached."""
    chunks: list[list[int]] = []
    for cpu in sorted({example.cpu for example in examples}):
        if mca.knows(clang, cpu):
            own = [at for at, example in enumerate(examples) if example.cpu == cpu]
            chunks += [own[start : start + mca.CHUNK] for start in range(0, len(own), mca.CHUNK)]
    found: dict[int, float | None] = {}
    for chunk in track(chunks, "Asking llvm-mca", len(chunks)):
        cpu, codes = examples[chunk[0]].cpu, [examples[at].code for at in chunk]
        if (cycles := cache.load(key := cache.key("llvm-mca", clang.version, cpu, codes))) is None:
            cache.save(key, cycles := mca.estimate(clang, cpu, codes))
        found |= zip(chunk, cycles, strict=True)
    return [found.get(at) for at in range(len(examples))]
