"""Keep the methods that `dataclasses` generates, as `__pycache__` keeps modules.

Compiling them again for each source file would be two fifths of the time that importing the pipeline takes.
"""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from neurovec import cache


@contextlib.contextmanager
def cached_methods() -> Iterator[None]:
    """Code is looked up by its whole text, so an entry can't be stale."""
    key = cache.key("methods", sys.version, sys.flags.optimize)
    compiled: dict[str, CodeType] = cache.load(key) or {}
    known = len(compiled)

    def execute(text: str, *scopes: Any) -> None:
        if text not in compiled:
            compiled[text] = compile(text, "<string>", "exec")
        exec(compiled[text], *scopes)

    vars(dataclasses)["exec"] = execute
    try:
        yield
    finally:
        del vars(dataclasses)["exec"]
        if len(compiled) > known:
            cache.save(key, compiled)
