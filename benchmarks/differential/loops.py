"""Random loops, from the shapes in shapes.txt.

None has undefined behaviour under its callers, except the conversions that are meant to be out of range.
"""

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
# Each with its greatest value, or one that is enough. The commonest in real code come twice.
_COUNTER_TYPES = (
    *[("signed char", 127), ("unsigned char", 255), ("short", 999), ("unsigned short", 999), ("long", 999)],
    *[("int", 999), ("unsigned", 999), ("unsigned long", 999)] * 2,
)
_INDICES = (
    *["i % POWER", "i & (POWER - 1)"] * 3,
    "(i + 3) % POWER",
    "(i * 3) & (POWER - 1)",
    "i % (POWER + 1)",
    "i % d",
    "i & d",
    "i / POWER",
    "i ^ 1",
    "(unsigned char)i",
    "(unsigned char)(i + 200)",
    "(signed char)(i + 100)",
    "(unsigned short)i",
    "(unsigned)i % POWER",
)
_NARROW_TYPES = (
    ("short", -32768, 32767),
    ("unsigned short", 0, 65535),
    ("signed char", -128, 127),
    ("unsigned char", 0, 255),
)
SWITCH = "SECOND"
"""The macro that selects the other configuration."""
_BRANCHES = (
    f"#ifndef {SWITCH}\nONE\n#else\nOTHER\n#endif",
    f"#ifdef {SWITCH}\nOTHER\n#else\nONE\n#endif",
    f"#if {SWITCH} > 0\nOTHER\n#elif 1\nONE\n#endif",
    f"#if defined({SWITCH})\nOTHER\n#endif\n#if !defined({SWITCH})\nONE\n#endif",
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
    header: str
    """What it needs in the project's header."""

    @property
    def has_setter(self) -> bool:
        return f"{self.name}_set(" in self.prototype

    @property
    def identity(self) -> str:
        """This is the same for loops that differ only in name and layout."""
        return " ".join(f"{self.header} {self.text}".replace(self.name, "").split())


@functools.cache
def shapes() -> dict[str, list[Shape]]:
    """Read the shapes, and group them by family."""
    found: dict[str, list[Shape]] = {}
    for line in Path(__file__).with_name("shapes.txt").read_text().splitlines():
        if line.startswith("["):
            family, types, role = line.strip("[]").split()
        elif line and not line.startswith("//"):
            shape = Shape(family, _TYPES[types], role == "stride", line.replace(r"\n", "\n"))
            found.setdefault(family, []).append(shape)
    return found


def distance(rng: random.Random) -> int:
    """Draw a number up to 140, mostly one at which a width or a count begins to matter."""
    return rng.choice((rng.randint(1, 140), rng.randint(1, 9), 1 << rng.randrange(8)))


def random_loop(rng: random.Random, shape: Shape, name: str) -> Loop:
    element, is_restricted = rng.choice(shape.types), shape.family != "overlap" and rng.random() < 0.6
    d = rng.choice((0, 0, 1, 2)) if shape.takes_stride else distance(rng)
    pointer = "*__restrict " if is_restricted else "*"
    signature = f"void NAME(T {pointer}y, const T {pointer}x, const T {pointer}z, T k, int n, int d)"
    text = shape.text.replace("FUNCTION", signature)
    if "TEMPLATE" in text:
        text = text.replace("TEMPLATE", "template <class U> " + re.sub(r"\bT\b", "U", signature))
        text += " template " + re.sub(r"\bT\b", "unsigned", signature) + ";"
    before = rng.choice((" ", "\n  "))
    text = re.sub(r"@\{ (.*?) \}@", lambda body: before + rng.choice(_HEADERS).replace("BODY", body[1]), text)
    text = re.sub(r"%\{ (.*?) \}%", lambda body: _counted(rng, before).replace("BODY", body[1]), text)
    text = re.sub("ITEM", lambda _: _item(rng, element in REALS, rng.randrange(3)), text)
    text = re.sub("INDEX", lambda _: rng.choice(_INDICES), text)
    setter = "void NAME_set(T a, T b)"
    prototype = f"{signature}; {setter};" if "SETTER" in text else f"{signature};"
    text, header = _configured(rng, text)
    words = {
        "GAP": rng.choice(("d", d)),
        "POWER": 1 << rng.randint(1, 6),
        "FIXED": rng.choice((64, 128, 192, 256)),
        "SETTER": setter,
        **dict(zip(("NARROW", "LOWEST", "HIGHEST"), rng.choice(_NARROW_TYPES), strict=True)),
    }
    for word, value in words.items():
        text = text.replace(word, str(value))
    text, prototype, header = (
        re.sub(r"\bT\b", element, part).replace("NAME", name) for part in (text, prototype, header)
    )
    return Loop(shape.family, name, element, is_restricted, d, text.strip(), prototype, header)


def _counted(rng: random.Random, before: str) -> str:
    """A loop whose counter never wraps, which only the harness knows."""
    (counter, most), (bound, most_bound) = rng.choices(_COUNTER_TYPES, k=2)
    step = rng.choice((1, 1, 1, 1, 1, 2, 3, 4))
    top = f"fitting(n, {min(256, most - step, most_bound)}, {step})"
    if rng.random() < 0.75:
        start, end, move = rng.choice(("0", "0", "0", "fitting(0, 0, 1)")), top, "+"
        test = rng.choice(("i < end", "i < end", "i <= end", "i != end", "end > i", "end >= i"))
    else:
        test = rng.choice(("i > end", "i >= end", "i != end", "end < i"))
        start, end, move = top, f"hidden({step if '>=' in test else 0})", "-"
    advance = f"i{move}{move}" if step == 1 else f"i {move}= {step}"
    forms = (
        *[f"for ({counter} i = start; {test}; {advance}) {{ BODY }}"] * 3,
        f"{counter} i = start; while ({test}) {{ BODY {advance}; }}",
    )
    loop = rng.choice(forms)
    if start == "0":
        return f"{bound} end = {end};{before}{loop.replace('start', start)}"
    return f"{bound} end = {end}; {counter} start = {start};{before}{loop}"


def _configured(rng: random.Random, text: str) -> tuple[str, str]:
    """Return the text and its part of the header, with a conditional for each configuration."""
    choice, form = r"\?\{ (.*?) \?\? (.*?) \}\? ", rng.choice(_BRANCHES)
    branches = "".join(
        form.replace("ONE", one).replace("OTHER", other) + "\n" for one, other in re.findall(choice, text)
    )
    text = re.sub(choice, "", text)
    return (branches + text, "") if rng.random() < 0.5 else (text, branches)


def _item(rng: random.Random, is_real: bool, depth: int) -> str:
    if not depth:
        return rng.choice(("x[i]", "x[i]", "x[i]", "z[i]", "z[i]", "k", "(T)i"))
    form = rng.choice(_ON_REALS if is_real else _ON_INTEGERS)
    return re.sub(r"\b[AB]\b", lambda _: _item(rng, is_real, rng.randrange(depth)), form)
