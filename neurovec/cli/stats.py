"""`neurovec stats`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from neurovec.cli.common import Format, OutputFormat, say


def stats(
    zero: Annotated[bool, typer.Option("--zero", help="Start counting afresh.")] = False,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Count what neurovec-cc did: compiles, rewrites, hints, and why it stepped aside."""
    from neurovec import cache
    from neurovec.wrapper import stats

    if zero:
        stats.zero()
        say("The counts are at zero.")
        return
    reasons = stats.totals()
    hinted, hints, rewrites, reordered, hits, misses = (
        reasons.pop(name, 0)
        for name in (stats.HINTED, stats.HINTS, stats.REWRITES, stats.REORDERED, stats.HITS, stats.MISSES)
    )
    reasons = dict(sorted(reasons.items(), key=lambda item: (-item[1], item[0])))
    plain = sum(reasons.values())
    calls = hinted + reordered + plain
    if output_format is Format.JSON:
        counts = {"calls": calls, "hinted": hinted, "hints": hints, "rewrites": rewrites}
        counts |= {"reordered": reordered}
        print(
            json.dumps(
                {"version": 1, **counts, "plain": reasons, "cache_hits": hits, "cache_misses": misses},
                indent=2,
            )
        )
        return
    rows = [(calls, "calls"), (hinted, "  hinted compiles"), (hints, "    hints in them")]
    rows += [(rewrites, "    nests rewritten in them")]
    rows += [(reordered, "  compiles with a plan's passes")] * bool(reordered)
    rows += [(plain, "  left to plain clang"), *((count, f"    {why}") for why, count in reasons.items())]
    for count, label in (*rows, (hits, "cache hits"), (misses, "cache misses")):
        print(f"{count:8}  {label}")
    size = sum(path.stat().st_size for path in Path(cache.folder()).glob("entries/*/*"))
    print(f"The cache in {cache.folder()} holds {size / 2**20:.1f} of {cache.limit() >> 20} MB.")
