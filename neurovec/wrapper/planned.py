"""What a plan asks of one compile, and what of it no longer fits the source."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurovec.pipeline.outcome import Outcome
from neurovec.plan import Plan, PollyEntry
from neurovec.refusal import Reason
from neurovec.toolchain.clang import Clang
from neurovec.wrapper import units
from neurovec.wrapper.command import Compile


@dataclass
class Applied:
    flags: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def apply(plan: Plan, clang: Clang, command: Compile, outcomes: Sequence[Outcome], isa: str) -> Applied:
    sources = {Path(os.path.realpath(name)) for name, _ in command.sources}
    present = {outcome.site.anchor: outcome for outcome in outcomes}
    functions = {anchor[:2] for anchor in present}
    applied = Applied()
    for entry in plan.loops:
        # A header's function may simply be unused here.
        is_expected = entry.anchor.path in sources or entry.anchor[:2] in functions
        if is_expected and entry.anchor not in present:
            applied.warnings.append(f"{entry} is stale: the loop has changed or gone")
    entries = []
    for polly in (entry for entry in plan.polly if entry.path in sources):
        if not present.keys() >= set(polly.loops):
            applied.warnings.append(f"{polly} is stale: one of its loops has changed or gone")
        elif polly.isa != isa:
            applied.warnings.append(f"{polly} isn't applied: the plan is for {polly.isa}, not {isa}")
        elif not any(_is_marked_off(present[anchor]) for anchor in polly.loops):
            entries.append(polly)
    if entries:
        _add_polly(applied, entries, clang, command)
    return applied


def _is_marked_off(outcome: Outcome) -> bool:
    return outcome.refusal is not None and outcome.refusal.reason is Reason.MARKED_OFF


def _add_polly(applied: Applied, entries: Sequence[PollyEntry], clang: Clang, command: Compile) -> None:
    from neurovec.toolchain.polly import has_polly, polly_flags, stack_risks, uses_polly

    symbols = {entry.symbol for entry in entries}
    compiles = units.of_command(clang, command, "++" in os.path.basename(clang.path))
    if any(uses_polly(clang, unit) for unit in compiles):
        return
    if not has_polly(clang):
        applied.warnings.append(f"the plan asks for Polly, which {clang.path} lacks")
        return
    # The flags reach every source of the command, and another may have a function of the same name.
    risks = stack_risks(clang, compiles, symbols)
    applied.warnings += [f"{x} isn't applied: {risks[x.symbol]}" for x in entries if x.symbol in risks]
    if safe := symbols - risks.keys():
        applied.flags = polly_flags(safe)
