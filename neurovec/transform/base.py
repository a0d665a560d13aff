"""What every transform provides."""

import abc
import enum
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from typing import TYPE_CHECKING, ClassVar, Self

from neurovec.analysis.polynomial import Polynomial
from neurovec.refusal import Refusal
from neurovec.toolchain.clang import SUPPORTED
from neurovec.toolchain.remarks import Copy
from neurovec.toolchain.target import AVX2_ALONE, InstructionSet
from neurovec.transform.subject import Subject

if TYPE_CHECKING:
    from neurovec.analysis.region import Region


class Stage(enum.IntEnum):
    """When the search tries a rewrite."""

    PREPARE = enum.auto()
    """It is taken wherever it is legal, since it loses nothing."""
    REORDER = enum.auto()
    VECTORIZE = enum.auto()
    JAM = enum.auto()
    TILE = enum.auto()
    """No other step may follow it, since none knows of tiles."""
    VERSION = enum.auto()
    """It serves only some sizes, so no other step goes with it."""


@dataclass(frozen=True)
class Legal:
    """A transform keeps the nest's results, on these terms."""

    reorders_fp: bool = False
    """It changes floating-point results, as the user has allowed."""
    oldest_clang: int = SUPPORTED[0]
    assumptions: frozenset[Polynomial] = frozenset()
    """Each must be at least zero, which the guard checks at run time."""

    def __and__(self, other: "Legal") -> "Legal":
        return Legal(
            self.reorders_fp or other.reorders_fp,
            max(self.oldest_clang, other.oldest_clang),
            self.assumptions | other.assumptions,
        )


@dataclass(frozen=True)
class Draft:
    """A nest, as the transforms so far have left it."""

    subject: Subject
    clauses: tuple[str, ...] = ()
    """Of the `#pragma clang loop` that is to stand before it."""
    region: "Region | None" = None

    @property
    def isa(self) -> InstructionSet | None:
        return AVX2_ALONE if self.region and self.region.is_wide else self.subject.target.isa


@dataclass(frozen=True)
class Transform(abc.ABC):
    """One way to change a nest. Its fields are its parameters, and `name(1,2)` is how a plan spells it."""

    name: ClassVar[str]
    stage: ClassVar[Stage | None] = None
    """None is for a pragma."""

    @classmethod
    @abc.abstractmethod
    def candidates(cls, draft: Draft) -> Iterable[Self]:
        """The parameters that are worth checking."""

    @abc.abstractmethod
    def check(self, draft: Draft) -> Legal | Refusal: ...

    @abc.abstractmethod
    def apply(self, draft: Draft) -> Draft:
        """Only after `check` has found it legal."""

    def took_effect(self, copies: Sequence[Copy]) -> bool:
        """Whether LLVM's remarks on the changed loop show what was asked for."""
        return True

    @property
    def growth(self) -> int:
        """About how many copies of the loop's body it makes, which is what compiling it costs."""
        return 1

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> Self:
        """Raises ValueError."""
        pairs = zip(fields(cls), arguments, strict=True)
        return cls(*(int(text) if field.type is int else text for field, text in pairs))

    def __str__(self) -> str:
        return f"{self.name}({','.join(map(str, astuple(self)))})"
