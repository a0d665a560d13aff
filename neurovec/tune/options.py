"""Check what the user asked of `neurovec tune`, before anything is built."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from neurovec.errors import NeurovecError
from neurovec.settings import Settings
from neurovec.toolchain.clang import Clang, find_clang
from neurovec.tune.workload import REORDERING_TOLERANCE, Workload
from neurovec.workers import Track

_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Options:
    """The command's options, and the two functions through which it reports progress."""

    build: str
    run: str
    clean: str | None
    check: str | None
    time_pattern: str | None
    tolerance: float | None
    budget: float
    timeout: float
    sampling: bool
    output: Path
    settings: Settings
    jobs: int
    track: Track
    say: Callable[[str], None]

    def __post_init__(self) -> None:
        if self.tolerance is not None and not self.fp_reorder:
            raise NeurovecError("--tolerance is for --fp-reorder; without it, outputs must be the same")
        if not all(map(math.isfinite, (self.budget, self.timeout, self.tolerance or 0))):
            raise NeurovecError("--budget, --timeout and --tolerance must be numbers")
        _compiled(self.time_pattern)

    @property
    def fp_reorder(self) -> bool:
        return bool(self.settings.fp_reorder)

    @property
    def share(self) -> float:
        """The seconds that a probe, a build or a run may take beyond its usual time."""
        return min(_SHARE * self.budget, self.timeout)

    @cached_property
    def clang(self) -> Clang:
        return find_clang(self.settings.cc)

    @property
    def workload(self) -> Workload:
        default = REORDERING_TOLERANCE if self.fp_reorder else 0
        tolerance = default if self.tolerance is None else self.tolerance
        return Workload(self.run, self.check, tolerance, _compiled(self.time_pattern))


def _compiled(text: str | None) -> re.Pattern[str] | None:
    try:
        pattern = re.compile(text, re.MULTILINE | re.ASCII) if text is not None else None
    except re.error as error:
        raise NeurovecError(f"--time-pattern is no regular expression: {error}") from None
    if pattern and pattern.groups != 1:
        raise NeurovecError("--time-pattern needs one group around the number, as in 'took ([0-9.]+) s'")
    return pattern
