"""Remember what is known of a region's parts, which most steps of a search leave as they are."""

import functools
from collections.abc import Callable
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")
_SIZE = 2048


def by_identity(ask: Callable[[S], T]) -> Callable[[S], T]:
    """Like `lru_cache`, but hashing a tree takes as long as walking it. Results must not be changed."""
    known: dict[int, tuple[S, T]] = {}

    @functools.wraps(ask)
    def recall(subject: S) -> T:
        if (found := known.get(id(subject))) is None:
            if len(known) >= _SIZE:
                known.clear()
            found = known[id(subject)] = subject, ask(subject)  # The subject keeps its address taken.
        return found[1]

    return recall
