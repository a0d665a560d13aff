"""The steps of `neurovec tune`, from the first build to the confirmed plan."""

import contextlib
import fcntl
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from neurovec import cache
from neurovec.cpu import cpu_name
from neurovec.errors import NeurovecError
from neurovec.plan import Plan
from neurovec.toolchain import arguments, profile
from neurovec.toolchain.database import Unit
from neurovec.tune import ratios
from neurovec.tune.building import Builder
from neurovec.tune.sampling import ELSEWHERE, Sampler, Samples
from neurovec.tune.search import Choice, History, Search, pays
from neurovec.tune.spots import HotSpot, Scout
from neurovec.tune.trials import Trials
from neurovec.tune.workload import RejectedError, Runner, Workload
from neurovec.wrapper.scan import project_files

_MIN_TIME_SHARE, _MIN_SAMPLES = 0.004, 10
_MIN_HEAT_ALONE = 0.02
"""Timing a whole program can't see a smaller loop."""
_COUNTING_PATIENCE = 5
_PRUNING_PAIRS, _MOST_PAIRS = 8, 41
_CONFIRMING_SHARE = 0.2
_FEWEST_RUNS = 32
"""For the baseline, the profile, one round and the confirmation."""
_BLIND = (
    "warning: --run prints nothing, so only its exit status is compared. If it writes a file, add"
    " `&& cksum FILE` to it, or give --check"
)


@dataclass(frozen=True)
class Options:
    build: str
    workload: Workload
    scout: Scout
    budget: float
    timeout: float
    clean: str | None = None
    samples: bool = True


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    speedup: float | None = None
    interval: tuple[float, float] | None = None
    """Of the best choices, even if that was too little to keep them."""
    untried: int = 0
    tried: int = 0


def tune(options: Options, keep: Callable[[Plan], None]) -> Outcome:
    """If it is interrupted, `keep` is given the best choices so far."""
    deadline, scout = time.monotonic() + options.budget, options.scout
    with _locked_folder() as folder, tempfile.TemporaryDirectory(prefix="neurovec-") as name:
        scratch = Path(name).resolve()
        builder = Builder(
            options.build, options.clean, scout.clang, scout.fp_reorder, scratch, options.timeout
        )
        try:
            return _Tuning(options, builder, scratch, deadline).run(folder, keep)
        finally:
            builder.finish()


