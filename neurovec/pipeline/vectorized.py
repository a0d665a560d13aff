"""Ask LLVM whether it vectorizes the copies that are left to it. They need no header, so this is quick."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from neurovec.codegen.function import ROWS_APART, helper, write_function
from neurovec.errors import SourceError
from neurovec.pipeline.project import Project
from neurovec.toolchain.arguments import options
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import probe
from neurovec.transform.schedule import Checked

_FOR_THE_OPTIMIZER = ("-O", "-m", "--target", "-target", "--config", "-fno-math-errno", "-fwrapv")


def are_vectorized(project: Project, job: tuple[Unit, Sequence[Checked]]) -> list[bool]:
    """Under the flags of this unit."""
    (unit, rewrites), lines = job, [helper(ROWS_APART)]
    for number, (draft, _, guard) in enumerate(rewrites):
        assert draft.region and guard
        function = write_function(f"nest{number}", draft.region, guard, "__neurovec_")
        lines += ["__attribute__((used))", *(line.text for line in function)]
    flags = [word for x in options(list(unit.flags)) if x[0].startswith(_FOR_THE_OPTIMIZER) for word in x]
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        (path := Path(scratch, "copies.c")).write_text("\n".join(lines))
        try:
            copies = probe(project.clang, Unit(path, unit.directory, "c", tuple(flags)), {}).copies
        except SourceError:
            return [False] * len(rewrites)
    vectorized = {x.function for own in copies.values() for x in own if x.outcome.width > 1}
    return [f"nest{number}" in vectorized for number in range(len(rewrites))]
