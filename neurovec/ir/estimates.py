"""Estimate the cycles of basic blocks and of compiled loops, and say what the estimates leave out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from neurovec.errors import NeurovecError, shown
from neurovec.ir.blocks import tokens, uses_avx512
from neurovec.ir.hot_blocks import UNCHANGED, CompiledLoop, Listing
from neurovec.ir.throughput import ThroughputModel
from neurovec.refusal import Reason
from neurovec.toolchain.clang import Clang

_NOT_FOUND = "it wasn't found in the machine code"
_WITHOUT_AVX512 = ("ivybridge", "haswell", "skylake")
"""These are BHive's CPUs. llvm-mca gives AVX-512 code a time on them all the same."""


def target_cpu(listing: Listing, model: ThroughputModel) -> str | None:
    """Return the CPU that the loops were built for, if there is one and the model knows it."""
    if any(target.isa and target.isa.name == "NEON" for target in listing.targets):
        raise NeurovecError("the model reads x86-64 only; add `-- --target=x86_64-linux-gnu`")
    known = {target.cpu for target in listing.targets} & set(model.cpus)
    return known.pop() if len(known) == 1 else None


@dataclass(frozen=True)
class Estimator:
    model: ThroughputModel
    cpu: str
    say: Callable[[str], None]

    def blocks(self, codes: Sequence[bytes]) -> list[float]:
        blocks = list(map(tokens, codes))
        if unknown := self.model.unknown([instruction for block in blocks for instruction in block]):
            self.say(f"warning: the model never saw {', '.join(unknown)}, so it can only guess")
        if self.cpu in _WITHOUT_AVX512 and any(map(uses_avx512, codes)):
            self.say(f"warning: {self.cpu} has no AVX-512, so the model can only guess")
        return self.model.estimate(blocks, self.cpu)

    def loops(self, listing: Listing, clang: Clang) -> tuple[list[dict[str, Any]], list[str]]:
        """Return a JSON row for each loop, and notes on those that lack an estimate, hints or some time."""
        rows, notes = [], []
        refusals = [target.refusal for target in listing.targets]
        of_the_build = refusals[0] if refusals and all(refusals) else None
        for loop in listing.loops:
            site, refusal = loop.outcome.site, loop.outcome.refusal
            path = shown(listing.names[site.path])
            where = f"{path}:{site.line}"
            if refusal and refusal.reason is Reason.NOT_ASKED:
                refusal = None
            if UNCHANGED not in loop.bodies:
                if not refusal or refusal != of_the_build:
                    notes.append(f"{where} has no estimate: {refusal or _NOT_FOUND}")
                continue
            try:
                blocks = self._bodies(loop, clang)
            except NeurovecError as error:
                notes.append(f"{where} has no estimate: {error}")
                continue
            rows.append({"path": path, "line": site.line, "function": site.function, "blocks": blocks})
            if refusal and len(loop.bodies) == 1:
                notes.append(f"{where} takes no hint: {refusal}")
            if any(line.lstrip().startswith("call") for body in loop.bodies.values() for line in body.lines):
                notes.append(f"{where} makes calls, whose time is left out")
        if not (listing.loops or listing.errors):
            notes.append("no loop was found")
        return rows, notes + listing.notes + ([str(of_the_build)] if of_the_build else [])

    def _bodies(self, loop: CompiledLoop, clang: Clang) -> list[dict[str, Any]]:
        codes, rows = loop.machine_code(clang), list[dict[str, Any]]()
        for schedule, cycles in zip(codes, self.blocks(list(codes.values())), strict=True):
            body = loop.bodies[schedule]
            rows.append(
                {"hint": str(schedule) or None, "iterations": body.lanes, "instructions": len(body.lines)}
                | {"cycles": round(cycles, 2), "cycles_per_iteration": round(cycles / body.lanes, 3)}
            )
        return sorted(rows, key=lambda row: row["cycles_per_iteration"])
