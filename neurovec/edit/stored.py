"""Insert hints into a file's bytes, and take them out again exactly."""

import bisect
import codecs
import functools
import itertools
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.edit import conditions
from neurovec.edit.conditions import Guard
from neurovec.errors import SourceError
from neurovec.frontend.tokens import is_continued
from neurovec.toolchain.factors import ALL_FACTORS, AUTO, Factors

_REORDER_MARK = ", with floating-point reordering"
_SPLIT_MARK = b"/* neurovec split this line */"
_BREAK_MARK = b" /* neurovec split this line too */"
_LOOP_STARTS = (b"for", b"while", b"do", b"[[", b"__attribute__")
_COLUMNS = 100
_LONGEST_DIRECTIVE = 100  # In lines, after a formatter.
_BEGIN = b"/* neurovec begin"
# These two match directives without their white space.
_CONDITION = re.compile(rb"#if(?:def(NEUROVEC_\w+)|defined\((NEUROVEC_\w+)\)&&\((.*)\))")
_PRAGMA = re.compile(
    rb"#pragmaclangloop(.*)/\*\**neurovec\**([0-9a-f]+-[0-9a-f]*)?(,[-a-z*]+)?\*/", re.DOTALL
)
_CLAUSES = re.compile(rb"vectorize_width\((\d{1,2})\)(?:interleave_count\((\d{1,2})\))?")
_GAP = re.compile(rb"(?:\s|\\|/\*.*?\*/|//[^\r\n]*)*+", re.DOTALL)
_RAW_STRING = re.compile(rb'R"[^\s()\\]{0,16}\(')


@dataclass(frozen=True)
class GuardedHint:
    hint: Factors
    guard: Guard
    reorders: bool = False
    configuration: str = ""
    """A further condition, which is false where a type or macro of the loop's has another definition."""
    checksum: str = ""
    """Of the loop and of what it uses, as they were when the hint was chosen."""


@dataclass(frozen=True)
class StoredHint:
    """A hint that was found in a file."""

    hint: GuardedHint | None
    """None if its lines were edited into something that neurovec doesn't write."""
    line: int
    span: range
    """The bytes of its directives."""
    plain_offset: int
    """Where it stood, in the text without hints."""


@dataclass(frozen=True)
class Edited:
    """A text with hints, and where its extra bytes are."""

    text: bytes
    plain: bytes
    offsets: list[int]
    """Where in the plain text each addition goes."""
    added: list[int]
    """The running total of bytes added."""
    stored: Sequence[StoredHint] = ()
    """The hints that `strip` found."""

    @property
    def includes_hints(self) -> bool:
        """Whether its block switches on the hints in the files that it includes."""
        return bool(self.offsets and re.search(rb"#\s*define\s+" + conditions.HEADERS.encode(), self.text))

    def with_blank_hints(self) -> bytes:
        """The text with spaces for the stored hints, so that all else keeps its offset and its line."""
        text = bytearray(self.text)
        for span in (stored.span for stored in self.stored):
            text[span.start : span.stop] = re.sub(rb"[^\r\n]", b" ", text[span.start : span.stop])
        return bytes(text)

    def statement_after(self, stored: StoredHint) -> int:
        """The offset in the plain text of the statement that a hint stands before."""
        gap = _GAP.match(self.plain, stored.plain_offset)
        return gap.end() if gap else stored.plain_offset

    def position(self, plain_offset: int) -> int:
        count = bisect.bisect_right(self.offsets, plain_offset)
        return plain_offset + (self.added[count - 1] if count else 0)

    def places(self, plain_offsets: Sequence[int]) -> dict[int, tuple[int, int]]:
        """The line and column in `text` of each of these offsets."""
        starts = _line_starts(self.text)
        lines = {offset: bisect.bisect_right(starts, self.position(offset)) for offset in plain_offsets}
        return {
            offset: (line, self.position(offset) - starts[line - 1] + 1) for offset, line in lines.items()
        }


