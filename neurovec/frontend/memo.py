"""Remember libclang's answers while a unit's nests are read, since each level of a nest asks them again."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


@contextlib.contextmanager
def remembering(tree: Any) -> Iterator[None]:
    """The answers refer to the tree, so if they stayed on it, it would be freed late."""
    tree.answers = {}
    try:
        yield
    finally:
        tree.answers = None


def remembered(ask: Callable[[Any], T]) -> Callable[[Any], T]:
    """For a function of a cursor or a type. Its callers must not change what it gives."""

    @functools.wraps(ask)
    def recall(subject: Any) -> T:
        answers: dict[object, T] | None = getattr(subject._tu, "answers", None)
        if answers is None:
            return ask(subject)
        if (key := (ask, subject._kind_id, bytes(subject.data))) not in answers:
            answers[key] = ask(subject)
        return answers[key]

    return recall
