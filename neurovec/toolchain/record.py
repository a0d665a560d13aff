"""Read LLVM's optimization record.

It is YAML of one fixed layout. A build waits for it, and a parser would take a hundred times as long.
"""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from neurovec.toolchain.remark_words import FAULTING_LOAD

INLINER, IDIOMS, EVERY_FUNCTION = ".*inline", "loop-idiom", "prolog-?epilog"
"""Patterns for the names of passes. The last has a remark for each function that becomes machine code."""
MISSED, _UNPROFITABLE = "MissedDetails", "VectorizationNotBeneficial"
LAST_WORDS = (
    FAULTING_LOAD,
    "UncountableEarlyExitLoopsDisabled",
    "UncountableEarlyExitSideEffectLoopsDisabled",
)
"""After these reasons, LLVM leaves a loop without a final remark."""
_SWITCHED_OFF = "AllDisabled"
"""It has none after this either, which is said of a loop that it never looks at."""
_EXTERNAL = "NoDefinition"
_VERDICTS = ("Vectorized", "Interleaved", MISSED, _UNPROFITABLE)

_PLACE = r"(?:DebugLoc: +\{ File: (.*),\s+Line: (\d+),\s+Column: (\d+) \}\n)?"
_REMARK = re.compile(
    rf"--- !(\w+)\n(?:Pass: +(?! |{INLINER}|{IDIOMS}|{EVERY_FUNCTION}).*\n)?"
    rf"Name: +(.*)\n{_PLACE}Function: +(.*)\n((?:[^.\n].*\n|\n)*+)"
)
_CALL = re.compile(
    rf"--- !(\w+)\nPass: +{INLINER}.*\nName: +(.*)\n{_PLACE}Function: +(.*)\n"
    rf"(?:[^.\n].*\n)*?  - Callee: +(.*)\n"
)
_IDIOM = re.compile(rf"--- !Passed\nPass: +{IDIOMS}\nName: .*\n{_PLACE}")
_SPECIALIZED = re.compile(r"\nFunction: +'?([\w$]+)\.(?:specialized\.)?\d+'?\n")


class Remark(NamedTuple):
    name: str
    function: str
    file: str
    line: int
    column: int
    arguments: str
    """As they are written."""
    is_analysis: bool


class Call(NamedTuple):
    """One that the inliner has looked at."""

    file: str
    line: int
    caller: str
    callee: str
    is_defined: bool
    """Whether the unit has the callee's code."""
    is_inlined: bool


def passes(*others: str) -> str:
    """A pattern for the vectorizer and these. Failure reasons on hinted loops have an empty pass name."""
    return f"^({'|'.join(('loop-vectorize', 'transform-warning', *others))})?$"


def read_remarks(record: bytes) -> list[Remark]:
    """The vectorizer's."""
    return [
        Remark(name, _scalar(owner), _file(file), int(line or 0), int(column or 0), rest, "Analysis" in kind)
        for kind, name, file, line, column, owner, rest in _REMARK.findall(record.decode(errors="replace"))
    ]


def read_calls(record: bytes) -> list[Call]:
    found = set(_CALL.findall(record.decode(errors="replace")))
    return [
        Call(_file(file), int(line or 0), _scalar(owner), _scalar(callee), tag != _EXTERNAL, kind == "Passed")
        for kind, tag, file, line, _, owner, callee in found
    ]


def inlined(calls: Iterable[Call]) -> set[str]:
    """A specialized copy of a function, which has a suffix, stands for that function too."""
    return {name for x in calls if x.is_inlined for name in (x.callee, x.callee.partition(".")[0])}


def read_idioms(record: bytes) -> list[tuple[str, int]]:
    """The file and line of each store whose loop has become a call, as of `memset`."""
    return [
        (_file(file), int(line or 0)) for file, line, _ in _IDIOM.findall(record.decode(errors="replace"))
    ]


def specialized(record: bytes) -> list[str]:
    """The functions that LLVM has copied for some constant arguments. It needs `EVERY_FUNCTION`."""
    return _SPECIALIZED.findall(record.decode(errors="replace"))


def verdicts(remarks: Iterable[Remark]) -> Iterator[tuple[Remark, list[Remark]]]:
    """The final remark on each copy of a loop, which is located at its keyword, and the reasons for it.

    A reason is located at the instruction that caused it, and comes just before its loop's final remark.
    """
    reasons: list[Remark] = []
    for remark in remarks:
        if remark.name in (*_VERDICTS, *LAST_WORDS):
            # A loop that is interleaved but not widened has one final remark, after this analysis.
            if remark.name == _UNPROFITABLE and remark.is_analysis:
                continue
            yield remark, [reason for reason in reasons if reason.function == remark.function]
            reasons = []
        elif remark.is_analysis and not remark.name.startswith(("Interleav", _SWITCHED_OFF)):
            reasons.append(remark)


def _file(text: str) -> str:
    return os.fsdecode(_scalar(text).encode())  # The locale may not be UTF-8.


def _scalar(text: str) -> str:
    if text.startswith('"') and "\\" in text:
        import yaml

        return str(yaml.load(text, yaml.BaseLoader))
    if text.startswith("'"):
        return text[1:-1].replace("''", "'")
    return text[1:-1] if text.startswith('"') else text
