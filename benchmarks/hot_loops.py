"""Profile programs from Debian: their hottest loops, and what LLVM and the wrapper do with each.

Usage: python -m benchmarks.hot_loops FOLDER [PROGRAM...] [--wrapper]
Each step's result is kept in FOLDER, so a run can be resumed. Delete a step's .json file to repeat it: after
a change to neurovec, those are loops.json, wrapped.json and program.json. It needs dpkg-dev.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import debian, hot_inputs, workloads
from benchmarks.nest_projects import Package, Program, build_plainly, build_wrapped, step, time_program, units
from benchmarks.projects import CLANG, shell
from neurovec.frontend.nest import Site
from neurovec.pipeline.model_policy import policy_for
from neurovec.pipeline.outcome import Outcome
from neurovec.pipeline.project import Probing, Project
from neurovec.pipeline.run import optimize
from neurovec.settings import Settings
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import Place, probe
from neurovec.toolchain.remarks import Copy
from neurovec.tune.sampling import Location, Sampler, Samples
from neurovec.tune.workload import Runner

_LEAST_SHARE, _MOST_LOOPS = 0.02, 8
_SEED, _SAMPLED_RUNS = 1, 3
_REFUSALS = {"hint": "Its hint", "rewrite": "Its rewrite", "nest": "Rewrite of the loop around it"}
_INPUTS = {program.name: program.write_input for program in workloads.PROGRAMS}
_POTRACE = "-DVERSION='\"1\"' -DPOTRACE='\"potrace\"' -DMKBITMAP='\"mkbitmap\"' -DHAVE_INTTYPES_H"


class Application(NamedTuple):
    language: str
    build: str
    """It leaves each source's object in the top folder."""
    executables: str
    run: str
    write_input: Callable[[Path, int], None] | None
    configure: str = "true"

    @property
    def package(self) -> Package:
        return Package(self.configure, self.build, self.executables, "true")


def _compile(compiler: str, sources: str, link: str) -> str:
    """Each source has a command of its own, as under make."""
    return f"for source in {sources}; do {compiler} -O2 -g -c $source || exit; done && {link}"


APPLICATIONS = {
    "soundtouch": Application(
        "C++",
        _compile(
            "$CXX -DSOUNDTOUCH_DISABLE_X86_OPTIMIZATIONS -Iinclude",
            "source/SoundTouch/*.cpp source/SoundStretch/*.cpp",
            "$CXX *.o -o soundstretch",
        ),
        "soundstretch",
        "./soundstretch input.wav made.wav -bpm -tempo=12 -pitch=2 2>/dev/null && cksum made.wav",
        _INPUTS["SoundTouch"],
        "touch include/soundtouch_config.h",
    ),
    "probcons": Application(
        "C++",
        _compile("$CXX -DNDEBUG -DNumInsertStates=2 -DVERSION='\"1\"'", "Main.cc", "$CXX Main.o -o probcons"),
        "probcons",
        "./probcons input.fasta 2>/dev/null",
        hot_inputs.proteins,
    ),
    "voro++": Application(
        "C++",
        _compile("$CXX", "$(ls src/*.cc | grep -v -e voro++ -e _wl)", "$CXX *.o -o voro++"),
        "voro++",
        "./voro++ 0 1 0 1 0 1 input && cksum input.vol",
        hot_inputs.particles,
    ),
    "speexdsp": Application(
        "C",
        _compile(
            "$CC -DFLOATING_POINT -DUSE_SMALLFT -DEXPORT= -Iinclude",
            " ".join(
                f"libspeexdsp/{x}.c"
                for x in ("testecho", "mdf", "preprocess", "filterbank", "fftwrap", "smallft")
            ),
            "$CC *.o -lm -o testecho",
        ),
        "testecho",
        "./testecho microphone.raw speaker.raw made.raw && cksum made.raw",
        hot_inputs.call,
        r"sed -E 's/@INCLUDE_STDINT@/#include <stdint.h>/; s/@(U?)SIZE(..)@/\L\1int\2_t/'"
        " include/speex/speexdsp_config_types.h.in > include/speex/speexdsp_config_types.h",
    ),
    "potrace": Application(
        "C",
        _compile(
            f"$CC {_POTRACE}",
            "src/*.c",
            "$CC mkbitmap.o bitmap_io.o greymap.o -lm -o mkbitmap"
            " && $CC $(ls *.o | grep -v mkbitmap) -lm -o potrace",
        ),
        "mkbitmap potrace",
        "./mkbitmap -f 20 -b 1 -s 4 -t 0.5 input.ppm -o made.pbm && ./potrace -s made.pbm && cksum made.*",
        _INPUTS["OpenJPEG"],
        "rm src/getopt*.c src/potracelib_demo.c",
    ),
}