@dataclass
class _Tuning:
    options: Options
    builder: Builder
    scratch: Path
    deadline: float

    def run(self, folder: Path, keep: Callable[[Plan], None]) -> Outcome:
        self._say("Building the baseline.")
        self.builder.build_baseline()
        units = self._units()
        runner = Runner(self.options.workload, self.scratch, self.options.timeout, self._afford)
        if not runner.sees_results:
            self._say(_BLIND)
        self._say(f"The workload takes {runner.wall_seconds:.2f} s, and varies by {runner.spread:.1%}.")
        state = self._state_folder(folder, units)
        spots = self.options.scout.hot_spots(units, self._profile(runner, state / "merged.profdata"))
        sampler, shares = self._weigh(runner, spots)
        search = Search(shares, sampler is not None, History.load(state / "history.json"))
        loops = sum(spot.lines is not None for spot in shares)
        self._say(f"Trying hints on {loops} hot loops, and Polly on {len(shares) - loops} functions.")
        if done := len(search.history.speedups) + len(search.history.rejected):
            self._say(f"Resuming: {done} choices have been tried already.")
        trials = Trials(self.builder, runner, sampler, search, self._say)
        try:
            self._search(trials, state / "history.json")
            outcome = self._confirm(trials, self._prune(trials))
        except (KeyboardInterrupt, SystemExit):
            keep(search.plan(search.best(), self._about() | {"speedup": None}))
            raise
        finally:
            search.history.save(state / "history.json")
        if not (untried := len(search.untried())):
            shutil.rmtree(state)
        return replace(
            outcome, untried=untried, tried=len(search.history.speedups) + len(search.history.rejected)
        )

    def _say(self, text: str) -> None:
        self.options.scout.say(text)

    def _left(self) -> float:
        return self.deadline - time.monotonic()

    def _afford(self, run_seconds: float) -> None:
        if (missing := _FEWEST_RUNS * run_seconds + self.builder.baseline.seconds - self._left()) > 0:
            raise NeurovecError(
                f"--build takes {self.builder.baseline.seconds:.0f} s and --run {run_seconds:.1f} s, which"
                f" needs a --budget of at least {1.5 * (self.options.budget + missing):.0f}, or a shorter"
                " workload"
            )

    def _units(self) -> list[Unit]:
        commands = [each for each in self.builder.baseline.commands if each.units]
        obstacles = Counter(each.obstacle for each in commands if each.obstacle)
        if obstacles.total() == len(commands):
            reason = obstacles.most_common(1)[0][0]
            raise NeurovecError(f"no compile of --build can take hints, which need -O2 or -O3: {reason}")
        for reason, count in obstacles.most_common():
            self._say(f"note: {count} of {len(commands)} compiles are left alone: {reason}")
        return list({unit: None for each in commands if not each.obstacle for unit in each.units})

    def _state_folder(self, folder: Path, units: list[Unit]) -> Path:
        """What an earlier run learnt holds while the commands and the sources are the same."""
        sources = sorted((str(unit.path), unit.flags, _digests(unit)) for unit in units)
        scout, workload = self.options.scout, self.options.workload
        state = folder / cache.key(
            workload, self.options.samples, scout.clang, scout.fp_reorder, cpu_name(), sources
        )
        for other in (each for each in folder.iterdir() if each.is_dir() and each != state):
            shutil.rmtree(other)
        state.mkdir(exist_ok=True)
        return state

    def _profile(self, runner: Runner, merged: Path) -> Path:
        if merged.exists():
            return merged
        self._say("Building and running with counters, to find the hot loops.")
        self.builder.build_counting()
        (raw := self.scratch / "profiles").mkdir()
        done = runner.run_unchecked({"LLVM_PROFILE_FILE": f"{raw}/%m.profraw"}, _COUNTING_PATIENCE)
        self.builder.products.install(self.builder.baseline.snapshot)
        if done.status != 0:
            raise NeurovecError(done.failure("--run, with -fprofile-instr-generate,"))
        if not (files := [path for path in sorted(raw.iterdir()) if path.stat().st_size]):
            raise NeurovecError(
                "--run wrote no profile: it must run what --build makes, and let it exit normally"
            )
        profile.merge(self.options.scout.clang, files, partial := merged.with_suffix(".partial"))
        return partial.replace(merged)

    def _weigh(self, runner: Runner, spots: list[HotSpot]) -> tuple[Sampler | None, dict[HotSpot, float]]:
        """The spots that matter, each with its share of the time that its speed-ups will be about."""
        alone: dict[HotSpot, float] = {spot: 1 for spot in spots if spot.heat >= _MIN_HEAT_ALONE}
        if not spots or not self.options.samples:
            return None, alone
        try:
            sampler = Sampler(self.options.scout.clang, runner, self.scratch)
            samples = sum((sampler.run(self.builder.baseline.snapshot) for _ in range(2)), Samples())
            loops = [spot for spot in alone if spot.lines]
            # A function for Polly may rightly have none, if every call of it was inlined.
            is_seen = any(x.samples(samples) for x in loops) if loops else any(x.lines for x in samples)
            if not is_seen:
                raise NeurovecError("no sample falls in a hot loop; the program may be stripped or static")
        except (NeurovecError, RejectedError) as error:
            self._say(f"note: choices are timed one at a time, since sampling fails here: {error}")
            return None, alone
        own = max(1, samples.total() - samples[ELSEWHERE])  # Waiting threads are sampled too.
        least = max(2 * _MIN_SAMPLES, _MIN_TIME_SHARE * own)
        return sampler, {spot: count / own for spot in spots if (count := spot.samples(samples)) >= least}

    def _search(self, trials: Trials, history: Path) -> None:
        search, pair_seconds, rounds = trials.search, 2.2 * trials.runner.wall_seconds, 0
        confirming = min(_MOST_PAIRS * pair_seconds, _CONFIRMING_SHARE * self.options.budget)
        while True:
            # As long on runs as on the build, within limits.
            pairs = max(2 if search.tells_apart else 4, min(8, round(trials.build_seconds / pair_seconds)))
            one_round = trials.build_seconds + pairs * pair_seconds
            ending = (
                2 * trials.build_seconds + (_PRUNING_PAIRS + ratios.MIN_PAIRS) * pair_seconds + confirming
            )
            spare = (self._left() - ending * bool(rounds and search.best())) / one_round
            untried, unsettled = search.untried(), search.unsettled()
            pending = (untried + unsettled) if spare > 2 else (unsettled + untried)
            if spare < 1 or not pending:
                return
            choices, rounds = search.together(pending), rounds + 1
            self._say(
                f"Round {rounds}: timing {len(choices)} of {len(pending)} choices, {self._left():.0f} s left."
            )
            for entry, speedups in trials.measure(choices, pairs).items():
                search.record(entry, speedups)
            search.history.save(history)

    def _prune(self, trials: Trials) -> list[Choice]:
        """The best choices that pay on fresh runs, too."""
        search, kept = trials.search, list[Choice]()
        if pending := search.best():
            self._say(f"Timing the {len(pending)} best choices again.")
        while pending:
            group = search.together(pending)
            pending = [each for each in pending if each not in group]
            pair_seconds = 2.2 * trials.runner.wall_seconds
            spare = self._left() - 2 * trials.build_seconds - ratios.MIN_PAIRS * pair_seconds
            if (pairs := min(_PRUNING_PAIRS, int(spare / pair_seconds))) < _PRUNING_PAIRS / 2:
                return kept + group + pending  # The confirmation still judges them together.
            fresh = trials.measure(group, pairs)
            kept += [each for each in group if pays(fresh.get(each[1], ()))]
            for entry, speedups in fresh.items():
                search.record(entry, speedups)
        return kept

    def _confirm(self, trials: Trials, choices: list[Choice]) -> Outcome:
        if not choices:
            return Outcome(Plan(about=self._about()))
        try:
            built = trials.build(choices)
            # The count is fixed beforehand: stopping at a good moment would make noise a gain.
            pairs = max(
                ratios.MIN_PAIRS, min(_MOST_PAIRS, int(self._left() / (2.2 * trials.runner.wall_seconds)))
            )
            self._say(f"Confirming {len(choices)} choices together, on {pairs} pairs of runs.")
            speedups = trials.whole_program(built, pairs)
        except RejectedError as error:
            self._say(f"rejected the choices together: {error}")
            return Outcome(Plan(about=self._about()))
        speedup, interval = median(speedups), ratios.interval(speedups)
        if interval[0] <= 1:
            return Outcome(Plan(about=self._about()), speedup, interval)
        result = {"speedup": round(speedup, 3), "interval": [round(each, 3) for each in interval]}
        return Outcome(trials.search.plan(choices, self._about() | result), speedup, interval)

    def _about(self) -> dict[str, object]:
        return {"cpu": cpu_name(), "clang": self.options.scout.clang.version}


def _digests(unit: Unit) -> list[bytes]:
    with contextlib.chdir(unit.directory):
        return [
            cache.digest(text)
            for _, text in project_files([str(unit.path)], arguments.options(list(unit.flags)))
        ]


@contextlib.contextmanager
def _locked_folder() -> Iterator[Path]:
    folder = Path(cache.folder(), "tune", cache.key(str(Path.cwd())))
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NeurovecError("another `neurovec tune` is building in this folder") from None
        yield folder
