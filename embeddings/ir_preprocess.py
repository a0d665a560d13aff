"""From clang's IR for an isolated function, or for a loop, to the words that a model reads and writes."""

import re
from collections import Counter
from collections.abc import Iterator

from neurovec.embeddings.ir_constants import Constants, is_uncommon
from neurovec.embeddings.ir_words import END_OF_LINE, closing, prefixed, with_numbers, words_of

# None of these changes what a correct program computes. signext, zeroext, byval and sret do, and stay.
_ATTRIBUTES = frozenset(
    """dead_on_return dead_on_unwind dso_local immarg inreg internal local_unnamed_addr noalias nocapture
    nofree nonnull noundef notail private readnone readonly returned tail unnamed_addr writable
    writeonly""".split()  # noqa: SIM905
)
_WITH_ARGUMENTS = (
    "captures",
    "dereferenceable",
    "dereferenceable_or_null",
    "initializes",
    "nofpclass",
    "range",
)
_NOT_CODE = re.compile(r"\s*(?:$|;|source_filename|target |!llvm\.ident)")
_PLACEHOLDER = re.compile(r"@([fg]\d+)")
_VARIABLE = re.compile(r"%(v\d+)(?:\.addr)?")
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")


def raw(module: str) -> list[str]:
    """The words of a module, without its comments and the names of its file, target and compiler."""
    kept = (line for line in _lines(module) if not any("clang version" in word for word in line[3:]))
    return [word for line in kept for word in (*line, END_OF_LINE)][:-1]


def preprocessed(module: str, constants: Constants) -> list[str]:
    records, own_globals, function = dict[str, list[str]](), list[list[str]](), list[list[str]]()
    names = {f"@{placeholder}": placeholder for placeholder in _PLACEHOLDER.findall(module)}
    for line in map(_stripped, _lines(module)):
        if line[1:3] == ["=", "type"]:
            records[line[0]] = prefixed(line[3:])
        elif line and line[0].startswith("@") and not _PLACEHOLDER.fullmatch(line[0]):
            if (text := _string(line)) is not None and text in constants.strings:
                names[line[0]] = constants.name(text)
            else:
                names[line[0]] = f"G{len(own_globals)}"
                own_globals.append(prefixed(line))
        elif line[:1] == ["define"] or (function and function[-1] != ["}"]):
            function.append(line)
    head, body = prefixed(function[0][:-1]), list(map(prefixed, function[2:-1]))
    entry = f"%{function[1][0][:-1]}"
    lines = [
        [names.get(word, word) for word in line] for line in (*own_globals, *_renamed(head, entry, body))
    ]
    words: list[str] = []
    for line in lines:
        inlined = [part for word in line for part in (_inlined(word, records) if word[0] == "%" else [word])]
        words += [*with_numbers(inlined, constants.hidden), END_OF_LINE]
    return words[:-1]


def loop_words(blocks: str) -> list[str]:
    """The words of a loop's IR. All records get one name, as do all globals and uncommon numbers."""

    def plain(word: str, type_name: str) -> str:
        if word[0] == "@":
            return word if word.startswith("@llvm.") else "g0"
        return "N0" if is_uncommon(Constants().hidden(word, type_name)) else word

    text = re.sub(r'%(?:(?:struct|union|class)\.[-\w.$]+|"(?:struct|union|class)\.[^"]*")', "R0", blocks)
    _, *lines = _renamed([], "", [prefixed(line) for line in map(_stripped, _lines(text)) if line])
    return [word for line in lines for word in (*with_numbers(line, plain), END_OF_LINE)][:-1]


def _lines(module: str) -> Iterator[list[str]]:
    """Split a module into lines of words. A switch and its cases make one line."""
    for line in re.sub(r"\n(?:    |  (?=\]))", " ", module).splitlines():
        if not _NOT_CODE.match(line):
            words = words_of(line)
            yield words[: words.index(";")] if ";" in words else words


def _stripped(line: list[str]) -> list[str]:
    kept, at = list[str](), 0
    while at < len(line) and not line[at].startswith("!"):
        if line[at] == "align":
            at += 1
        elif line[at] in _WITH_ARGUMENTS:
            at = closing(line, at + 1)
        elif line[at] not in _ATTRIBUTES and not line[at].startswith("#"):
            kept.append(line[at])
        at += 1
    while kept[-1:] == [","]:
        kept.pop()
    return kept


def _string(line: list[str]) -> bytes | None:
    if line[-1] == "zeroinitializer" and line[-6:-1] == ["[", "1", "x", "i8", "]"]:
        return b""
    if not line[-1].startswith('c"') or not line[-1].endswith('\\00"') or "constant" not in line:
        return None
    return _ESCAPE.sub(
        lambda match: b"\\" if match[1] == b"\\" else bytes.fromhex(match[1].decode()),
        line[-1][2:-4].encode(),
    )


def _inlined(word: str, records: dict[str, list[str]]) -> Iterator[str]:
    """Yield a word, followed by its definition if it is the first use of a record's name."""
    if not word.startswith(("%struct.", "%union.")):
        yield word
        return
    yield word.partition(".")[2]
    for member in records.pop(word, ()):
        yield from _inlined(member, records)


def _renamed(head: list[str], entry: str, body: list[list[str]]) -> Iterator[list[str]]:
    """Rename values and labels in order.

    A value that is used once, further down, has no name: `^1` is the latest such that is still unused.
    """
    uses = Counter(word for line in body for word in line[2 * (line[1:2] == ["="]) :])
    labels = {entry, *(f"%{line[0][:-1]}" for line in body if line[0].endswith(":"))}
    names, counts, waiting = {entry: ["L0"]}, Counter(L=1), list[str]()

    def named(word: str) -> list[str]:
        if word in waiting:
            return [f"^{len(waiting) - waiting.index(word)}"]
        if word.startswith("%") and word not in names and not word.startswith(("%struct.", "%union.")):
            letter = "L" if word in labels else "T"
            names[word] = [f"{letter}{counts[letter]}"]
            counts[letter] += 1
        return names.get(word, [word])

    names |= {word: ["%", word[1:]] for word in head if re.fullmatch(r"%v\d+", word)}
    yield [part for word in head for part in named(word)]
    for line in body:
        if line[0].endswith(":"):
            yield [*named(f"%{line[0][:-1]}"), ":"]
            continue
        result, operation = (line[0], line[2:]) if line[1:2] == ["="] else ("", line)
        if operation[0] == "alloca" and (variable := _VARIABLE.fullmatch(result)):
            names[result] = [variable[1]]
        is_named = result in names or uses[result] > 1 or operation[0] == "alloca"
        start = [*named(result), "="] if is_named else ["="] * bool(result and uses[result])
        yield [*start, *(part for word in operation for part in named(word))]
        waiting[:] = [*(value for value in waiting if value not in operation), *[result] * (start == ["="])]
