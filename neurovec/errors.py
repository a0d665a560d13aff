"""Errors that the user can act on. The command line prints them without a traceback."""

import errno
from pathlib import Path

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RuntimeError)
"""What making sense of a damaged file may raise. Nesting that is too deep gives the last."""


class NeurovecError(Exception):
    """Bad input or a missing tool. The message names the cause."""


class MachineError(NeurovecError):
    """A full disk, or a compiler that was killed. It says nothing of a source, so no outcome follows."""


class SourceError(NeurovecError):
    """A file that can't be read or compiled."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = path, line, cause

    def __str__(self) -> str:
        return f"{shown(self.path)}:{self.line}: {self.cause}"


class MissingHeaderError(SourceError):
    """A file includes a header that clang can't find."""


class UnreadableError(SourceError):
    """clang compiles the file, but libclang or one of our limits refuses it."""


def shown(path: Path) -> str:
    """Give the path as the user would type it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def described(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"can't write the output, or a temporary file (see TMPDIR): {error.strerror}"
    return error.strerror or str(error)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
