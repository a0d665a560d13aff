"""Learn what the wrapper chooses with no plan. A plan replaces that, so the search starts from it."""

import time
from dataclasses import replace
from typing import NamedTuple

from neurovec.errors import SourceError
from neurovec.frontend.nest import Anchor
from neurovec.pipeline.policy import Policy
from neurovec.pipeline.project import Probing, Project
from neurovec.pipeline.run import optimize
from neurovec.plan import LoopEntry
from neurovec.toolchain.database import Unit


class Defaults(NamedTuple):
    entries: tuple[LoopEntry, ...] = ()
    seconds: float = 0
    """How long choosing took, which a build through the wrapper takes too."""


def wrapper_choices(project: Project, unit: Unit, policy: Policy, hot: frozenset[Anchor]) -> Defaults:
    """Choose for the hot loops as the wrapper does: for one unit, and without our profile."""
    start = time.monotonic()
    try:
        results = optimize(
            replace(project, profile=None, probing=Probing.CHANGEABLE, only=hot), [unit], policy
        )
    except SourceError:  # The wrapper would step aside.
        return Defaults()
    entries = (
        LoopEntry(outcome.site.anchor, outcome.site.line, choice.schedule, choice.isa, choice.reorders_fp)
        for outcome in results.outcomes
        for choice in outcome.choices
    )
    return Defaults(tuple(entries), time.monotonic() - start)