def insert(
    plain: bytes,
    hints: Mapping[int, Sequence[GuardedHint]],
    breaks: Mapping[int, int | None] | None = None,
    includes_hints: bool = False,
) -> Edited:
    """Put hints before the statements at these offsets. Every statement keeps its column.

    `breaks` gives the end of each loop that has more code after it on its line. If such a loop comes to start
    a line, that code moves to the next, or gcc would warn of misleading indentation.
    """
    by_offset: dict[int, bytes] = {}
    for offset in sorted(hints):
        position, addition = _hint_lines(plain, offset, hints[offset])
        by_offset[position] = addition
        if _SPLIT_MARK in addition and (end := (breaks or {}).get(offset)):
            by_offset[end] = (
                _BREAK_MARK + _newline(plain, end) + _padding(plain[_line_start(plain, end) : end])
            )
    additions = sorted(by_offset.items())
    if additions or (includes_hints and plain):
        start = min([_prologue_offset(plain), *by_offset])
        lines = conditions.prologue(
            (hint.guard for group in hints.values() for hint in group), includes_hints
        )
        additions.insert(0, (start, b"".join(line.encode() + _newline(plain, start) for line in lines)))
    added: list[int] = []
    pieces, offsets, position = [], [], 0
    for offset, addition in additions:
        pieces += [plain[position:offset], addition]
        offsets.append(offset)
        added.append(len(addition) + (added[-1] if added else 0))
        position = offset
    return Edited(b"".join([*pieces, plain[position:]]), plain, offsets, added)


def invisible_hint(plain: bytes, offset: int, hint: Factors) -> tuple[int, bytes]:
    """Where to add which bytes for one compile, so that every token keeps its line and column."""
    line = bisect.bisect_right(_line_starts(plain), offset)
    return _before_statement(plain, offset, [hint.pragma.encode(), b"#line %d" % line], b"")


def strip(text: bytes, path: Path) -> Edited:
    """Find what `insert` added. It allows for a formatter having re-indented the directives."""
    if b"neurovec" not in text:
        return Edited(text, text, [], [])
    bom = codecs.BOM_UTF8 if text.startswith(codecs.BOM_UTF8) else b""
    lines = text[len(bom) :].splitlines(keepends=True)
    plain, offsets, added, stored = bytearray(bom), [], [], []
    position, number, is_quoted = len(bom), 0, _quoted(text)
    while number < len(lines):
        line, count = lines[number], 0
        if b"neurovec" in line.lower() and not is_quoted(position):
            count, hint = _read_hint(lines, number, path)
            if count:
                span = range(position, position + sum(map(len, lines[number : number + count])))
                stored.append(StoredHint(hint, number + 1, span, len(plain)))
            count = count or _prologue_lines(lines, number, path)
        if count:
            position += sum(map(len, lines[number : number + count]))
            number += count
            if _SPLIT_MARK in lines[number - 1] and _can_rejoin(plain, lines[number : number + 1]):
                del plain[-2 if plain.endswith(b"\r\n") else -1 :]
                for at in range(len(stored) - 1, -1, -1):
                    if stored[at].plain_offset <= len(plain):
                        break
                    stored[at] = replace(stored[at], plain_offset=len(plain))
                rest = _second_half(plain, lines[number])
                position += len(lines[number]) - len(rest)
                lines[number] = rest
            offsets.append(len(plain))
            added.append(position - len(plain))
        elif (body := line.rstrip(b"\r\n")).endswith(_BREAK_MARK) and not is_quoted(position + len(body)):
            plain += body.removesuffix(_BREAK_MARK)
            position, number = position + len(line), number + 1
            offsets.append(len(plain))
            following = b"".join(lines[number : number + 1])
            if following and not following.lstrip().startswith((b"#", b"//")) and _ends_in_code(body):
                rest = _second_half(plain, lines[number])
                position += len(lines[number]) - len(rest)
                lines[number] = rest
            else:
                plain += line[len(body) :]
            added.append(position - len(plain))
        else:
            plain += line
            position, number = position + len(line), number + 1
    return Edited(text, bytes(plain), offsets, added, stored)


