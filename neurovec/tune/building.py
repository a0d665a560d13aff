"""Run the user's build through the wrapper, under a plan, and see to it that the plan reaches the program."""

import glob
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurovec.errors import NeurovecError, shown
from neurovec.files import is_compiled
from neurovec.plan import Plan
from neurovec.toolchain import arguments
from neurovec.toolchain.database import Unit
from neurovec.tune.artifacts import Artifacts, Snapshot, backdate, backdated
from neurovec.tune.commands import failure, run_shell
from neurovec.tune.options import Options
from neurovec.tune.workload import RejectedError, TooSlowError
from neurovec.wrapper import driving

_NOTHING_COMPILED = (
    "--build compiled nothing through $CC, $CXX or a compiler on PATH. If it is configured for another"
    " compiler, configure a new build folder inside --build; if it is up to date, give --clean CMD"
)
_CONFIGURE_FOLDERS = {"CMakeFiles", "meson-private"}


class SlowBuildError(TooSlowError):
    """A candidate's build was stopped, which says nothing of its speed."""


@dataclass(frozen=True)
class Command:
    """One call of the compiler."""

    units: tuple[Unit, ...]
    outputs: tuple[Path, ...]
    obstacle: str | None
    """Why the wrapper steps aside."""
    links: bool


@dataclass
class Build:
    snapshot: Snapshot
    commands: list[Command]
    seconds: float
    hinted: set[tuple[Path, int]] = field(default_factory=set)
    flags: str = ""
    """The compiler flags that the plan added."""


class Builder:
    def __init__(self, options: Options, scratch: Path) -> None:
        self._command, self._clean, self._timeout = options.build, options.clean, options.timeout
        self._plan, self._journal = scratch / "plan.json", scratch / "journal"
        self.artifacts = Artifacts(Path.cwd(), scratch)
        self._variables = driving.environment(
            options.clang, self._plan, self._journal, options.fp_reorder
        ) | {
            "CCACHE_DISABLE": "1",
            "LLVM_PROFILE_FILE": str(scratch / "unused.profraw"),  # A build may run what it has built.
        }
        self.baseline = Build({}, [], 0)

    def build_baseline(self) -> None:
        self.baseline = self._build_all(driving.SAMPLING, "--build")

    def build_counting(self) -> Build:
        return self._build_all(driving.COUNTING, "--build, with -fprofile-instr-generate,")

    def build(self, plan: Plan, affected: Collection[Unit], limit: float) -> Build:
        """Compile these units again under the plan and relink, in `limit` seconds. Raises RejectedError."""
        self.artifacts.install(self.baseline.snapshot)
        commands = [
            command for command in self.baseline.commands if not set(command.units).isdisjoint(affected)
        ]
        outputs = [path for command in commands for path in command.outputs]
        # A Makefile may not know that a program depends on a library.
        linked = [path for command in self.baseline.commands if command.links for path in command.outputs]
        for _ in ("backdated", "deleted"):
            earlier = _unfinished(outputs)
            try:
                with backdated([*outputs, *linked]):
                    built = self._run(plan, driving.SAMPLING, "the build", min(limit, self._timeout))
            except SlowBuildError:
                for path in _unfinished(outputs) - earlier:
                    path.unlink(missing_ok=True)
                raise
            if not (missed := set(affected) - {unit for command in built.commands for unit in command.units}):
                built.snapshot = {**self.baseline.snapshot, **built.snapshot}
                return built
            for path in filter(is_compiled, outputs):  # This build doesn't go by times.
                path.unlink()
        raise NeurovecError(
            f"--build doesn't compile {shown(missed.pop().path)} again, or not with the same flags;"
            " make it clean first, as in `make clean && make`"
        )

    def finish(self) -> None:
        """Leave the baseline's program, and have the next build start afresh."""
        self.artifacts.install(self.baseline.snapshot)
        backdate(path for command in self.baseline.commands for path in command.outputs)

    def _build_all(self, mode: dict[str, str], what: str) -> Build:
        if self._clean and (done := run_shell(self._clean, self._variables, self._timeout)).returncode:
            raise NeurovecError(failure("--clean", done))
        try:
            with backdated([*self.artifacts.signatures(), *self.baseline.snapshot]):
                built = self._run(Plan(), mode, what, self._timeout)
        except RejectedError as error:
            raise NeurovecError(str(error)) from None
        if not any(command.units for command in built.commands):
            raise NeurovecError(_NOTHING_COMPILED)
        return built

    def _run(self, plan: Plan, mode: dict[str, str], what: str, limit: float) -> Build:
        plan.save(self._plan)
        self._journal.write_bytes(b"")
        before = self.artifacts.signatures()
        done = run_shell(self._command, self._variables | mode, limit)
        if done.timed_out and limit < self._timeout:
            raise SlowBuildError(f"{what} took over its share of the budget, {limit:.0f} s")
        if done.returncode:
            raise (SlowBuildError if done.timed_out else RejectedError)(failure(what, done))
        records = driving.read_journal(self._journal)
        commands = [_read(call) for call in records if call.directory]
        changed = [path for path, now in self.artifacts.signatures().items() if now != before.get(path)]
        written = dict.fromkeys([*(path for command in commands for path in command.outputs), *changed])
        hinted = {(Path(name), line) for record in records for name, line in record.hinted}
        flags = " ".join(flag for record in records for flag in record.flags)
        return Build(self.artifacts.keep(written), commands, done.seconds, hinted, flags)


def _unfinished(outputs: Sequence[Path]) -> set[Path]:
    """Find the files that clang writes in place of these, and leaves behind if it is killed."""
    patterns = (
        (path.parent, f"{glob.escape(path.stem)}-{'[0-9a-f]' * 8}{path.suffix}.tmp") for path in outputs
    )
    return {found for folder, pattern in patterns for found in folder.glob(pattern)}


def _read(call: driving.Record) -> Command:
    directory, groups = Path(call.directory), arguments.options(call.arguments)
    names = [
        name
        for name, *_ in groups
        if not name.startswith("-") and Path(name).suffix in arguments.SOURCE_LANGUAGES
    ]
    # A source that is gone, or that CMake or Meson wrote, was a test of the compiler.
    is_real = directory.is_dir() and _CONFIGURE_FOLDERS.isdisjoint(directory.parts)
    paths = (directory / name for name in names if is_real)
    sources = [path for path in paths if path.is_file() and _CONFIGURE_FOLDERS.isdisjoint(path.parts)]
    units = tuple(Unit.from_arguments(path, directory, call.arguments, call.is_cxx) for path in sources)
    outputs = tuple((directory / name).resolve() for name in _outputs(groups, names))
    return Command(units, outputs, driving.why_plain(call) if units else None, ["-c"] not in groups)


def _outputs(groups: Sequence[list[str]], sources: Sequence[str]) -> list[str]:
    if named := [value[0] if value else name[2:] for name, *value in groups if name.startswith("-o")]:
        return named[-1:]
    if ["-c"] in groups:
        return [f"{Path(name).stem}.o" for name in sources]
    return ["a.out"] * any(not name.startswith("-") for name, *_ in groups)
