"""Time loop nests under plain clang, gcc, Polly, -ffast-math and the wrapper, on one core.

It fails if the wrapper changes a bit. `again` is a second build by plain clang, which shows the noise.
`no-avx2` is the wrapper without its version for AVX2, at -O2 only.
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.nests.builds import CONTENDERS, FLAGS, PLAIN, POLLY, WRAPPER, built_at
from benchmarks.nests.everyday import EVERYDAY
from benchmarks.nests.everyday_report import print_everyday
from benchmarks.nests.programs import compare_programs
from benchmarks.nests.report import Timing, print_report
from benchmarks.nests.suite import NESTS, SIZES
from benchmarks.nests.threads import compare_threads
from benchmarks.nests.timing import driver, schedule, seconds_per_call
from neurovec.measure.limits import pin
from neurovec.workers import usable_cores


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.nests", description=__doc__)
    parser.add_argument("names", nargs="*", help="nests, their files or programs (default: all)")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS)
    parser.add_argument("--flags", nargs="+", choices=FLAGS, default=["O2", "native"])
    parser.add_argument("--sizes", nargs="+", default=SIZES, help="tiny, cached, large or numbers")
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out nests")
    parser.add_argument("--resume", type=Path, metavar="FILE", help="keep timings here, and reuse them")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--numeric", action="store_true", help="time benchmarks/numeric instead")
    instead.add_argument("--everyday", action="store_true", help="time everyday loops instead, without Polly")
    instead.add_argument("--threads", action="store_true", help="time two nests under OpenMP instead")
    options = parser.parse_args()
    usual = [name for name in CONTENDERS if not (options.everyday and name == POLLY)]
    options.contenders = list(dict.fromkeys([PLAIN, *(options.contenders or usual)]))
    options.suite = EVERYDAY if options.everyday else NESTS
    known = {*options.suite, *(nest.unit for nest in options.suite.values())}
    if not options.numeric and (unknown := set(options.names) - known):
        parser.error(f"no such nest: {', '.join(sorted(unknown))}")
    return options


def _timings(options: argparse.Namespace, folder: Path) -> Iterator[Timing]:
    with (options.resume or folder / "timings").open("a+") as journal:
        journal.seek(0)
        saved = (Timing(*json.loads(line)) for line in journal)
        known = {timing[:3]: timing for timing in saved}
        for nest, flags, size in itertools.product(options.suite.values(), options.flags, options.sizes):
            is_named = not options.names or nest.name in options.names or nest.unit in options.names
            if not is_named or (options.tuning and nest.is_held_out):
                continue
            key, contenders = (nest.name, flags, size), built_at(flags, options.contenders)
            if key not in known or not known[key].seconds.keys() >= set(contenders):
                if sys.stderr.isatty():
                    print(*key, end="\033[K\r", file=sys.stderr)
                number = nest.sizes[SIZES.index(size)] if size in SIZES else int(size)
                seconds = seconds_per_call(folder, nest, number, flags, contenders)
                steps = schedule(folder, nest, flags) if options.everyday and WRAPPER in contenders else ""
                known[key] = Timing(*key, seconds, driver(folder).peak_flops(), steps)
                print(json.dumps(known[key]), file=journal, flush=True)
            yield known[key]


def main() -> None:
    options = _options()
    if not options.threads:
        pin(usable_cores()[-1])
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
        if options.numeric:
            for flags in options.flags:
                compare_programs(Path(scratch), options.names, flags, built_at(flags, options.contenders))
        elif options.threads:
            for flags in options.flags:
                compare_threads(Path(scratch), flags)
        else:
            report = print_everyday if options.everyday else print_report
            report(list(_timings(options, Path(scratch))), options.contenders)


if __name__ == "__main__":
    main()
