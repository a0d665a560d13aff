"""C types, and random expressions and conditions over given operands."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

RANGES: dict[str, tuple[float, float]] = {
    "uint8_t": (0, 255),
    "int8_t": (-128, 127),
    "uint16_t": (0, 1023),
    "int16_t": (-900, 900),
    "int32_t": (-900, 900),
    "uint32_t": (0, 1e9),
    "int64_t": (-9000, 9000),
    "uint64_t": (0, 1e15),
    "float": (-2, 2),
    "double": (-2, 2),
}
NARROW = ("uint8_t", "uint8_t", "uint8_t", "int8_t", "uint16_t", "int16_t", "int16_t")
WIDE = ("int32_t", "int32_t", "int32_t", "uint32_t", "uint32_t", "int64_t", "uint64_t")
INTEGERS = NARROW + WIDE
FLOATS = ("float", "float", "double")
ANY = INTEGERS + FLOATS * 2

MACROS = {
    "MIN": "#define MIN(a, b) ((a) < (b) ? (a) : (b))",
    "MAX": "#define MAX(a, b) ((a) > (b) ? (a) : (b))",
    "abs": "int abs(int);",
    "fabsf": "float fabsf(float);",
    "fabs": "double fabs(double);",
    "floorf": "float floorf(float);",
    "floor": "double floor(double);",
    "clip": "static inline int clip(int v, int lo, int hi) { return v < lo ? lo : v > hi ? hi : v; }",
}


@dataclass(frozen=True)
class Term:
    text: str
    type: str

    def __str__(self) -> str:
        return self.text

    @property
    def is_float(self) -> bool:
        return self.type in FLOATS


def literal(rng: Random, type_: str) -> str:
    if type_ in FLOATS:
        number = rng.choice(
            (0.25, 0.5, 2.0, round(rng.uniform(0.1, 1.9), 3), round(rng.uniform(0.1, 1.9), 2))
        )
        return f"{number}f" if type_ == "float" else str(number)
    return str(rng.choice((1, 2, 3, 5, 7, 8, 16, 19, 32, 77, 128, rng.randint(2, 200))))


def promoted(terms: Sequence[Term]) -> str:
    order = ("double", "float", "uint64_t", "int64_t", "uint32_t")
    return next((type_ for type_ in order if any(term.type == type_ for term in terms)), "int32_t")


def expression(rng: Random, operands: Sequence[Term], extra: int | None = None) -> Term:
    """A tree that uses every operand, with `extra` further steps on top of the ones that join them."""
    pool = list(operands)
    rng.shuffle(pool)
    steps = [True] * (len(pool) - 1) + [False] * (rng.choice((0, 0, 1, 1, 2, 3)) if extra is None else extra)
    rng.shuffle(steps)
    products = 0
    for joins in steps:
        left = pool.pop(rng.randrange(len(pool)))
        if joins:
            pool.append(_join(rng, left, pool.pop(), may_multiply=products < 1))
        else:
            pool.append(_step(rng, left))
        products += " * " in pool[-1].text
    return pool[0]


def condition(rng: Random, term: Term, other: Term | None = None) -> str:
    """A test that is sometimes true and sometimes false for inputs of the term's type."""
    low, high = RANGES[term.type]
    if other is not None and other.type == term.type and rng.random() < 0.4:
        return f"{term} {rng.choice('<>')} {other}"
    if not term.is_float and rng.random() < 0.3:
        return rng.choice((f"{term} & {rng.choice((1, 3, 8))}", f"{term} != 0", f"({term} & 7) == 0"))
    threshold = low + (high - low) * rng.choice((0.05, 0.25, 0.5, 0.5, 0.75, 0.95))
    text = f"{threshold:.2f}{'f' * (term.type == 'float')}" if term.is_float else str(int(threshold))
    return f"{term} {rng.choice(('<', '>', '>=', '<='))} {text}"


def converted(rng: Random, term: Term, type_: str) -> str:
    """The term as `type_`, by a route that is defined for every input."""
    if term.is_float and type_ not in FLOATS:
        term = Term(f"(int32_t)({term} * {rng.choice((8, 50, 127))})", "int32_t")
    return f"({type_}){term}" if term.type != type_ and rng.random() < 0.5 else term.text


def _join(rng: Random, left: Term, right: Term, may_multiply: bool) -> Term:
    type_ = promoted((left, right))
    forms = ["({} + {})"] * 4 + ["({} - {})"] * 2
    if len(left.text) + len(right.text) < 70 and left.type == right.type:
        forms += [rng.choice(("MIN({}, {})", "MAX({}, {})"))]
    if type_ in FLOATS:
        forms += ["({} * {})"] * 4
        # Converting a float to an integer that can't hold it is undefined, so floats stay small.
        left, right = (Term(f"({t} & 1023)", t.type) if t.type in WIDE else t for t in (left, right))
    else:
        forms += ["({} * {})"] * 2 * may_multiply + ["({} ^ {})", rng.choice(("({} & {})", "({} | {})"))]
    return Term(rng.choice(forms).format(left, right), type_)


def _step(rng: Random, term: Term) -> Term:
    type_ = promoted((term,))
    number, shift = literal(rng, type_), rng.randint(1, 8)
    forms = [f"({term} + {number})", f"({term} * {number})", f"({number} - {term})"]
    if type_ in FLOATS:
        suffix = "f" if type_ == "float" else ""
        forms += [f"({term} * {number})", f"fabs{suffix}({term})", f"({term} / {number})"]
    else:
        forms += [
            f"({term} >> {shift})",
            f"({term} & {2**shift - 1})",
            f"(({term} + {2**shift}) >> {shift + 1})",
        ]
        forms += [f"abs({term})" if type_ == "int32_t" else f"({term} ^ {number})"]
    if len(term.text) < 40:
        forms.append(f"{rng.choice(('MIN', 'MAX'))}({term}, {number})")
    return Term(rng.choice(forms), type_)