def _hint_lines(plain: bytes, offset: int, hints: Sequence[GuardedHint]) -> tuple[int, bytes]:
    lines = []
    for guarded in hints:
        macro, configuration = guarded.guard.macro, guarded.configuration
        mark = f"neurovec {guarded.checksum}".strip() + _REORDER_MARK * guarded.reorders
        test = f"#if defined({macro}) && ({configuration})" if configuration else f"#ifdef {macro}"
        *leading, last = textwrap.wrap(test, _COLUMNS, subsequent_indent="    ", break_long_words=False)
        lines += [
            *(f"{line} \\" for line in leading),
            last,
            f"{guarded.hint.pragma} /* {mark} */",
            "#endif",
        ]
    return _before_statement(plain, offset, [line.encode() for line in lines], b" " + _SPLIT_MARK)


def _before_statement(plain: bytes, offset: int, lines: list[bytes], split_mark: bytes) -> tuple[int, bytes]:
    """Where to add which bytes, so that these directives stand before a statement."""
    start, newline = _line_start(plain, offset), _newline(plain, offset)
    before = plain[start:offset]
    previous = plain[_line_start(plain, max(0, start - 2)) : start].splitlines()
    if not before.strip(b" \t") and not (previous and is_continued(previous[-1])):
        return start, newline.join([*lines, b""])
    first_half = before.rstrip(b" \t")
    return start + len(first_half), newline.join(
        [b"", *lines[:-1], lines[-1] + split_mark, _padding(first_half)]
    )


def _padding(first_half: bytes | bytearray) -> bytes:
    return bytes(byte if byte == ord("\t") else ord(" ") for byte in first_half)


def _second_half(plain: bytearray, line: bytes) -> bytes:
    """The rest of a split line. If a formatter has changed the padding, one space stands for the gap."""
    padding = _padding(plain[_line_start(plain, len(plain)) :])
    rest = line.removeprefix(padding)
    joins_words = (plain[-1:] + rest[:1]).isalnum()
    return rest if line.startswith(padding) and not joins_words else b" " + line.lstrip(b" \t")


def _prologue_lines(lines: list[bytes], number: int, path: Path) -> int:
    """How many lines the block of conditions has, if it starts here."""
    if not lines[number].lstrip().startswith(_BEGIN):
        return 0
    for last in range(number + 1, len(lines)):
        if lines[last].strip() == conditions.END.encode():
            return last - number + 1
        if not _is_prologue_line(lines[last], lines[last - 1]):
            break
    raise SourceError(path, number + 1, "neurovec's block of conditions was edited; restore it or delete it")


def _read_hint(lines: list[bytes], number: int, path: Path) -> tuple[int, GuardedHint | None]:
    """How many lines a hint has, if one starts here, and what they say."""
    if not _squeezed(lines[number]).startswith(b"#if"):
        return 0, None
    opening, second = _directive(lines, number)
    body, third = _directive(lines, second)
    if not ((condition := _CONDITION.fullmatch(opening)) and (pragma := _PRAGMA.fullmatch(body))):
        return 0, None
    if _squeezed(b"".join(lines[third : third + 1])).removesuffix(_squeezed(_SPLIT_MARK)) != b"#endif":
        raise SourceError(path, third + 1, "text was added inside a neurovec hint; move it out")
    guard, clauses = Guard.parse((condition[1] or condition[2]).decode()), _CLAUSES.fullmatch(pragma[1])
    hint = clauses and Factors(int(clauses[1]), int(clauses[2] or AUTO))
    if guard is None or hint not in ALL_FACTORS or hint is None:
        return third - number + 1, None
    configuration = re.sub(r"&&|\|\|", r" \g<0> ", (condition[3] or b"").decode("latin-1"))
    checksum = (pragma[2] or b"").decode()
    return third - number + 1, GuardedHint(hint, guard, bool(pragma[3]), configuration, checksum)


def _directive(lines: list[bytes], number: int) -> tuple[bytes, int]:
    """The logical line that starts here, without white space, and the number of the line after it."""
    text = b""
    for last in range(number, min(len(lines), number + _LONGEST_DIRECTIVE)):
        text += lines[last]
        if not is_continued(lines[last].rstrip(b"\r\n")) and text.rfind(b"/*") <= text.rfind(b"*/"):
            return _squeezed(text), last + 1
    return b"", number


