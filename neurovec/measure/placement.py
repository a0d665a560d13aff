"""Copy a function to every position in a cache line that a linker could give it.

A tight loop may take twice as long when it straddles two lines. That is luck, which a hint doesn't bring
along into the user's program, so every variant is timed in every position.
"""

import re
from collections.abc import Collection, Sequence

PLACEMENTS = 4
"""As NV_PLACEMENTS in harness.h."""
_STEP = 16
_FUNCTION = re.compile(r"^[^\n]*-- Begin function (\S+)\n.*?-- End function\n", re.MULTILINE | re.DOTALL)
_DEBUG_LINE = re.compile(r"^\t\.(?:loc\t|file\t\d|cfi_).*\n", re.MULTILINE)
_LABEL = re.compile(r"^([\w.][\w.$]*):", re.MULTILINE)
_WORD = re.compile(r"[\w.][\w.$]*")
_TEXT = "\t.text\n"


def placed_names(symbol: str) -> list[str]:
    return [f"{symbol}_at{number}" for number in range(PLACEMENTS)]


def with_placements(units: Sequence[str], symbols: Collection[str], unused: Collection[str]) -> str:
    """The units as one, with copies in place of each of `symbols`, and without the `unused` functions.

    One unit without debug information is much quicker to assemble than several with it.
    """

    def copies(function: re.Match[str]) -> str:
        text, symbol = function.group(0, 1)
        if symbol not in symbols:
            return _TEXT if symbol in unused else text
        marked, start = _marked(text, {*_LABEL.findall(text), *symbols}), f"\n{symbol}\0:"
        padded = (marked.replace(start, f"\n\t.skip {_STEP * n}{start}") for n in range(PLACEMENTS))
        return "".join(_TEXT + copy.replace("\0", f"_at{n}") for n, copy in enumerate(padded))

    parts = []
    for number, unit in enumerate(units):
        code = _DEBUG_LINE.sub("", unit.partition("\t.section\t.debug_")[0]).replace(".L", f".L{number}_")
        # A kernel's own static functions and tables are in every unit.
        if helpers := {name for name in _LABEL.findall(code) if name[0] != "."} - {*symbols, *unused}:
            code = _marked(code, helpers).replace("\0", f"_in{number}")
        parts.append(_FUNCTION.sub(copies, code))
    return "".join(parts) + '\t.section\t".note.GNU-stack","",%progbits\n'


def _marked(text: str, names: Collection[str]) -> str:
    """Put a NUL after each use of the names, for a suffix to replace."""
    return _WORD.sub(lambda word: word[0] + "\0" * (word[0] in names), text)
