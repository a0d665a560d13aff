"""Keep the compiled methods of dataclasses, as Python keeps a module's code in a .pyc.

`dataclasses` compiles each method from text whenever its class is defined. That is a third of the time that
importing the analysis takes.
"""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from neurovec import cache


@contextlib.contextmanager
def from_the_cache() -> Iterator[None]:
    key = cache.key("dataclasses", sys.version, sys.flags.optimize)
    known: dict[str, CodeType] = cache.load(key) or {}
    count = len(known)

    def run(text: str, *scopes: dict[str, Any]) -> None:
        if text not in known:
            known[text] = compile(text, "<string>", "exec")
        exec(known[text], *scopes)

    vars(dataclasses)["exec"] = run  # It hides the builtin there alone.
    try:
        yield
    finally:
        del vars(dataclasses)["exec"]
    if len(known) > count:
        cache.save(key, known)
