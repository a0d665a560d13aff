"""The steps of `neurovec tune`, from the first build to the confirmed plan."""

import contextlib
import fcntl
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from neurovec import cache
from neurovec.atomic import Replacing
from neurovec.cpu import cpu_name
from neurovec.errors import NeurovecError, counted
from neurovec.files import require_writable_folder
from neurovec.plan import Plan, save_tuned
from neurovec.toolchain import profile
from neurovec.toolchain.database import Unit
from neurovec.tune import ratios, report
from neurovec.tune.building import Builder, SlowBuildError
from neurovec.tune.commands import failure
from neurovec.tune.history import RETRY_FACTOR, History
from neurovec.tune.hotspots import Hotspot, HotspotFinder
from neurovec.tune.options import Options
from neurovec.tune.sampling import ELSEWHERE, Sampler, Samples
from neurovec.tune.search import Choice, Search, is_default, is_profitable
from neurovec.tune.trials import Trials
from neurovec.tune.workload import RejectedError, Runner
from neurovec.wrapper.driving import source_digests

_MIN_TIME_SHARE, _MIN_SAMPLES = 0.004, 10
_MIN_HEAT_ALONE = 0.02
"""Timing a whole program can't see a smaller loop."""
_COUNTING_SLOWDOWN = 5
_PRUNING_PAIRS, _MOST_PAIRS = 8, 41
_CONFIRMING_SHARE = 0.2
_FEWEST_RUNS = 32
"""So many cover the baseline, the profile, one round and the confirmation."""
_RETRYING = (
    f"What took over its share is tried again once --budget, and any --timeout, is {RETRY_FACTOR}x as large."
)
_NO_OUTPUT = (
    "warning: --run prints nothing, so only its exit status is compared. If it writes a file, add"
    " `&& cksum FILE` to it, or give --check"
)


@dataclass(frozen=True)
class Result:
    plan: Plan
    speedup: float | None = None
    interval: tuple[float, float] | None = None
    """These are what the best choices gave, even if that was too little to keep them."""
    untried: int = 0
    tried: int = 0
    lines: Sequence[str] = ()
    """The plan's entries and their rivals, in words."""
    notes: Sequence[str] = ()
    """What another run could gain, with other options."""
    is_saved: bool = True


def tune(options: Options) -> Result:
    """Search for a plan, and save it. After an interruption it saves the best choices so far."""
    if options.output.exists():
        Plan.load(options.output)  # Anything but a plan there isn't ours to replace.
    require_writable_folder(options.output)
    options.clang.tool("llvm-profdata")
    finder, deadline = HotspotFinder(options), time.monotonic() + options.budget
    with _locked_folder() as folder, tempfile.TemporaryDirectory(prefix="neurovec-") as name:
        scratch = Path(name).resolve()
        builder = Builder(options, scratch)
        try:
            result = _Tuning(options, builder, scratch, deadline).run(finder, folder)
        finally:
            builder.finish()
    if not save_tuned(result.plan, options.output):
        options.say(f"note: the earlier plan in {options.output} is left as it is")
        return replace(result, is_saved=False)
    return result


