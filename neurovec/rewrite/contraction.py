"""Find the products that some build could fuse with an addition, even across statements.

No macro tells of -ffp-contract, so a stored copy can't switch itself off under another value of it.
"""

from neurovec.analysis.region import Region, Set, expressions, nodes, storage
from neurovec.frontend.tree import Expr


def may_contract(region: Region) -> bool:
    products: set[object] = set()

    def is_product(value: Expr) -> bool:
        if value.type.kind != "float":
            return False
        if value.op in ("scalar", "element"):
            return storage(value) in products
        if value.op in ("negate", "cast", "select"):
            return any(map(is_product, value.args))
        return value.op == "*" or (value.op == "call" and str(value.value).startswith("pow"))

    sets = [node for node, _ in nodes(region.body) if isinstance(node, Set)]
    while found := {storage(node.target) for node in sets if is_product(node.value)} - products:
        products |= found
    return any(node.op in ("+", "-") and any(map(is_product, node.args)) for node in expressions(region.body))
