"""Build numeric packages through the wrapper: what is rewritten, what is refused, and what it gains.

Usage: python -m benchmarks.nest_projects FOLDER [PACKAGE...] [--only-count]
Each step's result is kept in FOLDER, so a run can be resumed. Delete a step's .json file to repeat it.
It needs dpkg-dev and make.
"""

import argparse
import json
import random
import re
import shutil
import statistics
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import debian
from benchmarks.projects import CLANG, Finished, shell
from neurovec.pipeline.project import Probing, Project
from neurovec.pipeline.rewrite_policy import RewritePolicy
from neurovec.pipeline.run import optimize
from neurovec.refusal import Reason
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit

_PROGRAMS = Path(__file__).resolve().with_name("nest_programs")
_BIN = Path(sys.executable).parent
_LONE = "lone loops rewritten"
_FACT = re.compile(r"'?\{\w+\}'?")
_ROUNDS = 21
_OLD_C = "-O2 -std=gnu89 -w"
_STATIC = "--disable-shared --disable-dependency-tracking CFLAGS=-O2"
_UP_TO_DATE = "find . -type f -exec touch -r configure {} +"
"""Or make would run the Autotools again, after Debian's patches."""
_TORTURES = "torture sptort ztorture mfuntort"
_GSL_PARTS = (
    "linalg/cholesky.c blas/blas.c err/error.c err/stream.c block/init.c vector/init.c vector/subvector.c"
    " vector/oper.c matrix/init.c matrix/rowcol.c matrix/submatrix.c matrix/swap.c"
)
_FANN = "-O2 -I../src/include ../floatfann.o -lm"


class Program(NamedTuple):
    name: str
    make: str
    run: str


class Package(NamedTuple):
    configure: str
    build: str
    library: str
    test: str
    """The tests' own sources are compiled by plain clang."""
    program: Program | None = None


PACKAGES = {
    "gsl": Package(
        f"sh configure {_STATIC} && make -C gsl",
        'make CC="$CC" -C cblas',
        "cblas/.libs/libgslcblas.a",
        "for part in sys err test ieee-utils; do make -C $part; done && make CFLAGS=-O0 -C cblas check",
        Program(
            "Gaussian-process regression",
            f"$CC -O2 -I. -DHAVE_CONFIG_H -ffunction-sections -Wl,--gc-sections {_PROGRAMS}/kriging.c"
            f" {_GSL_PARTS} cblas/.libs/libgslcblas.a -lm -o kriging",
            "./kriging",
        ),
    ),
    "newmat": Package(
        "touch config.h",
        'make -f nm_gnu.mak CXX="$CXX" CXXFLAGS="-O2 -std=c++98" libnewmat.a',
        "libnewmat.a",
        'make -f nm_gnu.mak CXX="$CXX" CXXFLAGS=-std=c++98 tmt && ./tmt > tmt.out'
        # Each check prints a difference, which should be zero.
        " && grep 'End of tests' tmt.out"
        " && test $(grep -c 'are zero' tmt.out) = $(grep -c 'are zero' tmt.txt)",
        Program(
            "least squares",
            f"$CXX -O2 -std=c++98 -I. {_PROGRAMS}/regression.cpp libnewmat.a -o regression",
            "./regression",
        ),
    ),
    "sphinxbase": Package(
        f"{_UP_TO_DATE} && YACC=true sh configure {_STATIC} --without-python",
        'make CC="$CC" -C src',
        "src/libsphinxbase/.libs/libsphinxbase.a",
        "make -C test check",
        Program(
            "its own sphinx_fe",
            "for copy in $(seq 30); do cat test/regression/chan3.raw; done > long.raw",
            "src/sphinx_fe/sphinx_fe -raw yes -transform dct -i long.raw -o long.mfc 2> log"
            " && cksum long.mfc",
        ),
    ),
    "meschach": Package(
        f'CC="$CC {_OLD_C}" sh configure --with-all',
        f'make CC="$CC" CFLAGS="{_OLD_C}" static',
        "libmeschach.a",
        f'make CC="$CC" CFLAGS="{_OLD_C}" {_TORTURES}'
        # Their main functions return no value, so a status shows only a crash.
        f" && for test in {_TORTURES}; do ./$test; test $? -lt 128 || exit; done > out"
        " && ! grep '^Error' out",
    ),
    "libfann": Package(
        "true",
        "$CC -O2 -Isrc/include -c src/floatfann.c",
        "floatfann.o",
        f"cd examples && $CC xor_train.c {_FANN} -o train && $CC xor_test.c {_FANN} -o test"
        " && ./train && ./test",
    ),
}


def step(path: Path, work: Callable[[], Any]) -> Any:
    if not path.exists():
        print(f"{path.parent.name}: {path.stem}", file=sys.stderr)
        path.write_text(json.dumps(work()))
    return json.loads(path.read_text())


def configure(name: str, folder: Path) -> str:
    version = debian.unpack(name, folder / "source")
    shell(PACKAGES[name].configure, folder / "source")
    return version


def build(package: Package, place: Path, environment: dict[str, str]) -> dict[str, Any]:
    shutil.rmtree(place, ignore_errors=True)
    shutil.copytree(place.with_name("source"), place, symlinks=True)
    built = shell(package.build, place, environment)
    text = int(shell(f"size --totals {package.library}", place).output.splitlines()[-1].split()[0])
    return {"seconds": built.seconds, "text": text, "warnings": built.warnings}


def build_plainly(package: Package, folder: Path) -> dict[str, Any]:
    """clang records each command, for `count`."""
    shutil.rmtree(commands := folder / "commands", ignore_errors=True)
    recording = {"CCC_OVERRIDE_OPTIONS": f"# +-Qunused-arguments +-gen-cdb-fragment-path +{commands}"}
    return build(package, folder / "plain", CLANG | recording)