class _UntimedRunner(Runner):
    """Shares of the samples need no baseline, and no quiet machine."""

    def __init__(self, command: str, folder: Path) -> None:
        self._command, self._folder = command, folder

    def run(self, variables: Mapping[str, str] | None = None) -> float:
        return shell(self._command, self._folder, variables or {}).seconds


def prepare(name: str, source: Path) -> str:
    application, version = APPLICATIONS[name], debian.unpack(name, source)
    shell(application.configure, source)
    if application.write_input:
        application.write_input(source, _SEED)
    return version


def sample(application: Application, plain: Path) -> list[Any]:
    """Give each place that the plain build was found at: its function, its lines and how often."""
    executables = {plain / name: plain / name for name in application.executables.split()}
    with tempfile.TemporaryDirectory() as scratch:
        sampler = Sampler(find_clang(CLANG["CC"]), _UntimedRunner(application.run, plain), Path(scratch))
        samples = sum((sampler.run(executables) for _ in range(_SAMPLED_RUNS)), Samples())
    return [
        (place.symbol, [(str(path), line) for path, line in place.lines], count)
        for place, count in samples.items()
    ]


def hot_units(folder: Path, samples: Samples) -> list[Unit]:
    """Find the units that define a function with enough samples to hold a hot loop."""
    by_symbol: Counter[str] = Counter()
    for location, count in samples.items():
        by_symbol[location.symbol] += count
    hot = {symbol for symbol, count in by_symbol.items() if count >= _LEAST_SHARE * samples.total()}
    listing = "nm --defined-only --just-symbols {}.o"
    return [
        unit
        for unit in units(folder)
        if hot.intersection(shell(listing.format(unit.path.stem), unit.directory).output.split())
    ]


def loop_at(location: Location, sites: Sequence[Site]) -> Site | None:
    """Find the deepest loop around an instruction, or around a call that it was inlined at."""
    for path, line in location.lines:
        if around := [site for site in sites if site.path == path and site.line <= line <= site.end_line]:
            return max(around, key=lambda site: site.offset)
    return None


def llvm_verdict(copies: Iterable[Copy]) -> str:
    def verdict(copy: Copy) -> str:
        if copy.outcome.width > 1:
            return f"width {copy.outcome.width}"
        order = "it would reorder floating point" if copy.needs_fp_reorder else "not worth it"
        return f"scalar: {copy.refusal or order}"

    return (
        "; ".join(sorted(set(map(verdict, copies)))) or "scalar: unrolled or replaced before the vectorizer"
    )


def wrapper_verdict(site: Site, outcomes: Iterable[Outcome]) -> dict[str, str]:
    """Give the schedule of the loop or of a nest around it, or else why there is none."""
    around = [
        outcome
        for outcome in outcomes
        if outcome.site.path == site.path and outcome.site.offset <= site.offset < outcome.site.end_offset
    ]
    around.sort(key=lambda outcome: outcome.site.offset)
    schedules = (f"{choice.schedule} at line {x.site.line}" for x in around for choice in x.choices)
    verdict = {"schedule": "; ".join(dict.fromkeys(schedules)), **dict.fromkeys(_REFUSALS, "")}
    for outcome in around:  # The closest comes last.
        kind = (
            "hint" if not outcome.site.is_whole else "rewrite" if outcome.site.place == site.place else "nest"
        )
        if outcome.refusal and not verdict["schedule"]:
            verdict[kind] = outcome.refusal.reason.name
    return verdict


