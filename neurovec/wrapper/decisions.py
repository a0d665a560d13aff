"""What to do with one compile: recalled from the cache, or worked out in a child process."""

import marshal
import os

from neurovec import cache
from neurovec.wrapper import StepAside, identity, inputs, processes, reasons, stats
from neurovec.wrapper.command import Compile
from neurovec.wrapper.compilers import Compiler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

Edit = tuple[str, int, str, list[tuple[str, int, int, bytes]]]
"""A nest's file as clang names it, its line and its schedule, then the replacements, each after its file."""
Output = tuple[bytes, bytes]
"""What a compile wrote to stdout and stderr."""
Untried = tuple[list[tuple[str, int, int, tuple[int, int]]], bool, float]
"""Hints after their file, line and column; whether their trial forbids reordering; and its most seconds."""

SILENCE: Output = (b"", b"")
_DEFAULT_TIMEOUT_SECONDS = 300


class Decision:
    def __init__(
        self,
        files: list[inputs.Input],
        edits: list[Edit],
        reason: str = "",
        absent: list[str] | None = None,
        outputs: tuple[Output, Output] | None = None,
        appearance: tuple[object, ...] = (),
        headers: bytes | None = None,
        timed_out_after: float = 0,
        flags: list[str] | None = None,
        warnings: list[str] | None = None,
        dropped: list[str] | None = None,
        is_annotated: bool = False,
        untried: Untried | None = None,
    ) -> None:
        self.files = files
        self.edits = edits
        self.reason = reason
        """Why there are no edits."""
        self.absent = absent or []
        """Paths that must stay free."""
        self.outputs = outputs
        """When the hinted compile says the first, plain clang is known to say the second."""
        self.appearance = appearance
        """The terminal that they were said to."""
        self.headers = headers
        """A digest of a list of headers that is known to hold only analysed ones."""
        self.timed_out_after = timed_out_after
        """A time-out is kept, or every build would wait for it, until the user allows longer."""
        self.flags = flags or []
        """What a plan adds to the compile."""
        self.warnings = warnings or []
        """About the plan."""
        self.dropped = dropped or []
        """For the log: the stored hints that no longer pass, and why."""
        self.is_annotated = is_annotated
        """Stored hints are switched off. Those that still pass are among the edits."""
        self.untried = untried
        """What the changed compile has yet to show. Until then, the decision isn't kept."""

    def save(self, name: str) -> None:
        if not self.untried:
            cache.save(name, vars(self))


def key(compiler: Compiler, command: Compile) -> str:
    words = command.words
    sources = [(*source, cache.digest(inputs.contents(source[0]))) for source in command.sources]
    settings = identity.of_settings([name for name, _ in command.sources])
    compiled_by = identity.of_compiler(compiler, words), bool(compiler.launcher)
    return cache.key(compiled_by, settings, os.getcwd(), words, sources)


def recall(name: str) -> Decision | None:
    stored = cache.load(name)
    files = stored and inputs.confirmed(stored["files"])
    if files is None or any(os.access(path, os.F_OK) for path in stored["absent"]):
        return None
    if 0 < stored["timed_out_after"] < timeout():
        return None
    decision = Decision(**stored | {"files": files})
    if files != stored["files"]:
        decision.save(name)
    return decision


def make(name: str, decide: "Callable[[], Decision]") -> Decision:
    """In a child, so that a crash or a hang in libclang can't take the build with it."""

    def work() -> bytes:
        try:
            return marshal.dumps(vars(decide()))
        except StepAside as reason:
            return marshal.dumps(str(reason))
        except Exception as error:
            return marshal.dumps(stats.describe_error(error))

    status, data = processes.fork(work, timeout())
    if status is None:
        raise timed_out(name, "the analysis")
    if status != 0:
        raise StepAside(reasons.CRASHED)
    result = marshal.loads(data)
    if isinstance(result, str):
        raise StepAside(result)
    decision = Decision(**result)
    decision.save(name)
    return decision


def timed_out(name: str, stage: str) -> StepAside:
    Decision([], [], reason := reasons.TIMED_OUT.format(stage=stage), timed_out_after=timeout()).save(name)
    return StepAside(reason)


def timeout() -> float:
    """Seconds for the analysis, and again for the hinted compile."""
    try:
        return min(max(float(os.environ["NEUROVEC_TIMEOUT"]), 0.001), 1e6)
    except (KeyError, ValueError):
        return _DEFAULT_TIMEOUT_SECONDS
