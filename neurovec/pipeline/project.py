"""What one run of the pipeline works on, and under which rules."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from neurovec.frontend.nest import Anchor, Site
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.factors import Factors

if TYPE_CHECKING:
    from neurovec.embeddings.description import MachineCode
    from neurovec.patterns import Excludes
    from neurovec.toolchain.own_compile import OwnCompile

T = TypeVar("T")


class Probing(enum.Enum):
    """For which nests a unit is compiled, to learn what LLVM does with them."""

    CHANGEABLE = enum.auto()
    """Those that could be changed now. A build waits for nothing more."""
    UNLOCKABLE = enum.auto()
    """Also those that reordering floating point would allow, which a report counts."""
    ALL = enum.auto()


class Needs(NamedTuple):
    """What a policy must be told of each loop, beyond LLVM's remarks."""

    code: bool = False
    """Its machine code, and the description that is made from it."""
    ir: bool = False
    kernels: bool = False
    """A kernel that is lifted from it."""
    originals: bool = False
    """What it takes to time its own text."""
    sparingly: bool = False
    """It gives no hint to the kinds of loop that seldom gain from one, so those need nothing."""


class Recorded(NamedTuple):
    """What LLVM made of a kernel's loop when it was timed."""

    llvm: Factors
    code: "MachineCode"


class Postponed(NamedTuple):
    """A trial that the caller's own compile of the changed text is to stand in for."""

    hints: Sequence[tuple[Site, Factors]]
    forbids_reordering: bool
    seconds: int


@dataclass(frozen=True)
class Project:
    clang: Clang
    stored: bool
    """Whether the changes go into the user's files, or serve one compile."""
    texts: Mapping[Path, bytes] = field(default_factory=dict)
    """If they are stored: the files to change, by resolved path, without any earlier hints."""
    changed: frozenset[Path] = frozenset()
    """Those of them that have earlier hints on disk."""
    excludes: "Excludes" = ()
    searches_headers: bool = True
    """These two narrow down which of a compile's files are searched, if the changes aren't stored."""
    only: frozenset[Anchor] | None = None
    """If it is given, no other loop is worth a compile."""
    hints: bool = True
    rewrites: bool = False
    """Whether innermost loops are looked at, beyond those with a stored hint, and whether whole nests are."""
    fp_reorder: bool = False
    profile: Path | None = None
    probing: Probing = Probing.UNLOCKABLE
    warnings: tuple[str, ...] = ("-w",)
    """The flags under which a probe's diagnostics are recorded."""
    with_outer_traces: bool = False
    """Whether kernels are lifted with the loops around them."""
    recorded: Recorded | None = None
    """It is used in place of a probe, since times belong to the compile that they were taken from."""
    own_compile: "OwnCompile | None" = None
    """The build's own compile of the one unit, as it is. It spares a probe, and the reading of most loops."""
    postponed: list[Postponed] | None = None
    """If it is given, a trial that needs only remarks is added to it, and its hints count as obeyed."""


class Run(Protocol):
    """Does a job on each item, given the project, as a pool of workers does."""

    def __call__(
        self,
        job: Callable[[Project, Any], T],
        items: Sequence[Any],
        label: str,
        if_fatal: Callable[[Any], T] | None = None,
    ) -> list[T]: ...
