"""What the card of the model that chooses hints says of it."""

from typing import Any

import msgspec

VERSION = 2
"""Only a model with an encoder of IR needs the second."""
TILES, HINTS = "tiles", "hints"
"""Kinds of choice that are the same on every x86 instruction set. Hints here are those beside rewrites."""


class Card(msgspec.Struct):
    instruction_sets: tuple[str, ...]
    instruction_sets_by_cpu: dict[str, str]
    max_lanes: int
    min_confidence: float
    max_risk: float
    about: dict[str, Any]
    version: int = 1
    checks_sizes: bool = False


class RewriteCard(msgspec.Struct):
    chooses_for: list[str]
    """Kinds of nest, such as `AVX2 nests` and `SSE2 lone loops`, and of choice. The rule has the others."""
    min_confidence: float
    max_risk: float
    about: dict[str, Any]


def kind_of(isa: str, is_lone: bool) -> str:
    return f"{isa} {'lone loops' if is_lone else 'nests'}"
