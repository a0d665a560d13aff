"""What a plan asks of one compile, and what of it no longer fits the source."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurovec.plan import Anchor, Plan
from neurovec.source.find import MARKED_OFF, Loop
from neurovec.toolchain.clang import Clang
from neurovec.wrapper.command import Compile


@dataclass
class Applied:
    anchors: Collection[Anchor]
    """The loops that it has a hint for."""
    flags: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def apply(plan: Plan, clang: Clang, command: Compile, loops: Sequence[Loop], isa: str) -> Applied:
    sources = {Path(os.path.realpath(name)) for name, _ in command.sources}
    present = {loop.site.anchor: loop for loop in loops}
    functions = {anchor[:2] for anchor in present}
    applied = Applied({entry.anchor for entry in plan.loops})
    for entry in plan.loops:
        # A header's function may simply be unused here.
        is_expected = entry.anchor.path in sources or entry.anchor[:2] in functions
        if is_expected and entry.anchor not in present:
            applied.warnings.append(f"{entry} is stale: the loop has changed or gone")
    symbols = []
    for polly in (each for each in plan.polly if each.path in sources):
        if not present.keys() >= set(polly.loops):
            applied.warnings.append(f"{polly} is stale: one of its loops has changed or gone")
        elif polly.isa != isa:
            applied.warnings.append(f"{polly} isn't applied: the plan is for {polly.isa}, not {isa}")
        elif not any(present[anchor].obstacle == MARKED_OFF for anchor in polly.loops):
            symbols.append(polly.symbol)
    if symbols and not any("-polly" in word for word in command.words):
        from neurovec.toolchain.polly import has_polly, polly_flags

        if has_polly(clang):
            applied.flags = polly_flags(symbols)
        else:
            applied.warnings.append(f"the plan asks for Polly, which {clang.path} lacks")
    return applied
