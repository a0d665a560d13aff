"""Guesses at how a loop usually runs, for the model's features and for lifting. No rule may import them."""

from neurovec.analysis.facts import Facts
from neurovec.analysis.predicated import PredicatedEvolution, Stream
from neurovec.analysis.trace_forms import ITERATION
from neurovec.frontend.values import Trace

__all__ = ["Estimate", "Stream"]


class Estimate(PredicatedEvolution):
    """It takes the predicates for granted, though nothing checks them, so any answer may be wrong."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(Facts(trace))

    def trip_count(self) -> int | None:
        """It is wrong for a counter that wraps, starts past its bound or steps over it."""
        op, gap = self.exit_test() or ("", {})
        if not gap or not gap.keys() <= {(), (ITERATION,)}:
            return None
        distance = abs(gap.get((), 0)) + (op in ("<=", ">="))
        return -(-distance // abs(gap[(ITERATION,)])) + self.trace.tests_last or None
