"""Time loop nests under plain clang, gcc, Polly, -ffast-math and the wrapper, on one core.

It fails if the wrapper changes a bit. `again` is a second build by plain clang, which shows the noise.
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.nests.builds import CONTENDERS, FLAGS, PLAIN
from benchmarks.nests.programs import compare_programs
from benchmarks.nests.report import Timing, print_report
from benchmarks.nests.suite import NESTS, SIZES
from benchmarks.nests.timing import driver, seconds_per_call
from neurovec.measure.limits import pin
from neurovec.workers import usable_cores


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.nests", description=__doc__)
    parser.add_argument("names", nargs="*", help="nests, their files or programs (default: all)")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--flags", nargs="+", choices=FLAGS, default=["O2", "native"])
    parser.add_argument("--sizes", nargs="+", default=SIZES, help="tiny, cached, large or numbers")
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out nests")
    parser.add_argument("--resume", type=Path, metavar="FILE", help="keep timings here, and reuse them")
    parser.add_argument("--numeric", action="store_true", help="time benchmarks/numeric instead")
    options = parser.parse_args()
    options.contenders = list(dict.fromkeys([PLAIN, *options.contenders]))
    known = {*NESTS, *(nest.unit for nest in NESTS.values())}
    if not options.numeric and (unknown := set(options.names) - known):
        parser.error(f"no such nest: {', '.join(sorted(unknown))}")
    return options


def _timings(options: argparse.Namespace, folder: Path) -> Iterator[Timing]:
    with (options.resume or folder / "timings").open("a+") as journal:
        journal.seek(0)
        saved = (Timing(*json.loads(line)) for line in journal)
        known = {timing[:3]: timing for timing in saved if timing.seconds.keys() >= set(options.contenders)}
        for nest, flags, size in itertools.product(NESTS.values(), options.flags, options.sizes):
            is_named = not options.names or nest.name in options.names or nest.unit in options.names
            if not is_named or (options.tuning and nest.is_held_out):
                continue
            if (key := (nest.name, flags, size)) not in known:
                if sys.stderr.isatty():
                    print(*key, end="\033[K\r", file=sys.stderr)
                number = nest.sizes[SIZES.index(size)] if size in SIZES else int(size)
                seconds = seconds_per_call(folder, nest, number, flags, options.contenders)
                known[key] = Timing(*key, seconds, driver(folder).peak_flops())
                print(json.dumps(known[key]), file=journal, flush=True)
            yield known[key]


def main() -> None:
    options = _options()
    pin(usable_cores()[-1])
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
        if options.numeric:
            for flags in options.flags:
                compare_programs(Path(scratch), options.names, flags, options.contenders)
        else:
            print_report(list(_timings(options, Path(scratch))), options.contenders)


if __name__ == "__main__":
    main()
