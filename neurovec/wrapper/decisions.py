"""What to do with one compile: recalled from the cache, or worked out in a child process."""

import marshal
import os

from neurovec.wrapper import StepAside, cache, identity, inputs, processes, stats
from neurovec.wrapper.command import Compile
from neurovec.wrapper.compilers import Compiler

Edit = tuple[str, int, bytes, int, str]
"""A file as clang names it, an offset, the bytes to add there, the loop's line, and the hint."""
Output = tuple[bytes, bytes]
"""What a compile wrote to stdout and stderr."""

SILENCE: Output = (b"", b"")
_DEFAULT_TIMEOUT_SECONDS = 300


class Decision:
    def __init__(
        self,
        files: list[inputs.Input],
        edits: list[Edit],
        reason: str = "",
        outputs: tuple[Output, Output] | None = None,
        headers: bytes | None = None,
    ) -> None:
        self.files = files
        self.edits = edits
        self.reason = reason
        """Why there are no edits."""
        self.outputs = outputs
        """When the hinted compile says the first, plain clang is known to say the second."""
        self.headers = headers
        """A digest of the names of the headers that the first hinted compile read."""

    def save(self, name: str) -> None:
        cache.save(name, vars(self))


def key(compiler: Compiler, command: Compile) -> str:
    words = [word for option in command.flags for word in option]
    sources = [(*source, cache.digest(inputs.contents(source[0]))) for source in command.sources]
    settings = identity.of_settings(command.sources[0][0])
    return cache.key(identity.of_compiler(compiler, words), settings, os.getcwd(), words, sources)


def recall(name: str) -> Decision | None:
    stored = cache.load(name)
    files = stored and inputs.confirmed(stored["files"])
    if files is None:
        return None
    decision = Decision(**stored | {"files": files})
    if files != stored["files"]:
        decision.save(name)
    return decision


def make(name: str, compiler: Compiler, command: Compile) -> Decision:
    """In a child, so that a crash or a hang in libclang can't take the build with it."""

    def work() -> bytes:
        try:
            from neurovec.wrapper import scan

            decision = scan.without_loops(command)
            if decision is None:
                from neurovec.wrapper import analysis

                decision = analysis.analyse(compiler, command)
            return marshal.dumps(vars(decision))
        except StepAside as reason:
            return marshal.dumps(str(reason))
        except Exception as error:
            return marshal.dumps(stats.describe_error(error))

    status, data = processes.fork(work, timeout())
    if status != 0:
        raise StepAside("time-out in the analysis" if status is None else "error: the analysis crashed")
    result = marshal.loads(data)
    if isinstance(result, str):
        raise StepAside(result)
    decision = Decision(**result)
    decision.save(name)
    return decision


def timeout() -> float:
    """Seconds for the analysis, and again for the hinted compile."""
    try:
        return min(max(float(os.environ["NEUROVEC_TIMEOUT"]), 0.001), 1e6)
    except (KeyError, ValueError):
        return _DEFAULT_TIMEOUT_SECONDS
