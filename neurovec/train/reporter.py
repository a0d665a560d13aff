"""How the long workflows tell the user what they are doing."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from neurovec.workers import Track

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Given a label and a number of steps, it yields the function to call after each."""


class Reporter(NamedTuple):
    say: Callable[[str], None]
    """Shows a note."""
    show: Callable[[str], None]
    """Shows a result, such as a table."""
    track: Track
    progress: Progress