def find_hot_loops(folder: Path, samples: Samples) -> list[dict[str, Any]]:
    clang, busy = find_clang(CLANG["CC"]), hot_units(folder, samples)
    project = Project(clang, stored=False, rewrites=True, probing=Probing.CHANGEABLE)
    outcomes: list[Outcome] = []
    for unit in busy:  # The wrapper sees one at a time.
        results = optimize(project, [unit], policy_for(Settings()))
        if error := results.units[0].error:
            raise error
        outcomes += results.outcomes
    copies: dict[Place, list[Copy]] = {}
    for unit in busy:
        for place, own in probe(clang, unit, {}).copies.items():
            copies.setdefault(place, []).extend(own)
    # A loop is innermost for the vectorizer also if those in it were unrolled.
    seen = [outcome.site for outcome in outcomes if outcome.site.place in copies]
    written = [outcome.site for outcome in outcomes if outcome.site.is_innermost]
    by_loop: dict[Place, Counter[str]] = {}
    sites: dict[Place, Site] = {}
    for location, count in samples.items():
        if site := loop_at(location, seen) or loop_at(location, written):
            sites[site.place] = site
            by_loop.setdefault(site.place, Counter())[location.symbol] += count
    hottest = sorted(by_loop.items(), key=lambda item: -item[1].total())[:_MOST_LOOPS]
    return [
        {
            "place": f"{place[0].name}:{place[1]}",
            "function": sites[place].function,
            "share": symbols.total() / samples.total(),
            "llvm": llvm_verdict(copy for copy in copies.get(place, ()) if copy.function in symbols),
            **wrapper_verdict(sites[place], outcomes),
        }
        for place, symbols in hottest
        if symbols.total() >= _LEAST_SHARE * samples.total()
    ]


def profile(name: str, folder: Path) -> list[dict[str, Any]]:
    """Print the program's table."""
    application = APPLICATIONS[name]
    folder.mkdir(parents=True, exist_ok=True)
    version = step(folder / "source.json", lambda: prepare(name, folder / "source"))
    step(folder / "plain.json", lambda: build_plainly(application.package, folder))
    samples = Samples()
    for symbol, lines, count in step(folder / "samples.json", lambda: sample(application, folder / "plain")):
        samples[Location(symbol, tuple((Path(path), line) for path, line in lines))] = count
    loops: list[dict[str, Any]] = step(folder / "loops.json", lambda: find_hot_loops(folder, samples))
    share = sum(loop["share"] for loop in loops)
    print(f"### {version} ({application.language}): {share:.0%} of the time is in these loops\n")
    _print_table(
        ["Loop", "Function", "Time", "LLVM", "Schedule", *_REFUSALS.values()],
        (
            [
                x["place"],
                x["function"],
                f"{x['share']:.0%}",
                x["llvm"],
                x["schedule"],
                *(x[kind] for kind in _REFUSALS),
            ]
            for x in loops
        ),
    )
    return loops


def compare(name: str, folder: Path) -> list[str]:
    """Give the program's row for a build through the wrapper. It stops if the output differs."""
    application = APPLICATIONS[name]
    plain = step(folder / "plain.json", lambda: build_plainly(application.package, folder))
    wrapped = step(folder / "wrapped.json", lambda: build_wrapped(application.package, folder))
    seconds = step(
        folder / "program.json", lambda: time_program(Program(name, "true", application.run), folder)
    )
    return [
        name,
        f"{plain['seconds']:.0f} s, {wrapped['seconds'] / plain['seconds']:.1f}x",
        f"{plain['text'] / 1000:.0f} kB, {wrapped['text'] / plain['text']:.3f}x",
        *(f"{seconds['plain'] / seconds[other]:.2f}x" for other in ("wrapped", "again")),
    ]


def print_causes(loops: Sequence[Mapping[str, Any]], programs: int) -> None:
    """Count the loops that neither LLVM nor the wrapper improves, by what each gives as the cause."""
    scalar = [loop for loop in loops if "width" not in loop["llvm"] and not loop["schedule"]]
    print(f"### {len(scalar)} of {len(loops)} hot loops stay scalar\n")
    for key, heading in ({"llvm": "LLVM"} | _REFUSALS).items():
        rows = []
        for cause, number in Counter(loop[key] for loop in scalar).most_common():
            share = sum(loop["share"] for loop in scalar if loop[key] == cause) / programs
            rows.append([str(number), f"{share:.0%}", cause.removeprefix("scalar: ") or "none is tried"])
        _print_table(["Loops", "Mean share of the time", heading], rows)


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = (f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows))
    print(*lines, "", sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("programs", nargs="*", help=f"of {', '.join(APPLICATIONS)}")
    parser.add_argument("--wrapper", action="store_true", help="also build through the wrapper, and time it")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(APPLICATIONS):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(APPLICATIONS)}")
    folders = {name: options.folder.resolve() / name for name in options.programs or APPLICATIONS}
    print_causes([loop for name, folder in folders.items() for loop in profile(name, folder)], len(folders))
    if options.wrapper:
        rows = (compare(name, folder) for name, folder in folders.items())
        _print_table(["Program", "Build time", "Text size", "Speed-up", "A/A"], rows)


if __name__ == "__main__":
    main()