def _quoted(text: bytes) -> Callable[[int], bool]:
    """Whether an offset is in a raw string, where lines that look like ours are the program's data."""
    if not _RAW_STRING.search(text):
        return lambda _: False
    from neurovec.frontend.syntax import parse

    root = parse(text, "c++")
    return lambda at: (
        (node := root.descendant_for_byte_range(at, at + 1)) is not None and node.type == "raw_string_content"
    )


def _is_prologue_line(line: bytes, previous: bytes) -> bool:
    """Only lines of the kinds that we write are ever deleted."""
    ours = (b"#if", b"#endif", b"#defineNEUROVEC_", b'#pragmaclangdiagnosticignored"-Wpass-failed"')
    in_comment = previous.lstrip().startswith(_BEGIN) and b"*/" not in previous
    return _squeezed(line).startswith(ours) or in_comment or is_continued(previous.rstrip(b"\r\n"))


def _can_rejoin(plain: bytearray, next_line: list[bytes]) -> bool:
    """False when a split line has since gained a `//` comment, or another line between its halves."""
    if not b"".join(next_line).lstrip().startswith(_LOOP_STARTS):
        return False
    return bool(plain) and _ends_in_code(bytes(plain[_line_start(plain, max(0, len(plain) - 2)) :]))


def _ends_in_code(half: bytes) -> bool:
    """Whether what is joined to this line stays code."""
    if half.lstrip().startswith(b"#"):
        return False
    if b"//" not in half:
        return True
    from neurovec.frontend.syntax import parse

    root = parse(half.rstrip(), "c++")
    last = root.descendant_for_byte_range(len(half.rstrip()) - 1, len(half.rstrip()))
    return not (last and last.type == "comment" and half[last.start_byte :].startswith(b"//"))


@functools.lru_cache(maxsize=4)
def _prologue_offset(plain: bytes) -> int:
    """After the licence comment, and inside an include guard that spans the file."""
    from neurovec.frontend.syntax import parse

    offset = len(codecs.BOM_UTF8) if plain.startswith(codecs.BOM_UTF8) else 0
    if b"\n" not in plain:
        return offset
    nodes = parse(plain, "c++").children
    code = [node for node in nodes if node.type != "comment"]
    if len(code) == 1 and code[0].type == "preproc_ifdef" and not code[0].child_by_field_name("alternative"):
        opening, name, *inside = (node for node in code[0].children if node.type != "comment")
        define = inside[0].child_by_field_name("name") if inside else None
        is_guard = opening.type == "#ifndef" and define is not None and define.text == name.text
        if is_guard and b"/*" not in (inside[0].text or b"") and plain[: inside[0].end_byte].endswith(b"\n"):
            return inside[0].end_byte
    for node in nodes[: nodes.index(code[0])] if code else ():
        # A comment with no blank line after it belongs to the code below.
        following = plain[node.end_byte : node.end_byte + 200].splitlines(keepends=True)[:2]
        if len(following) == 2 and not b"".join(following).strip() and following[1].endswith(b"\n"):
            offset = node.end_byte + len(b"".join(following))
    return offset


def _squeezed(line: bytes) -> bytes:
    return b"".join(line.replace(b"\\", b"").split())


@functools.lru_cache(maxsize=4)  # The wrapper asks once for each hint.
def _line_starts(text: bytes) -> list[int]:
    return [0, *itertools.accumulate(map(len, text.splitlines(keepends=True)))]


def _line_start(text: bytes | bytearray, offset: int) -> int:
    start = text.rfind(b"\n", 0, offset) + 1
    return max(start, text.rfind(b"\r", start, offset) + 1)


def _newline(text: bytes, offset: int) -> bytes:
    """The line ending in use here."""
    start = _line_start(text, offset)
    before = text[max(0, start - 2) : start] or text[:4096].splitlines(keepends=True)[0]
    return b"\r\n" if before.endswith(b"\r\n") else b"\r" if before.endswith(b"\r") else b"\n"
