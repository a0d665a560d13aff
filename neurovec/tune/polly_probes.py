"""Find the hot functions that Polly would rewrite, within a share of the budget. It can take hours on one."""

import itertools
import math
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from neurovec.errors import counted, shown
from neurovec.pipeline.project import Project, Run
from neurovec.toolchain.database import Unit
from neurovec.toolchain.polly import rewritten_functions, stack_risks
from neurovec.toolchain.probe import CutOffError
from neurovec.tune.history import History
from neurovec.tune.options import Options

_COMPILES = 2
"""A probe runs Polly twice: for the code, and for the stack frames."""
_PLAIN_MARGIN = 1.5
_BUSY_SHARES = 2
"""On a busy machine a share of CPU time takes longer. After so many by the clock, no second pass starts."""


class PollyProbe(NamedTuple):
    unit: Unit
    symbols: tuple[str, ...]
    heats: tuple[float, ...]
    """One for each symbol."""
    plain_seconds: float
    """The CPU time that the unit takes without Polly."""

    def __str__(self) -> str:
        return f"{shown(self.unit.path)}: Polly for {', '.join(self.symbols)}"


def run_probes(
    probes: Sequence[PollyProbe], options: Options, history: History, run: Run
) -> dict[tuple[Unit, str], str | None]:
    """Give the functions that Polly rewrites, each with any reason not to let it.

    If a unit's probe times out, its functions are probed one by one, so that only the slow one is lost.
    """
    found: dict[tuple[Unit, str], str | None] = {}
    latest = time.monotonic() + _BUSY_SHARES * options.share
    while probes:
        # The probes of a pass divide one share by their heat, whether or not they are remembered to be slow.
        heat = sum(sum(probe.heats) for probe in probes)
        fresh = [probe for probe in probes if not history.has_timed_out(str(probe))]
        jobs = [(x, options.share * min(1, options.jobs * sum(x.heats) / heat)) for x in fresh]
        answers = run(_probe, jobs, "Trying Polly")
        by_probe = dict(zip(fresh, answers, strict=True))
        slow = [probe for probe in probes if by_probe.get(probe) is None]
        for probe, risks in by_probe.items():
            found |= {(probe.unit, symbol): risk for symbol, risk in (risks or {}).items()}
        for probe in slow:
            history.time_out(str(probe), options.share)
            if len(probe.symbols) == 1:
                when = "" if probe in by_probe else " in an earlier run"
                options.say(f"skipped {probe}: it took over its share of the budget{when}")
        probes = [probe for probe in slow if probe.symbols[1:]]
        if probes and time.monotonic() > latest:
            options.say(f"skipped Polly in {counted(len(probes), 'slow file')}, until the next run")
            break
        probes = _one_by_one(probes, options)
    return found


def _one_by_one(probes: Sequence[PollyProbe], options: Options) -> list[PollyProbe]:
    """Each function costs the compiles of its whole unit, so only the hottest that fit a share are kept."""
    singles = [
        probe._replace(symbols=(symbol,), heats=(heat,))
        for probe in probes
        for symbol, heat in zip(probe.symbols, probe.heats, strict=True)
    ]
    singles.sort(key=lambda probe: -probe.heats[0])
    costs = itertools.accumulate(_COMPILES * probe.plain_seconds for probe in singles)
    count = max(1, sum(cost <= options.share * options.jobs for cost in costs))
    if left := singles[count:]:
        options.say(f"skipped Polly for {counted(len(left), 'cooler function')}: the budget is too small")
    return singles[:count]


def _probe(project: Project, job: tuple[PollyProbe, float]) -> Mapping[str, str | None] | None:
    """None if it times out. The limit is on CPU time, so that a busy machine leaves no lasting mark."""
    probe, seconds = job
    limit = math.ceil(_PLAIN_MARGIN * probe.plain_seconds + seconds / _COMPILES)
    try:
        symbols = rewritten_functions(project.clang, probe.unit, probe.symbols, limit)
        return {**dict.fromkeys(symbols), **stack_risks(project.clang, [probe.unit], symbols, limit)}
    except CutOffError:
        return None
