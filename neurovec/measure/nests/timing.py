"""Time the schedules of one nest, and reduce the times to ratios."""

import contextlib
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path

from neurovec.analysis.shape import shape_of
from neurovec.measure.limits import run_limited
from neurovec.measure.nests.build import Build
from neurovec.measure.nests.closures import Closures
from neurovec.measure.nests.job import Enclosure, NestJob, NestTimes, Times
from neurovec.measure.nests.sizes import sizes_for, sizes_for_tiles
from neurovec.measure.nests.state import script
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.clang import Clang
from neurovec.transform.schedule import Schedule

_SECONDS = 120
_SIGNALLED = 128

_Round = tuple[int, list[float]]
"""A placement, and each variant's time there."""


def time_nest(clang: Clang, job: NestJob) -> NestTimes:
    """A hint is timed within as many of its outer loops as can be run."""
    refusal = None
    for enclosure in job.original.enclosures:
        with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
            try:
                return _timed(clang, job, enclosure, Path(folder))
            except RefusedError as error:
                refusal = error.refusal
    return NestTimes(untimed=refusal)


def _timed(clang: Clang, job: NestJob, enclosure: Enclosure, folder: Path) -> NestTimes:
    original, shape = job.original, shape_of(enclosure.tree)
    closures, scripts = Closures(original, enclosure), []
    has_tiles = any(x.untiled != x for x in job.schedules)
    sizes = sizes_for_tiles(shape) if job.untiled else sizes_for(shape, original.usual_trips, has_tiles)
    scripts.append((sizes[0].trips, script(shape, closures, sizes[0].values)))
    for size in sizes[1:]:
        with contextlib.suppress(RefusedError):
            scripts.append((size.trips, script(shape, closures, size.values)))
    variants = [job.untiled, *job.schedules.values(), job.untiled]
    build = Build(clang, original, enclosure, closures, variants, folder)
    if not job.untiled:
        build.check_likeness()

    # The same machine code is a tie, and timing it twice would turn noise into a gain.
    distinct, twins = {build.digest(0): 0}, {}
    for number, (schedule, checked) in enumerate(job.schedules.items(), start=1):
        if schedule.is_rewrite or schedule.took_effect(
            build.copies(number, checked.draft.subject.site.place)
        ):
            twins[schedule] = distinct.setdefault(build.digest(number), number)
    numbers = [*distinct.values(), len(job.schedules) + 1]
    (path := folder / "script").write_text("".join(f"{text};" for _, text in scripts))
    ran, is_same, rounds = _run(build.link(numbers), path, job.seed)

    def times(column: int, reorders_fp: bool = False) -> Times:
        if not reorders_fp and not all(flags[column] for flags in is_same):
            return Times("wrong-output")
        choose, score = (tuple(_ratio(own[half::2], column) for own in rounds) for half in (0, 1))
        return Times("timed", choose, score)

    schedules = {
        x: times(numbers.index(twins[x]), checked.legal.reorders_fp) if x in twins else Times("ignored")
        for x, checked in job.schedules.items()
    }
    hints = {} if original.site.is_whole else {Schedule(): 0} | twins
    codes = {x: code for x, number in hints.items() if (code := build.machine_code(number))}
    return NestTimes([scripts[number][0] for number in ran], schedules, times(len(numbers) - 1), codes=codes)


def _run(program: Path, path: Path, seed: int) -> tuple[list[int], list[list[bool]], list[list[_Round]]]:
    """The sizes that ran, and for each whether the variants wrote the same, and its rounds."""
    done = run_limited([program, path, str(seed)], _SECONDS)
    ran, is_same, rounds = [], [], list[list[_Round]]()
    for label, first, *rest in map(str.split, done.stdout.splitlines()):
        if label == "size":
            ran.append(int(first))
            rounds.append([])
        elif label == "same":
            is_same.append([flag == "1" for flag in (first, *rest)])
        else:
            rounds[-1].append((int(first), list(map(float, rest))))
    if done.timed_out or done.returncode == _SIGNALLED + signal.SIGXCPU:
        raise RefusedError(Reason.KERNEL_TIMED_OUT())
    if done.returncode == _SIGNALLED + signal.SIGILL:
        raise RefusedError(Reason.CPU_CANT_RUN())
    if 2 * len(ran) < path.read_text().count(";"):
        raise RefusedError(Reason.KERNEL_CRASHED(status=done.returncode))
    return ran, is_same, rounds


def _ratio(rounds: Sequence[_Round], column: int) -> int:
    """Over all placements, by the least time in each, since a disturbance can only add to one."""
    placements = {placement for placement, _ in rounds}
    own, plain = (
        sum(min(times[x] for at, times in rounds if at == placement) for placement in placements)
        for x in (column, 0)
    )
    return max(1, round(1000 * own / plain))
