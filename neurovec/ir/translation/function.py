"""Represent a self-contained C function, and split it into the words that the model reads."""

import codecs
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from neurovec import cache
from neurovec.embeddings.ir_constants import Constants
from neurovec.ir.choices import Level

SUBJECT = "f0"
LEXEME = re.compile(
    r'"(?:\\.|[^"\\])*"|/\*at \d+\*/|\d[\d.]*(?:e[-+]\d+)?\w*|\w+|\.\.\.|->|[-+*/%&|^<>=!]+|\S'
)
"""An operator ends at a space, so whatever writes a function's text puts one between two of them."""
_OPERATORS = ",:= *= /= %= += -= <<= >>= &= ^= |=:?:||:&&:|:^:&:== !=:< > <= >=:<< >>:+ -:* / %".split(":")  # noqa: SIM905
PRECEDENCE = {name: level for level, names in enumerate(_OPERATORS) for name in names.split()}
ASSIGNMENT, CONDITIONAL = PRECEDENCE["="], PRECEDENCE["?"]
PREFIX, POSTFIX = len(_OPERATORS), len(_OPERATORS) + 1
"""A function's text has only the parentheses that it needs."""
_NUMBER = re.compile(r"(\d[\d.]*(?:e[-+]\d+)?)(\w*)")


@dataclass(frozen=True)
class Function:
    text: str
    """The text is C with no macro and no typedef, and it declares all that it uses.

    Its names are placeholders: f for functions, g for globals, v for variables, R for records and r for their
    fields. The function itself is f0.
    """
    names: Mapping[str, str] = field(default_factory=dict)
    """Maps each placeholder to its real name."""

    @property
    def name(self) -> str:
        return self.names.get(SUBJECT, SUBJECT)

    @property
    def length(self) -> int:
        """Count the C tokens."""
        return sum(not lexeme.startswith("/*") for lexeme in LEXEME.findall(self.text))

    @functools.cached_property
    def fingerprint(self) -> int:
        """Hash the function, ignoring its names, strings and uncommon constants."""
        return int.from_bytes(cache.digest(" ".join(self.read(Level.O0)[0]).encode())[:4], "little")

    def read(self, level: Level, hides_constants: bool = True) -> tuple[list[str], Constants]:
        """Split the text into words. Field offsets are included only for optimized IR, which uses them."""
        words, constants = list[str](), Constants()
        for lexeme in LEXEME.findall(self.text):
            if lexeme.startswith("/*") and level == Level.O0:
                continue
            if lexeme.startswith("/*"):
                words += ["at", constants.name(int(lexeme[5:-2])) if hides_constants else lexeme[5:-2]]
            elif not hides_constants:
                words.append(lexeme)
            elif lexeme.startswith('"'):
                words.append(constants.name(codecs.escape_decode(lexeme[1:-1].encode())[0]))
            elif number := _NUMBER.fullmatch(lexeme):
                digits, suffix = number.groups()
                is_real = not digits.isdecimal()
                words.append(constants.name(float(digits) if is_real else int(digits)))
                words += [suffix or "d"] * bool(suffix or is_real)
            else:
                words.append(lexeme)
        return words, constants
