"""The values of a trace as polynomials over numbered terms, of which one is the iteration."""

Polynomial = dict[tuple[int, ...], int]
"""The coefficient of each product of terms. The empty product has the constant."""

ITERATION = 0
"""The term for the number of the iteration."""

_MAX_PRODUCTS = 64
_MAX_DEGREE = 16  # Repeated squaring doubles it.


def add(left: Polynomial, right: Polynomial, scale: int = 1) -> Polynomial:
    total = dict(left)
    for terms, factor in right.items():
        total[terms] = total.get(terms, 0) + scale * factor
    return {terms: factor for terms, factor in total.items() if factor}


def operation(op: str, forms: list[Polynomial]) -> Polynomial | None:
    """The result in unbounded integers, if it is a small polynomial that is linear in the iteration."""
    if op in ("+", "offset", "-"):
        return add(forms[0], forms[1], -1 if op == "-" else 1)
    if op == "negate":
        return add({}, forms[0], -1)
    if op == "<<" and (shift := constant(forms[1])) is not None and 0 <= shift < 31:
        return add({}, forms[0], 1 << shift)
    if op == "*" and not all(map(step, forms)) and len(forms[0]) * len(forms[1]) <= _MAX_PRODUCTS:
        product: Polynomial = {}
        for terms, factor in forms[0].items():
            product = add(product, {tuple(sorted(terms + more)): by for more, by in forms[1].items()}, factor)
        return product if all(len(terms) <= _MAX_DEGREE for terms in product) else None
    return None


def step(form: Polynomial) -> Polynomial:
    """What one iteration adds."""
    return {terms[1:]: factor for terms, factor in form.items() if ITERATION in terms}


def constant(form: Polynomial) -> int | None:
    return form.get((), 0) if form.keys() <= {()} else None
