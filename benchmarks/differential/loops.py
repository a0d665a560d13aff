"""Random loops, from the shapes in shapes.txt. None has undefined behaviour under its callers."""

import functools
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

REALS = ("float", "double")
_INTEGERS = ("unsigned char", "unsigned short", "unsigned", "unsigned long")
_TYPES = {"any": (*_INTEGERS, *REALS, "float"), "integer": _INTEGERS, "real": REALS}
_TYPES["mostly-real"] = (*REALS * 3, *_INTEGERS[2:])
_HEADERS = (
    *["for (int i = 0; i < n; i++) { BODY }"] * 3,
    "for (long i = 0; i != n; ++i) { BODY }",
    "for (long i = 0; i < n; i += 2) { BODY }",
    "for (int i = n - 1; i >= 0; i--) { BODY }",
    "for (int i = 0; i < 192; i++) { BODY }",
    "{ int i = 0; while (i < n) { BODY i++; } }",
    "{ int i = 0; do { BODY } while (++i < n); }",
)
_ON_REALS = (
    "(A + B)",
    "(A - B)",
    "(A * B)",
    "(A * B + A)",
    "(A * (T)0.3 - B)",
    "(A / (T)3)",
    "(A / B)",
    "(A > B ? A : B)",
    "(T)__builtin_fabs(A)",
    "(T)__builtin_fmin(A, B)",
    "(T)__builtin_fma(A, B, 0.7)",
    "(T)__builtin_floor(A * 9)",
    "(T)((double)A * 1.1 + B)",
)
_ON_INTEGERS = (
    "(T)(A + B)",
    "(T)(A - B)",
    "(T)(1u * A * B)",
    "(T)(A ^ B)",
    "(T)(A >> (B & 7))",
    "(T)(A / 7)",
    "(T)(A % (B | 1))",
    "(T)(A > B ? A : B)",
    "(T)((A & 255) * 0.3f + 0.4f)",
)


class Shape(NamedTuple):
    family: str
    types: tuple[str, ...]
    takes_stride: bool
    text: str


@dataclass(frozen=True)
class Loop:
    family: str
    name: str
    type: str
    is_restricted: bool
    d: int
    text: str
    prototype: str


@functools.cache
def shapes() -> dict[str, list[Shape]]:
    """By family."""
    found: dict[str, list[Shape]] = {}
    for line in Path(__file__).with_name("shapes.txt").read_text().splitlines():
        if line.startswith("["):
            family, types, role = line.strip("[]").split()
        elif line and not line.startswith("//"):
            shape = Shape(family, _TYPES[types], role == "stride", line.replace(r"\n", "\n"))
            found.setdefault(family, []).append(shape)
    return found


def distance(chance: random.Random) -> int:
    """Any up to 140, but mostly those at which a width or a count begins to matter."""
    return chance.choice((chance.randint(1, 140), chance.randint(1, 9), 1 << chance.randrange(8)))


def random_loop(chance: random.Random, shape: Shape, name: str) -> Loop:
    element, is_restricted = chance.choice(shape.types), shape.family != "overlap" and chance.random() < 0.5
    d = chance.choice((0, 0, 1, 2)) if shape.takes_stride else distance(chance)
    pointer = "*__restrict " if is_restricted else "*"
    signature = f"void NAME(T {pointer}y, const T {pointer}x, const T {pointer}z, T k, int n, int d)"
    text = shape.text.replace("FUNCTION", signature)
    if "TEMPLATE" in text:
        text = text.replace("TEMPLATE", "template <class U> " + re.sub(r"\bT\b", "U", signature))
        text += " template " + re.sub(r"\bT\b", "unsigned", signature) + ";"
    before = chance.choice((" ", "\n  "))
    text = re.sub(
        r"@\{ (.*?) \}@", lambda body: before + chance.choice(_HEADERS).replace("BODY", body[1]), text
    )
    text = re.sub("ITEM", lambda _: _item(chance, element in REALS, chance.randrange(3)), text)
    text = text.replace("GAP", chance.choice(("d", str(d))))
    text, prototype = (
        re.sub(r"\bT\b", element, each).replace("NAME", name) for each in (text, f"{signature};")
    )
    return Loop(shape.family, name, element, is_restricted, d, text, prototype)


def _item(chance: random.Random, is_real: bool, depth: int) -> str:
    if not depth:
        return chance.choice(("x[i]", "x[i]", "x[i]", "z[i]", "z[i]", "k", "(T)i"))
    form = chance.choice(_ON_REALS if is_real else _ON_INTEGERS)
    return re.sub(r"\b[AB]\b", lambda _: _item(chance, is_real, chance.randrange(depth)), form)
