"""What loops do. Each family is one theme; types, access patterns, nesting and style vary within it."""

from neurovec.loop_gen.families import applications, arithmetic, conditions, layouts, neighbours, reductions
from neurovec.loop_gen.families.registry import FAMILIES

__all__ = ["FAMILIES", "applications", "arithmetic", "conditions", "layouts", "neighbours", "reductions"]
