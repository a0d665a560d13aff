"""Placeholders for numbers and strings. A small model copies one token well, and a row of digits badly."""

import math
import re
import struct
from dataclasses import dataclass, field

_COMMON = frozenset((*range(17), 24, 31, 32, 63, 64, 128, 255, 256))
"""These stay as they are, since the optimizer computes with them and they count fields."""
_REALS = ("float", "double")
_INTEGER = re.compile(r"-?\d+")
_REAL = re.compile(r"-?\d\.\d+e[-+]\d+|0x[0-9A-F]{16}")
_PLACEHOLDER = re.compile(r"(-?)N(\d+)")
_LARGEST_FLOAT = 3.4028235e38


@dataclass
class Constants:
    numbers: list[float] = field(default_factory=list)
    strings: list[bytes] = field(default_factory=list)

    def name(self, value: float | bytes) -> str:
        """Remember a constant of the C source, and return its placeholder."""
        if isinstance(value, bytes):
            self.strings += [value] * (value not in self.strings)
            return f"s{self.strings.index(value)}"
        if value in _COMMON:
            return str(int(value))
        self.numbers += [value] * (value not in self.numbers)
        return f"N{self.numbers.index(value)}"

    def hidden(self, word: str, type_name: str) -> str:
        """The placeholder for a number of that type in the IR, if it has one."""
        if word[0] not in "-0123456789" or not (_INTEGER.fullmatch(word) or _REAL.fullmatch(word)):
            return word
        is_common = not word.startswith("0x") and abs(float(word)) in _COMMON
        names = [f"{sign}N{number}" for sign in ("", "-") for number in range(len(self.numbers))]
        choices = [str(int(float(word)))] if is_common else names
        return next((choice for choice in choices if self.shown(choice, type_name) == word), word)

    def shown(self, word: str, type_name: str) -> str:
        """Turn a placeholder back into its number."""
        if (found := _PLACEHOLDER.fullmatch(word)) and int(found[2]) < len(self.numbers):
            return _spelled(self.numbers[int(found[2])] * (-1 if found[1] else 1), type_name)
        return _spelled(int(word), type_name) if type_name in _REALS and _INTEGER.fullmatch(word) else word


def is_uncommon(word: str) -> bool:
    """Whether it is a number that would have had a placeholder."""
    return bool(_REAL.fullmatch(word) or (_INTEGER.fullmatch(word) and abs(int(word)) not in _COMMON))


def _spelled(value: float, type_name: str) -> str:
    """Spell a number as LLVM prints it."""
    if type_name not in _REALS:
        half = 1 << int(type_name[1:]) - 1
        return str((int(value) + half) % (2 * half) - half)
    if type_name == "float":
        fits = abs(value) <= _LARGEST_FLOAT
        value = struct.unpack("f", struct.pack("f", value))[0] if fits else math.copysign(math.inf, value)
    is_short = math.isfinite(value) and float(f"{value:.5e}") == value
    return f"{value:e}" if is_short else f"0x{struct.pack('>d', value).hex().upper()}"
