"""Errors that the user can act on. The command line prints them without a traceback."""

from pathlib import Path


class NeurovecError(Exception):
    """Bad input or a missing tool. The message names the cause."""


class SourceError(NeurovecError):
    """A file that can't be read or compiled."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = path, line, cause

    def __str__(self) -> str:
        return f"{shown(self.path)}:{self.line}: {self.cause}"


def shown(path: Path) -> str:
    """The path as the user would type it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
