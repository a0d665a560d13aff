"""The words of LLVM IR, and types in prefix notation. Both directions of the preprocessing use them."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

END_OF_LINE = ";"
_WORD = re.compile(r'c?"[^"]*"|<\{|\}>|[%@!#^]?[-+\w.$]+:?|\S')
_SCALARS = frozenset(("float", "double", *(f"i{bits}" for bits in range(1, 257))))
_FLAGS = ("fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc")
_RECORD = re.compile(r"%(?:struct|union)\.\w+")
SEQUENCES = {"ARRAY": ("[", "]"), "VECTOR": ("<", ">")}
STRUCTS = {"STRUCT": ("{", "}"), "PACKED": ("<{", "}>")}
_OPENING, _CLOSING = ("(", "[", "{", "<", "<{"), (")", "]", "}", ">", "}>")


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


def lines_of(words: Sequence[str]) -> list[list[str]]:
    lines: list[list[str]] = [[]]
    for word in words:
        if word == END_OF_LINE:
            lines.append([])
        else:
            lines[-1].append(word)
    return [line for line in lines if line]


def joined(words: Sequence[str]) -> str:
    """Join words into a line, spaced much as LLVM does it."""
    text = ""
    for before, word in zip(["(", *words], words, strict=False):
        is_close = before in ("(", "[", "<", "!") or word in (",", ")", "]", ">")
        is_close |= word == "(" and (before[0] in "@%" or before in ("byval", "sret"))
        text += word if is_close else f" {word}"
    return text


def closing(words: Sequence[str], start: int) -> int:
    """The index of the word that closes the bracket at `start`, or the length if none does."""
    depth = 0
    for at in range(start, len(words)):
        depth += (words[at] in _OPENING) - (words[at] in _CLOSING)
        if depth == 0:
            return at
    return len(words)


def split_at_commas(words: Sequence[str]) -> Iterator[list[str]]:
    start = at = 0
    while at < len(words):
        if words[at] == ",":
            yield list(words[start:at])
            start = at + 1
        at = closing(words, at) + 1
    if words:
        yield list(words[start:])


def prefixed(words: Sequence[str]) -> list[str]:
    """`{ i32, [4 x i8] }` becomes `STRUCT 2 i32 ARRAY 4 i8`. Other brackets stay."""
    result, at = [], 0
    while at < len(words):
        end = closing(words, at) + 1 if words[at] in _OPENING else at + 1
        found = _prefixed_type(words[at:end]) if words[at] in _OPENING else None
        result += found or [words[at]]
        at = end if found else at + 1
    return result


def _prefixed_type(words: Sequence[str]) -> list[str] | None:
    if len(words) == 1:
        return (
            list(words) if words[0] == "ptr" or words[0] in _SCALARS or _RECORD.fullmatch(words[0]) else None
        )
    if not words or closing(words, 0) != len(words) - 1:
        return None
    for keyword, (opening, _) in SEQUENCES.items():
        if words[0] == opening and words[2:3] == ["x"] and (element := _prefixed_type(words[3:-1])):
            return [keyword, words[1], *element]
    members = [_prefixed_type(member) for member in split_at_commas(words[1:-1])]
    for keyword, (opening, _) in STRUCTS.items():
        if words[0] == opening and all(members):
            return [keyword, str(len(members)), *(word for member in members for word in member or ())]
    return None


def with_numbers(line: Sequence[str], change: Callable[[str, str], str]) -> list[str]:
    """Map `change` over a line in prefix notation. It gets each word, and the type if it is a number."""
    changed, type_name = [], "i64"
    has_index = not {"extractvalue", "insertvalue"}.isdisjoint(line)
    for at, word in enumerate(line):
        changed.append(change(word, "i64" if has_index and at == len(line) - 1 else type_name))
        if word in _SCALARS or word in SEQUENCES or word in STRUCTS:
            type_name = word if word in _SCALARS else "i64"
    return changed


class Call(NamedTuple):
    callee: str
    result: str
    arguments: list[str]
    """The type and attributes of each argument."""
    variadic: str | None
    """The declared parameters of a variadic function."""

    @classmethod
    def on(cls, line: Sequence[str]) -> "Call | None":
        """Parse a line that calls a function by name or starts to define one; None for any other."""
        line = line[next((at + 1 for at, x in enumerate(line) if x in ("call", "define")), len(line)) :]
        at = next(
            (at for at, x in enumerate(line) if x[0] == "@" and list(line[at + 1 : at + 2]) == ["("]), None
        )
        if at is None:
            return None
        result = [word for word in line[:at] if word not in _FLAGS]
        start = result.index("(") if "(" in result else len(result)
        listed = split_at_commas(line[at + 2 : closing(line, at + 1)])
        arguments = [joined(_without_value(argument)) for argument in listed]
        return cls(line[at], joined(result[:start]), arguments, joined(result[start + 1 : -1]) or None)


def _without_value(argument: list[str]) -> list[str]:
    end = closing(argument, 0) + 1
    while argument[end : end + 1] in (["signext"], ["zeroext"], ["byval"], ["sret"]):
        end = closing(argument, end + 1) + 1 if argument[end] in ("byval", "sret") else end + 1
    return argument[:end]
