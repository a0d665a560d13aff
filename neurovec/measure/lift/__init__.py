"""Lift a loop out of real source into a kernel that can be run on made-up data.

The kernel is written from the loop's data-flow graph, not from its text. So it needs none of the project's
headers, and a C++ loop over containers becomes C with the same types, strides, field offsets and aliasing.
"""

from neurovec.refusal import RefusedError


class LiftError(RefusedError):
    """This loop can't be made into a kernel."""
