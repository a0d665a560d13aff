"""Turn the model's words into a module. Nonsense gives a module that clang refuses, never an error."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from neurovec.embeddings.ir_constants import Constants
from neurovec.embeddings.ir_words import (
    SEQUENCES,
    STRUCTS,
    Call,
    joined,
    lines_of,
    with_numbers,
)
from neurovec.ir.translation.compiler import TRIPLE
from neurovec.ir.translation.function import SUBJECT

_TARGET = f'target triple = "{TRIPLE}"\n'
_PLACEHOLDER = re.compile(r'"[^"]*"|(?<=[%@])(?:struct\.|union\.)?([fgvR]\d+)\b')
_MOST_MEMBERS = 256


def from_raw(words: Sequence[str]) -> str:
    return _TARGET + "".join(f"{joined(line)}\n" for line in lines_of(words))


def from_preprocessed(words: Sequence[str], constants: Constants) -> str:
    records: dict[str, list[str]] = {}
    lines = [list(_infixed(iter(with_numbers(line, constants.shown)), records)) for line in lines_of(words)]
    start = next((at for at, line in enumerate(lines) if line[0] == "define"), 0)
    head, *body = list(_with_names(lines[start:])) or [[]]
    own_globals = [
        list(map(_global, [*line[:2], "private", "unnamed_addr", *line[2:]])) for line in lines[:start]
    ]
    used = dict.fromkeys(word for line in (*own_globals, *body) for word in line)
    strings = [
        f"@.s{number} = private unnamed_addr constant {_array(text)}, align 1"
        for number, text in enumerate(constants.strings)
        if f"@.s{number}" in used
    ]
    sections = (
        [f"%struct.{name} = type {joined(members)}" for name, members in records.items()],
        [*(f"{word} = external global [0 x i8]" for word in used if re.fullmatch(r"@g\d+", word)), *strings],
        list(map(joined, own_globals)),
        [
            f"{joined(head)} {{",
            "entry:",
            *(f"{'  ' * (line[0][-1] != ':')}{joined(line)}" for line in body),
            "}",
        ],
        _declarations(
            body, [word for word in used if word.startswith("@") and not re.match(r"@(g\d+$|\.)", word)]
        ),
    )
    return _TARGET + "".join(
        "\n" + "".join(f"{line}\n" for line in section) for section in sections if section
    )


def with_real_names(module: str, names: Mapping[str, str]) -> str:
    """Replace placeholders with real names, adding underscores where names would collide."""
    taken, unique = {"entry"}, {}
    for placeholder, name in names.items():
        scope = {"v": "", "R": "struct."}.get(placeholder[0], "@")
        name = re.sub(r"[^\w$]", "_", name, flags=re.ASCII)
        while scope + name in taken or (not scope and re.fullmatch(r"[tL]\d+", name)):
            name += "_"
        taken.add(scope + name)
        unique[placeholder] = name
    return _PLACEHOLDER.sub(
        lambda found: found[0][: -len(found[1])] + unique.get(found[1], found[1]) if found[1] else found[0],
        module,
    )


def _infixed(words: Iterator[str], records: dict[str, list[str]]) -> Iterator[str]:
    for word in words:
        yield from _type(word, words, records)


def _type(word: str, rest: Iterator[str], records: dict[str, list[str]]) -> list[str]:
    """Expand a type from prefix notation. A word that starts no type is returned as it is."""
    if word in SEQUENCES:
        return [
            SEQUENCES[word][0],
            next(rest, "?"),
            "x",
            *_type(next(rest, "?"), rest, records),
            SEQUENCES[word][1],
        ]
    if word in STRUCTS:
        count = min(int(count), _MOST_MEMBERS) if (count := next(rest, "?")).isdecimal() else 0
        members = [
            piece for first in itertools.islice(rest, count) for piece in (",", *_type(first, rest, records))
        ]
        return [STRUCTS[word][0], *members[1:], STRUCTS[word][1]]
    if not re.fullmatch(r"R\d+", word):
        return [word]
    if word not in records:
        records[word] = []
        records[word] = _type(next(rest, "?"), rest, records)
    return [f"%struct.{word}"]


def _with_names(lines: Sequence[list[str]]) -> Iterator[list[str]]:
    temporaries, waiting = dict[object, str](), list[str]()
    parameters = {word for line in lines[:1] for mark, word in itertools.pairwise(line) if mark == "%"}

    def temporary(key: object) -> str:
        return temporaries.setdefault(key, f"%t{len(temporaries)}")

    def named(before: str, word: str) -> str:
        if before == "%":
            return f"%{word}"
        if re.fullmatch(r"\^[1-9]\d*", word) and int(word[1:]) <= len(waiting):
            return waiting[-int(word[1:])]
        if re.fullmatch(r"v\d+", word):
            return f"%{word}{'.addr' * (word in parameters)}"
        if re.fullmatch(r"[TL]\d+", word):
            return temporary(word) if word[0] == "T" else "%entry" if word == "L0" else f"%{word}"
        return _global(word)

    for number, line in enumerate(lines):
        if line[1:] == [":"]:
            yield [f"{line[0]}:"]
            continue
        result = [temporary(number)] if line[0] == "=" else []
        words = [named(before, word) for before, word in itertools.pairwise(["", *line]) if word != "%"]
        waiting[:] = [*(name for name in waiting if name not in words), *result]
        yield [*result, *words] or ["?"]


def _global(word: str) -> str:
    return f"@{'.' * (word[0] in 'sG')}{word}" if re.fullmatch(r"[fgsG]\d+", word) else word


def _declarations(body: Sequence[list[str]], functions: Sequence[str]) -> list[str]:
    """Declare each callee with the type of its first call."""
    declared = {name: f"declare void {name}()" for name in functions if name != f"@{SUBJECT}"}
    for call in filter(None, map(Call.on, reversed(body))):
        if call.callee in declared:
            parameters = call.variadic or ", ".join(call.arguments)
            declared[call.callee] = f"declare {call.result} {call.callee}({parameters})"
    return list(declared.values())


def _array(text: bytes) -> str:
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in text
    )
    return f'[{len(text) + 1} x i8] c"{escaped}\\00"'
