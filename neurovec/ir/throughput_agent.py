"""Rank a loop's hints by the throughput model's estimates of their machine code. Nothing is run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from neurovec.ir.block_sources import assemble
from neurovec.ir.blocks import tokens
from neurovec.ir.hot_blocks import HotLoop
from neurovec.ir.throughput import ThroughputModel
from neurovec.pipeline.choosers import Candidate, Chooser, Judgement, Proposal, Tried
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.factors import SCALAR, Factors

_TRIPS = (20, 100, 1000)
"""For a loop whose count isn't known."""
_LEAST_SPEEDUP = 1.1
"""An estimate is often a tenth out."""


def speedups(model: ThroughputModel, clang: Clang, loop: HotLoop, trips: int | None) -> dict[Factors, float]:
    """Over LLVM's choice. Code with an instruction that the model never saw gets no estimate."""
    bodies = {hint: body for hint, body in loop.bodies.items() if body.straight_line}
    codes = assemble(clang, ["\n".join(each.straight_line) for each in bodies.values()])
    blocks = {hint: x for hint, x in zip(bodies, map(tokens, codes), strict=True) if not model.unknown(x)}
    if None not in blocks:
        return {}
    cycles = dict(zip(blocks, model.estimate(list(blocks.values()), model.cpus[-1]), strict=True))
    plain = SCALAR if SCALAR in cycles else None
    leftover = cycles[plain] / bodies[plain].lanes

    def time(hint: Factors | None, count: int) -> float:
        passes, rest = divmod(count, bodies[hint].lanes)
        return passes * cycles[hint] + rest * leftover

    counts = [trips] if trips else _TRIPS
    return {hint: 1 / fmean(time(hint, n) / time(None, n) for n in counts) for hint in cycles if hint}


def ranked(gains: Mapping[Factors, float]) -> list[Factors]:
    return sorted((hint for hint in gains if gains[hint] >= _LEAST_SPEEDUP), key=lambda hint: -gains[hint])


@dataclass(frozen=True)
class ThroughputChooser(Chooser):
    estimates: Mapping[tuple[tuple[Path, int], str], Mapping[Factors, float]]
    """By site and instruction set."""
    cpu: str

    @classmethod
    def of(cls, model: ThroughputModel, clang: Clang, loops: Sequence[HotLoop]) -> "ThroughputChooser":
        estimates = {}
        for each in loops:
            for first in each.loop.verdict.candidates[:1]:
                about = first.description
                trips = about.trip_count or about.usual_trips if about else None
                if first.gate.guard.isa != "NEON":
                    estimates[first.view.site.key, first.gate.guard.isa] = speedups(model, clang, each, trips)
        return cls(estimates, model.cpus[-1])

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return [
            Proposal(
                ranked(gains), "no hint is estimated to gain 10%" if gains else "its code has no estimate"
            )
            for gains in self.gains(candidates)
        ]

    def gains(self, candidates: Sequence[Candidate]) -> list[dict[Factors, float]]:
        return [dict(self.estimates.get((x.view.site.key, x.gate.guard.isa), {})) for x in candidates]

    def judge(self, trials: Sequence[Tried]) -> list[Judgement]:
        return [Judgement(self.gains([candidate])[0][hint]) for candidate, hint, _ in trials]

    def caution(self, isas: object) -> str:
        return f"the speed-ups are estimates for {self.cpu}, from each loop's main body alone"