def units(folder: Path) -> list[Unit]:
    found = {}
    for fragment in sorted((folder / "commands").glob("*.json")):
        entry = json.loads(fragment.read_text().rstrip().removesuffix(","))
        directory = Path(entry["directory"])
        arguments = [word for word in entry["arguments"][1:] if word != entry["file"]]
        found[directory / entry["file"]] = Unit.from_arguments(
            directory / entry["file"], directory, arguments
        )
    return [found[path] for path in sorted(found)]


def count(folder: Path) -> Counter[str]:
    """The fate of each nest: a loop whose inner loops are all innermost, as each unit compiles it."""
    project = Project(find_clang(CLANG["CC"]), False, hints=False, rewrites=True, probing=Probing.CHANGEABLE)
    fates: Counter[str] = Counter()
    for unit in units(folder):
        results = optimize(project, [unit], RewritePolicy())
        if error := results.units[0].error:
            raise error
        nests = [outcome for outcome in results.outcomes if not outcome.site.is_innermost]
        sites = [outcome.site for outcome in nests]
        fates[_LONE] += sum(x.site.is_innermost and bool(x.choices) for x in results.outcomes)
        for outcome in nests:
            site = outcome.site
            if not any(x.path == site.path and site.offset < x.offset < site.end_offset for x in sites):
                fate = (
                    "IN_A_REWRITE" if outcome.choices or not outcome.refusal else outcome.refusal.reason.name
                )
                fates["rewritten" if fate == "IN_A_REWRITE" else fate] += 1
    return fates


def build_wrapped(package: Package, folder: Path) -> dict[str, Any]:
    for name in ("cache", "log"):
        shell(f"rm -rf {name}", folder)
    built = build(package, folder / "wrapped", _wrapper(folder))
    stats = shell(f"{_BIN / 'neurovec'} stats --format json", folder, _wrapper(folder)).output
    return built | {"stats": json.loads(stats)}


def time_program(program: Program, folder: Path) -> dict[str, float]:
    """Medians of CPU time, with the runs shuffled. The plain program runs as two, to show the noise."""
    shell(program.make, folder / "plain")
    shell(program.make, folder / "wrapped", _wrapper(folder))
    places = {"plain": "plain", "again": "plain", "wrapped": "wrapped"}
    runs: dict[str, list[Finished]] = {name: [] for name in places}
    for _ in range(_ROUNDS):
        for name in random.sample(list(places), len(places)):
            runs[name].append(shell(program.run, folder / places[name]))
    if len({run.output for own in runs.values() for run in own}) != 1:
        raise SystemExit(f"{program.name} gives another output through the wrapper")
    return {name: statistics.median(run.seconds for run in own) for name, own in runs.items()}


def _wrapper(folder: Path) -> dict[str, str]:
    compilers = {"CC": _BIN / "neurovec-cc", "CXX": _BIN / "neurovec-c++", "NEUROVEC_CC": CLANG["CC"]}
    settings = {"XDG_CACHE_HOME": folder / "cache", "NEUROVEC_LOG": folder / "log"}
    return {name: str(value) for name, value in (compilers | settings).items()}


def measure(name: str, folder: Path, only_count: bool) -> Counter[str]:
    """Print the package's row."""
    package = PACKAGES[name]
    folder.mkdir(parents=True, exist_ok=True)
    version = step(folder / "configure.json", lambda: configure(name, folder))
    plain = step(folder / "plain.json", lambda: build_plainly(package, folder))
    fates: Counter[str] = Counter(step(folder / "count.json", lambda: count(folder)))
    lone = fates.pop(_LONE, 0)
    cells = [version, f"{fates['rewritten']} of {fates.total()}", str(lone)]
    if not only_count:
        wrapped = step(folder / "wrapped.json", lambda: build_wrapped(package, folder))
        if wrapped["warnings"] != plain["warnings"]:
            raise SystemExit(f"{name} warns differently through the wrapper")
        print(f"{name}: {wrapped['stats']}", file=sys.stderr)
        step(folder / "test.json", lambda: shell(package.test, folder / "wrapped").seconds)
        cells += [f"{plain['seconds']:.0f} s, {wrapped['seconds'] / plain['seconds']:.1f}x"]
        cells += [f"{plain['text'] / 1000:.0f} kB, {wrapped['text'] / plain['text']:.2f}x", ""]
        if program := package.program:
            seconds = step(folder / "program.json", lambda: time_program(program, folder))
            gain, noise = (seconds["plain"] / seconds[other] for other in ("wrapped", "again"))
            cells[-1] = f"{program.name}: {gain:.2f}x (A/A {noise:.2f}x)"
    print(f"| {' | '.join(cells)} |", flush=True)
    return fates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("packages", nargs="*", help=f"of {', '.join(PACKAGES)}")
    parser.add_argument("--only-count", action="store_true", help="don't build through the wrapper")
    options = parser.parse_args()
    headings = [
        "Package",
        "Nests rewritten",
        "Lone loops",
        *["Build time", "Text size", "Program"] * (not options.only_count),
    ]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    fates: Counter[str] = Counter()
    for name in options.packages or PACKAGES:
        fates += measure(name, options.folder.resolve() / name, options.only_count)
    print("\n| Nests | Why they are left alone |\n|---|---|")
    for fate, number in fates.most_common():
        if fate != "rewritten":
            print(f"| {number} | {_FACT.sub('…', Reason[fate].value)} |")


if __name__ == "__main__":
    main()
