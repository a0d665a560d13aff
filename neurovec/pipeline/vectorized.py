"""Ask LLVM whether it vectorizes the copies that are left to it."""

from collections.abc import Sequence

from neurovec.errors import SourceError
from neurovec.pipeline.bare_copies import bare_unit, name_of
from neurovec.pipeline.project import Project
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import probe
from neurovec.transform.schedule import Checked


def are_vectorized(project: Project, job: tuple[Unit, Sequence[Checked]]) -> list[bool]:
    """Under the flags of this unit."""
    unit, rewrites = job
    with bare_unit(unit, rewrites, ("-fwrapv",)) as bare:
        try:
            copies = probe(project.clang, bare, {}).copies
        except SourceError:
            return [False] * len(rewrites)
    vectorized = {x.function for own in copies.values() for x in own if x.outcome.width > 1}
    return [name_of(number) in vectorized for number in range(len(rewrites))]
