"""What the compile of one unit shows of each of its nests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from neurovec.edit.stored import StoredHint
from neurovec.errors import SourceError
from neurovec.frontend.nest import Site
from neurovec.refusal import Refusal
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import Target
from neurovec.transform.subject import Subject

if TYPE_CHECKING:
    from neurovec.embeddings.description import Description
    from neurovec.measure.kernels import Job
    from neurovec.measure.nests.job import Original
    from neurovec.toolchain.profile import Heat


class ActiveHint(NamedTuple):
    """A stored hint that this compile may obey."""

    path: Path
    statement: int
    """The offset of what it stands before."""
    stored: StoredHint
    may_reorder: bool
    """It was stored with that permission, and for this very compile."""


@dataclass(frozen=True)
class NestInstance:
    """A nest in one unit. A header's has an instance for each includer, and a template's for each use."""

    subject: Subject
    description: "Description | None" = None
    function: str = ""
    """The one whose machine code is described."""
    heat: "Heat | None" = None
    job: "Job | None" = None
    original: "Original | None" = None
    not_lifted: Refusal | None = None
    """Why there is no job or no original, if one was asked for."""
    configuration: str = ""
    checksum: str = ""
    unstorable: Refusal | None = None
    """These three are the nest's own."""
    active_hint: ActiveHint | None = None

    @property
    def site(self) -> Site:
        return self.subject.site


@dataclass(frozen=True)
class UnitAnalysis:
    unit: Unit
    target: Target | None = None
    names: Mapping[Path, str] = field(default_factory=dict)
    """The files that were searched, with the name that clang knows each by."""
    instances: Sequence[NestInstance] = ()
    reads: tuple[str, ...] = ()
    """The names of all the files that it reads."""
    error: SourceError | None = None

    functions: frozenset[str] = frozenset()
    """Those that have a loop after inlining."""
    inlined: frozenset[str] | None = None
    """Those that LLVM inlines or specializes, if a rewrite may need to know."""
    diagnostics: str | None = None
    cpu_seconds: float = 0
    """These four come from its probe, if it had one."""

    contents: Mapping[str, bytes] = field(default_factory=dict)
    """For one compile: what each of the files held."""
    blanked: Mapping[Path, bytes] = field(default_factory=dict)
    """For one compile: those that have stored hints, with spaces in their place."""
    active_hints: Sequence[ActiveHint] = ()
