"""Write rewrites' functions into a source of their own. They need no header, so it is quick to compile."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from neurovec.codegen.function import helper, helpers, write_function
from neurovec.toolchain.arguments import options
from neurovec.toolchain.database import Unit
from neurovec.transform.schedule import Checked

_FOR_THE_TARGET = ("-O", "-m", "--target", "-target", "--config", "-fno-math-errno")


def name_of(number: int) -> str:
    return f"nest{number}"


@contextlib.contextmanager
def bare_unit(unit: Unit, rewrites: Sequence[Checked], further_flags: tuple[str, ...]) -> Iterator[Unit]:
    """It lies in a scratch folder, and has the flags of `unit` that set the target or start as these do."""
    needed, lines = dict[str, None](), list[str]()
    for number, (draft, _, guard) in enumerate(rewrites):
        assert draft.region and guard
        needed |= dict.fromkeys(helpers(draft.region))
        lines += (line.text for line in write_function(name_of(number), draft.region, guard, "__neurovec_"))
        lines.append(f"void *kept{number} = (void *){name_of(number)};")
    kept = _FOR_THE_TARGET + further_flags
    flags = tuple(word for x in options(list(unit.flags)) if x[0].startswith(kept) for word in x)
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        (path := Path(scratch, "copies.c")).write_text("\n".join([*map(helper, needed), *lines]))
        yield Unit(path, unit.directory, "c", flags)
