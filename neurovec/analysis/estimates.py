"""Guesses at how a loop usually runs, for the model's features and for lifting. No rule may import them."""

from neurovec.analysis.predicated import ITERATION, Polynomial, PredicatedEvolution, Stream

__all__ = ["ITERATION", "Estimate", "Polynomial", "Stream"]


class Estimate(PredicatedEvolution):
    """It takes the predicates for granted, though nothing checks them, so any answer may be wrong."""

    def trip_count(self) -> int | None:
        op, gap = self.exit_test() or ("", {})
        if not gap or not gap.keys() <= {(), (ITERATION,)}:
            return None
        distance = abs(gap.get((), 0)) + (op in ("<=", ">="))
        return -(-distance // abs(gap[(ITERATION,)])) + self.trace.tests_last or None
