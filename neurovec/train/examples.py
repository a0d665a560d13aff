"""Measured loops, described exactly as `annotate` would describe them."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from neurovec.agents.table import RewardTable
from neurovec.choose.describe import describe
from neurovec.embeddings.description import Description
from neurovec.embeddings.features import Action, Vocabulary
from neurovec.errors import NeurovecError
from neurovec.hint import HINTS, Hint
from neurovec.measure.kernels import kernel_loop
from neurovec.measure.record import Measurement, Outcome
from neurovec.safety.gate import Gate, source_risks
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.remarks import Copy

ACTIONS: tuple[Action, ...] = (None, *HINTS)
_MARCH = {
    "SSE2": "x86-64",
    "SSE4": "x86-64-v2",
    "AVX": "sandybridge",
    "AVX2": "x86-64-v3",
    "AVX512": "x86-64-v4",
}


@dataclass(frozen=True)
class Example:
    measurement: Measurement
    description: Description
    outcomes: dict[Hint, Outcome]
    """Those that today's gate allows, with floating-point reordering."""

    @property
    def family(self) -> str:
        return self.measurement.kernel.family

    def allowed(self, fp_reorder: bool) -> list[Hint]:
        return [hint for hint, outcome in self.outcomes.items() if fp_reorder or not outcome.reorders]


def usable(measurements: Sequence[Measurement]) -> list[Measurement]:
    """The timed ones, each once."""
    timed = list({each.key: each for each in measurements if each.outcomes and each.code}.values())
    machines = sorted({f"{each.setup.cpu} with clang {each.setup.clang}" for each in timed})
    if len(machines) > 1:
        raise NeurovecError(f"the measurements mix machines, whose rewards differ: {'; '.join(machines)}")
    return timed


def examples(clang: Clang, measurements: Sequence[Measurement]) -> Iterator[Example]:
    with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
        for each in measurements:
            assert each.llvm is not None and each.code is not None
            if each.description:
                yield Example(each, replace(each.description, code=each.code), each.outcomes)
                continue
            # Nothing is run, so the target is named outright: this machine's `native` may be another.
            flags = tuple(flag for flag in each.setup.flags if not flag.startswith("-march="))
            if each.isa in _MARCH:
                flags += (
                    "--target=x86_64-linux-gnu",
                    f"-march={_MARCH[each.isa]}",
                    "-ffreestanding",
                    "-fbuiltin",
                )
            loop, target = kernel_loop(clang, each.kernel, flags, Path(folder))
            gate = Gate([source_risks(loop, target)], [Copy("kernel", each.llvm)], target, may_reorder=True)
            outcomes = {
                hint: replace(outcome, reorders=outcome.reorders or bool(gate.fp_risk(hint)))
                for hint in gate.allowed()
                if (outcome := each.outcomes.get(hint))
            }
            if outcomes:
                yield Example(each, describe(loop, "c", target, each.llvm, each.code), outcomes)


def reward_table(examples: Sequence[Example], vocabulary: Vocabulary) -> RewardTable:
    outcomes = [[each.outcomes.get(hint) for hint in HINTS] for each in examples]
    allowed = np.array([[True, *map(bool, row)] for row in outcomes])
    rewards = np.array([[0, *(each.reward if each else 0 for each in row)] for row in outcomes], np.float32)
    loops = vocabulary.encode([each.description for each in examples], ACTIONS)
    return RewardTable(loops, allowed, rewards, rewards)


def results_table(examples: Sequence[Example], vocabulary: Vocabulary, table: RewardTable) -> RewardTable:
    """The same table for the judges: with the machine code of each action, and only where there is some."""
    codes = [
        [each.description.code, *(each.outcomes[h].code if h in each.outcomes else None for h in HINTS)]
        for each in examples
    ]
    loops = vocabulary.with_results([each.description for each in examples], table.loops, codes)
    return replace(table, loops=loops, allowed=np.array([list(map(bool, row)) for row in codes]))
