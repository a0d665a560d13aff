"""Schedules, and the table of the transforms that they are made of."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from neurovec.analysis.guard import Guard, guard_for
from neurovec.analysis.region import Form, loops
from neurovec.errors import NeurovecError
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.remarks import Copy
from neurovec.transform.base import Draft, Legal, Stage, Transform
from neurovec.transform.distribute import Distribute
from neurovec.transform.early_exit import EarlyExit
from neurovec.transform.extremes import Extremes
from neurovec.transform.hint import Hint
from neurovec.transform.hoist import Hoist
from neurovec.transform.interchange import Interchange
from neurovec.transform.invariant_calls import InvariantCalls
from neurovec.transform.jam import Jam
from neurovec.transform.lanes import Lanes
from neurovec.transform.short_rows import ShortRows
from neurovec.transform.size_range import SizeRange
from neurovec.transform.square_roots import SquareRoots
from neurovec.transform.subject import Subject
from neurovec.transform.tile import Tile
from neurovec.transform.transposed_lanes import TransposedLanes
from neurovec.transform.unswitch import Unswitch
from neurovec.transform.wider_version import WiderVersion

TRANSFORMS: list[type[Transform]] = [
    Hint,
    SizeRange,
    WiderVersion,
    InvariantCalls,
    SquareRoots,
    Distribute,
    Interchange,
    Unswitch,
    Hoist,
    Extremes,
    EarlyExit,
    Lanes,
    TransposedLanes,
    Jam,
    Tile,
    ShortRows,
]

_STEP = re.compile(r"(\w+)\(([\w,]*)\)")


class Checked(NamedTuple):
    """A schedule that is legal for a nest, and what it makes of it."""

    draft: Draft
    legal: Legal
    guard: Guard | None = None
    """What a rewrite checks at run time."""


class Schedule(tuple[Transform, ...]):
    """Transforms, in the order in which they apply. The empty schedule leaves the nest to LLVM."""

    __slots__ = ()

    @classmethod
    def of_factors(cls, factors: tuple[int, int]) -> Self:
        return cls([Hint(Factors(*factors))])

    @classmethod
    def parse(cls, text: str) -> Self:
        """It reads what `str` writes. A hint stands without its name, as in `8,2`."""
        if "(" not in text:
            return cls.of_factors(Factors.parse(text))
        by_name, steps = {transform.name: transform for transform in TRANSFORMS}, []
        for word in text.split():
            name, arguments = match.groups() if (match := _STEP.fullmatch(word)) else (Hint.name, word)
            try:
                steps.append(by_name[name].from_arguments(arguments.split(",") if arguments else []))
            except (KeyError, ValueError):
                known = ", ".join(by_name)
                raise NeurovecError(f"bad step {word!r} in a schedule; the transforms are {known}") from None
        return cls(steps)

    @property
    def factors(self) -> Factors | None:
        """Those of its hint, if it is nothing else."""
        return self[0].factors if len(self) == 1 and isinstance(self[0], Hint) else None

    @property
    def is_rewrite(self) -> bool:
        """Whether it changes a nest's code, and isn't a pragma."""
        return any(transform.stage is not None for transform in self)

    @property
    def is_for_some_sizes(self) -> bool:
        """Whether the source's own loops still run at the usual ones."""
        return any(transform.stage is Stage.VERSION for transform in self)

    @property
    def untiled(self) -> "Schedule":
        return Schedule(transform for transform in self if transform.stage is not Stage.TILE)

    @property
    def label(self) -> str:
        """As reports name it."""
        return f"{'hint' if self.factors else 'schedule'} {self}"

    @property
    def growth(self) -> int:
        return max((transform.growth for transform in self), default=1)

    def check(self, subject: Subject) -> Checked | Refusal:
        if subject.region and self and not self.is_rewrite:
            return Reason.NOT_INNERMOST()
        for before, step in itertools.pairwise(self):
            if before.stage is Stage.TILE and step.stage is not Stage.TILE:
                return Reason.AFTER_TILES(name=str(step))
        draft, legal = Draft(subject, region=subject.region), Legal()
        for transform in self:
            if isinstance(verdict := transform.check(draft), Refusal):
                return verdict
            draft, legal = transform.apply(draft), legal & verdict
        return guarded(draft, legal)

    def took_effect(self, copies: Sequence[Copy]) -> bool:
        return all(transform.took_effect(copies) for transform in self)

    def __str__(self) -> str:
        return " ".join(map(str, self))


def is_left_to_llvm(checked: Checked) -> bool:
    region = checked.draft.region
    return region is not None and any(loop.form is Form.BY_LLVM for loop in loops(region.body))


def guarded(draft: Draft, legal: Legal) -> Checked | Refusal:
    try:
        return Checked(draft, legal, guard_for(draft.region, legal.assumptions) if draft.region else None)
    except RefusedError as error:
        return error.refusal