@dataclass
class _Tuning:
    options: Options
    builder: Builder
    scratch: Path
    deadline: float

    def run(self, finder: HotspotFinder, folder: Path) -> Result:
        self._say("Building the baseline.")
        self.builder.build_baseline()
        units = self._units()
        options = self.options
        runner = Runner(
            options.workload,
            self.scratch,
            options.timeout,
            self._check_budget,
            options.share,
            options.fp_reorder,
        )
        if not runner.sees_results:
            self._say(_NO_OUTPUT)
        self._say(f"The workload takes {runner.wall_seconds:.2f} s, and varies by {runner.spread:.1%}.")
        state = self._state_folder(folder, units)
        history = History.load(saved := state / "history.json")
        history.retry_timeouts(options.share)
        try:
            hotspots = finder.find(units, self._profile(runner, state / "merged.profdata"), history)
            history.save(saved)
            sampler, shares = self._time_shares(runner, hotspots)
            minor = [hotspot for hotspot in hotspots if hotspot.default and hotspot not in shares]
            search = Search(shares, sampler is not None, history, minor)
            trials = Trials(
                self.builder, runner, sampler, search, options, self.deadline, finder.choosing_seconds
            )
            result = self._choose(trials, saved)
        finally:
            history.save(saved)
        if not (untried := len(search.untried())):
            shutil.rmtree(state)
            if history.timeouts:  # The next search starts afresh, but needn't wait for these again.
                state.mkdir()
                History(timeouts=history.timeouts).save(saved)
        notes = list(report.rejection_lines(search))
        notes += [_RETRYING] * bool(history.timeouts)
        return replace(result, untried=untried, tried=_count_tried(history), notes=notes)

    def _choose(self, trials: Trials, history: Path) -> Result:
        search = trials.search
        loops = counted(len({(x.lines, x.offsets) for x in search.shares if x.lines}), "hot loop")
        functions = counted(sum(hotspot.lines is None for hotspot in search.shares), "function")
        self._say(f"Trying schedules on {loops}, and Polly on {functions}.")
        if done := _count_tried(search.history):
            self._say(f"Resuming: {counted(done, 'choice')} tried already.")
        try:
            self._search(trials, history)
            self._prune(trials)
            return self._confirm(trials, search.best())
        except (KeyboardInterrupt, SystemExit):
            plan = search.plan(search.best(), self._about() | {"speedup": None})
            if plan.paths and save_tuned(plan, self.options.output):
                self._say(f"Interrupted. {self.options.output} has the best choices so far, unconfirmed.")
            self._say("Run the same command to go on.")
            raise

    def _say(self, text: str) -> None:
        self.options.say(text)

    def _left(self) -> float:
        return self.deadline - time.monotonic()

    def _check_budget(self, run_seconds: float) -> None:
        if (missing := _FEWEST_RUNS * run_seconds + self.builder.baseline.seconds - self._left()) > 0:
            raise NeurovecError(
                f"--build takes {self.builder.baseline.seconds:.0f} s and --run {run_seconds:.1f} s, which"
                f" needs a --budget of at least {1.5 * (self.options.budget + missing):.0f}, or a shorter"
                " workload"
            )

    def _units(self) -> list[Unit]:
        commands = [command for command in self.builder.baseline.commands if command.units]
        obstacles = Counter(command.obstacle for command in commands if command.obstacle)
        if obstacles.total() == len(commands):
            reason = obstacles.most_common(1)[0][0]
            raise NeurovecError(f"no compile of --build can take hints, which need -O2 or -O3: {reason}")
        for reason, count in obstacles.most_common():
            self._say(f"note: {count} of {len(commands)} compiles are left alone: {reason}")
        return list({unit: None for command in commands if not command.obstacle for unit in command.units})

    def _state_folder(self, folder: Path, units: list[Unit]) -> Path:
        """Find the folder with an earlier run's results, which hold for the same commands and sources."""
        sources = sorted((str(unit.path), unit.flags, source_digests(unit)) for unit in units)
        options = self.options
        conditions = (options.workload, options.sampling, options.clang, options.fp_reorder, cpu_name())
        state = folder / cache.key(*conditions, sources)
        for other in (child for child in folder.iterdir() if child.is_dir() and child != state):
            shutil.rmtree(other)
        state.mkdir(exist_ok=True)
        return state

    def _profile(self, runner: Runner, merged: Path) -> Path:
        if merged.exists():
            return merged
        self._say("Building and running with counters, to find the hot loops.")
        self.builder.build_counting()
        (raw := self.scratch / "profiles").mkdir()
        done = runner.run_unchecked({"LLVM_PROFILE_FILE": f"{raw}/%m.profraw"}, _COUNTING_SLOWDOWN)
        self.builder.artifacts.install(self.builder.baseline.snapshot)
        if done.returncode:
            raise NeurovecError(failure("--run, with -fprofile-instr-generate,", done))
        if not (files := [path for path in sorted(raw.iterdir()) if path.stat().st_size]):
            raise NeurovecError(
                "--run wrote no profile: it must run what --build makes, and let it exit normally"
            )
        with Replacing(merged) as partial:
            profile.merge(self.options.clang, files, Path(partial))
        return merged

    def _time_shares(
        self, runner: Runner, hotspots: list[Hotspot]
    ) -> tuple[Sampler | None, dict[Hotspot, float]]:
        """Keep the hotspots that matter, each with the share of the time that its speed-ups apply to."""
        alone: dict[Hotspot, float] = {hotspot: 1 for hotspot in hotspots if hotspot.heat >= _MIN_HEAT_ALONE}
        if not hotspots or not self.options.sampling:
            return None, alone
        try:
            sampler = Sampler(self.options.clang, runner, self.scratch)
            samples = sum((sampler.run(self.builder.baseline.snapshot) for _ in range(2)), Samples())
            loops = [hotspot for hotspot in alone if hotspot.lines]
            # A function for Polly may rightly have none, if every call of it was inlined.
            is_seen = (
                any(loop.samples(samples) for loop in loops) if loops else any(at.lines for at in samples)
            )
            if not is_seen:
                raise NeurovecError("no sample falls in a hot loop; the program may be stripped or static")
        except (NeurovecError, RejectedError) as error:
            self._say(f"note: choices are timed one at a time, since sampling fails here: {error}")
            return None, alone
        own = max(1, samples.total() - samples[ELSEWHERE])  # Waiting threads are sampled too.
        least = max(2 * _MIN_SAMPLES, _MIN_TIME_SHARE * own)
        return sampler, {
            hotspot: count / own for hotspot in hotspots if (count := hotspot.samples(samples)) >= least
        }

    def _search(self, trials: Trials, history: Path) -> None:
        search, pair_seconds, rounds = trials.search, 2.2 * trials.runner.wall_seconds, 0
        confirming = self._confirming_seconds(pair_seconds)
        while True:
            # As long on runs as on the build, within limits.
            pairs = max(2 if search.is_sampled else 4, min(8, round(trials.build_seconds / pair_seconds)))
            one_round = trials.build_seconds + pairs * pair_seconds
            ending = (
                2 * trials.build_seconds + (_PRUNING_PAIRS + ratios.MIN_PAIRS) * pair_seconds + confirming
            )
            spare = (self._left() - ending * bool(rounds and search.best())) / one_round
            untried, unsettled = search.untried(), search.unsettled()
            pending = (untried + unsettled) if spare > 2 else (unsettled + untried)
            pending.sort(key=lambda choice: not is_default(choice) or choice in unsettled)
            if spare < 1 or not pending:
                return
            choices, rounds = search.together(pending), rounds + 1
            progress = f"{len(choices)} of {counted(len(pending), 'open choice')}"
            self._say(f"Round {rounds}: timing {progress}, {self._left():.0f} s left.")
            for entry, speedups in trials.measure(choices, pairs).items():
                search.record(entry, speedups)
            search.history.save(history)

    def _confirming_seconds(self, pair_seconds: float) -> float:
        return min(_MOST_PAIRS * pair_seconds, _CONFIRMING_SHARE * self.options.budget)

    def _prune(self, trials: Trials) -> None:
        """Time the winners on fresh runs. One that doesn't gain there gives way to the runner-up."""
        search, pair_seconds, seen = trials.search, 2.2 * trials.runner.wall_seconds, list[Choice]()
        first = search.best()
        while pending := [
            choice
            for choice in search.best()
            if choice[0] in search.shares and choice not in seen and not search.has_timed_out(choice[1])
        ]:
            group = search.together(pending)
            spare = self._left() - 2 * trials.build_seconds - ratios.MIN_PAIRS * pair_seconds
            spare -= 0 if group[0] in first else self._confirming_seconds(pair_seconds)
            if (pairs := min(_PRUNING_PAIRS, int(spare / pair_seconds))) < _PRUNING_PAIRS / 2:
                return  # The confirmation still times them together.
            self._say(f"Timing {counted(len(group), 'winner')} again.")
            seen += group
            fresh = trials.measure(group, pairs)
            for choice in (choice for choice in group if choice[1] in fresh):
                search.record(choice[1], fresh[choice[1]])
                if not is_profitable(fresh[choice[1]]):
                    search.drop(choice[1])

    def _confirm(self, trials: Trials, choices: list[Choice]) -> Result:
        """Time the whole plan. If that shows no gain, the plan falls back on the wrapper's defaults."""
        search = trials.search
        if not (affordable := [choice for choice in choices if not search.has_timed_out(choice[1])]):
            return self._result(search, choices)
        try:
            built = trials.build(affordable)
            # The count is fixed beforehand: stopping at a good moment would make noise a gain.
            pairs = max(
                ratios.MIN_PAIRS, min(_MOST_PAIRS, int(self._left() / (2.2 * trials.runner.wall_seconds)))
            )
            self._say(f"Confirming {counted(len(affordable), 'choice')} together, on {pairs} pairs of runs.")
            speedups = trials.whole_program(built, pairs)
        except SlowBuildError as error:
            self._say(f"note: the choices can't be confirmed together: {error}")
            return self._result(search, search.defaults())
        except RejectedError as error:
            self._say(f"rejected the choices together: {error}")
            # First go the choices that have never run, and then those that the wrapper wouldn't make.
            timed, defaults = (
                [x for x in own if search.speedup(x[1])] for own in (choices, search.defaults())
            )
            return self._confirm(trials, next((x for x in (timed, defaults) if x != choices), []))
        speedup, interval = median(speedups), ratios.interval(speedups)
        if interval[0] > 1:
            figures = {"speedup": round(speedup, 3), "interval": [round(bound, 3) for bound in interval]}
            result = self._result(search, choices, figures)
        else:
            are_slower = interval[1] < 1 and all(map(is_default, choices))
            result = self._result(search, [] if are_slower else search.defaults())
        return replace(result, speedup=speedup, interval=interval)

    def _result(
        self, search: Search, choices: list[Choice], figures: dict[str, object] | None = None
    ) -> Result:
        plan = search.plan(choices, {**self._about(), "speedup": None, **(figures or {})})
        return Result(plan, lines=list(report.choice_lines(search, choices)))

    def _about(self) -> dict[str, object]:
        return {"cpu": cpu_name(), "clang": self.options.clang.version}


def _count_tried(history: History) -> int:
    return len(history.speedups.keys() | history.rejected.keys())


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
