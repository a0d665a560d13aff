"""Options and output that several commands share."""

import contextlib
import enum
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

T = TypeVar("T")

WOULD_CHANGE, ERROR = 1, 2
_LOG_SECONDS, _STATUS_SECONDS = 10, 3


class Format(enum.StrEnum):
    TEXT = "text"
    JSON = "json"


OutputFormat = Annotated[Format, typer.Option("--format", help="json is for scripts.")]
Paths = Annotated[list[Path], typer.Argument(help="Files and folders.", metavar="PATH...", readable=False)]
Compiler = Annotated[str | None, typer.Option("--cc", metavar="CLANG", help="The clang to use.")]
Jobs = Annotated[int | None, typer.Option("-j", "--jobs", min=1, metavar="N", help="Worker processes.")]
BuildDir = Annotated[
    Path | None, typer.Option("-p", "--build-dir", metavar="DIR", help="Where compile_commands.json is.")
]
Check = Annotated[bool, typer.Option("--check", help="Write nothing; exit 1 if a file would change.")]
Diff = Annotated[bool, typer.Option("--diff", help="Like --check, and print the changes.")]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="PATTERN", help="Leave out paths, written as in .gitignore.")
]


class FlagsCommand(TyperCommand):
    """A command that takes compiler flags after `--`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["flags"] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMPILER FLAGS]"]


def compiler_flags(ctx: typer.Context) -> tuple[str, ...]:
    return tuple(ctx.meta["flags"])


def say(text: str) -> None:
    print(text, file=sys.stderr)


@contextlib.contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Show progress as a bar on a terminal, and elsewhere as a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=total)
            yield lambda: bar.advance(task)
        return
    done, last = 0, time.monotonic()

    def advance() -> None:
        nonlocal done, last
        done += 1
        if time.monotonic() - last > _LOG_SECONDS:
            last = time.monotonic()
            say(f"{label}: {done}/{total}")

    yield advance


@contextlib.contextmanager
def status(label: str) -> Iterator[Callable[[str], None]]:
    """Show the state of work that has no count: live on a terminal, and elsewhere now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status(Text(label)) as line:
            yield lambda text: line.update(Text(f"{label}: {text}"))
        return
    last = time.monotonic()

    def show(text: str) -> None:
        nonlocal last
        if time.monotonic() - last > _STATUS_SECONDS:
            last = time.monotonic()
            say(f"{label}: {text}")

    yield show


def track(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    with progress(label, total) as advance:
        for item in items:
            yield item
            advance()
