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
from neurovec.edit.lines import before_statement, line_ending, line_start, line_starts, padding
from neurovec.edit.replacement import Replacement, insertion, splice
from neurovec.errors import SourceError
from neurovec.frontend.tokens import is_continued

_REORDER_MARK = ", with floating-point reordering"
_SPLIT_MARK = b"/* neurovec split this line */"
_BREAK_MARK = b" /* neurovec split this line too */"
# A formatter may wrap either.
_SPLIT = re.compile(rb"/\* neurovec[\s*\\]+split[\s*\\]+this[\s*\\]+line[\s\\]*\*/")
_BREAK = re.compile(rb" /\* neurovec[\s*]+split[\s*]+this[\s*]+line[\s*]+too\s*\*/(?=[\r\n]|\Z)")
_LOOP_STARTS = (b"for", b"while", b"do", b"[[", b"__attribute__")
_PROLOGUE_LINES = (b"#if", b"#endif", b"#defineNEUROVEC_", b'#pragmaclangdiagnosticignored"-Wpass-failed"')
_COLUMNS = 100
_LONGEST_DIRECTIVE = 100  # In lines, after a formatter.
_BEGIN = b"/* neurovec begin"
# These two match directives without their white space.
_CONDITION = re.compile(rb"#if(?:def(NEUROVEC_\w+)|defined\((NEUROVEC_\w+)\)&&\((.*)\))")
_PRAGMA = re.compile(
    rb"#pragmaclangloop(.*)/\*\**neurovec\**([0-9a-f]+-[0-9a-f]*)?(,[-a-z*]+)?\*/", re.DOTALL
)
_GAP = re.compile(rb"(?:\s|\\|/\*.*?\*/|//[^\r\n]*)*+", re.DOTALL)
_RAW_STRING = re.compile(rb'R"[^\s()\\]{0,16}\(')


@dataclass(frozen=True)
class GuardedHint:
    """A loop pragma, and the conditions under which it is active."""

    clauses: tuple[str, ...]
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
    """None if its macro is not one that neurovec writes."""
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
    blocks: Sequence[tuple[int, bytes]] = ()
    """The blocks of conditions that it found: where the code after each starts, and its bare directives."""

    @property
    def includes_hints(self) -> bool:
        """Whether its block switches on the hints in the files that it includes."""
        return bool(self.offsets and conditions.HEADERS_ON.search(self.text))

    def with_blank_hints(self) -> bytes:
        """The text with spaces for the stored hints, so that all else keeps its offset and its line."""
        spans = ((stored.span.start, stored.span.stop) for stored in self.stored)
        return splice(self.text, ((a, b, re.sub(rb"[^\r\n]", b" ", self.text[a:b])) for a, b in spans))

    def statement_after(self, stored: StoredHint) -> int:
        """The offset in the plain text of the statement that a hint stands before."""
        return _code_after(self.plain, stored.plain_offset)

    def position(self, plain_offset: int) -> int:
        count = bisect.bisect_right(self.offsets, plain_offset)
        return plain_offset + (self.added[count - 1] if count else 0)

    def places(self, plain_offsets: Sequence[int]) -> dict[int, tuple[int, int]]:
        """The line and column in `text` of each of these offsets."""
        starts = line_starts(self.text)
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
    additions = []
    for offset in sorted(hints):
        additions.append(_hint_lines(plain, offset, hints[offset]))
        if _SPLIT_MARK in additions[-1][2] and (end := (breaks or {}).get(offset)):
            line_break = _BREAK_MARK + line_ending(plain, end) + padding(plain[line_start(plain, end) : end])
            additions.append(insertion(end, line_break))
    # A hint that splits a line at the end of the loop before it makes that break too.
    additions = sorted({addition[0]: addition for addition in additions}.values())
    if additions or (includes_hints and plain):
        start = min([prologue_offset(plain), *(offset for offset, _, _ in additions)])
        guards = (hint.guard for group in hints.values() for hint in group)
        lines = (
            line.encode() + line_ending(plain, start) for line in conditions.prologue(guards, includes_hints)
        )
        additions.insert(0, insertion(start, b"".join(lines)))
    added = list(itertools.accumulate(len(text) for _, _, text in additions))
    return Edited(splice(plain, additions), plain, [offset for offset, _, _ in additions], added)


def says_the_same(old: Edited, new: Edited) -> bool:
    """Whether two results of `strip` for one text differ only as a formatter would make them."""

    def meaning(file: Edited) -> object:
        hints = [(file.statement_after(stored), stored.hint) for stored in file.stored]
        return hints, file.blocks

    return meaning(old) == meaning(new)


def pragma(clauses: Sequence[str]) -> str:
    return f"#pragma clang loop {' '.join(clauses)}"


def strip(text: bytes, path: Path) -> Edited:
    """Find what `insert` added. It allows for a formatter having re-indented the directives."""
    if b"neurovec" not in text:
        return Edited(text, text, [], [])
    bom = codecs.BOM_UTF8 if text.startswith(codecs.BOM_UTF8) else b""
    lines = text[len(bom) :].splitlines(keepends=True)
    plain, offsets, added, stored = bytearray(bom), [], [], []
    blocks: list[tuple[int, bytes]] = []
    position, number, is_quoted = len(bom), 0, is_quoted_in(text)
    while number < len(lines):
        line, count = lines[number], 0
        if b"neurovec" in line.lower() and not is_quoted(position):
            count, hint = _read_hint(lines, number, path)
            if count:
                span = range(position, position + sum(map(len, lines[number : number + count])))
                stored.append(StoredHint(hint, number + 1, span, len(plain)))
            elif count := _prologue_lines(lines, number, path):
                block = b"".join(lines[number : number + count])
                blocks.append((len(plain), _squeezed(block[block.index(b"*/") :]).replace(b"*", b"")))
        if count:
            removed = b"".join(lines[number : number + count])
            position, number = position + len(removed), number + count
            if _SPLIT.search(removed) and _can_rejoin(plain, lines[number : number + 1]):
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
        elif (
            b"neurovec" in line
            and (mark := _break_mark(lines, number))
            and not is_quoted(position + mark.end())
        ):
            count = len(mark.string[: mark.end()].splitlines())
            line, body = b"".join(lines[number : number + count]), line[: mark.start()]
            plain += body
            position, number = position + len(line), number + count
            offsets.append(len(plain))
            following = b"".join(lines[number : number + 1])
            if following and not following.lstrip().startswith((b"#", b"//")) and _ends_in_code(body):
                rest = _second_half(plain, lines[number])
                position += len(lines[number]) - len(rest)
                lines[number] = rest
            else:
                plain += line[mark.end() :]
            added.append(position - len(plain))
        else:
            plain += line
            position, number = position + len(line), number + 1
    whole = bytes(plain)
    return Edited(text, whole, offsets, added, stored, [(_code_after(whole, at), x) for at, x in blocks])


def _break_mark(lines: list[bytes], number: int) -> re.Match[bytes] | None:
    """The one that starts on this line."""
    mark = _BREAK.search(b"".join(lines[number : number + len(_BREAK_MARK.split())]))
    return mark if mark and mark.start() < len(lines[number]) else None


def _code_after(plain: bytes, offset: int) -> int:
    gap = _GAP.match(plain, offset)
    return gap.end() if gap else offset


def _hint_lines(plain: bytes, offset: int, hints: Sequence[GuardedHint]) -> Replacement:
    lines = []
    for guarded in hints:
        macro, configuration = guarded.guard.macro, guarded.configuration
        mark = f"neurovec {guarded.checksum}".strip() + _REORDER_MARK * guarded.reorders
        test = f"#if defined({macro}) && ({configuration})" if configuration else f"#ifdef {macro}"
        *leading, last = textwrap.wrap(test, _COLUMNS, subsequent_indent="    ", break_long_words=False)
        lines += [
            *(f"{line} \\" for line in leading),
            last,
            f"{pragma(guarded.clauses)} /* {mark} */",
            "#endif",
        ]
    return before_statement(plain, offset, [line.encode() for line in lines], b" " + _SPLIT_MARK)


def _second_half(plain: bytearray, line: bytes) -> bytes:
    """The rest of a split line. If a formatter has changed the padding, one space stands for the gap."""
    expected = padding(plain[line_start(plain, len(plain)) :])
    rest = line.removeprefix(expected)
    joins_words = (plain[-1:] + rest[:1]).isalnum()
    return rest if line.startswith(expected) and not joins_words else b" " + line.lstrip(b" \t")


def _prologue_lines(lines: list[bytes], number: int, path: Path) -> int:
    """How many lines the block of conditions has, if it starts here."""
    if not lines[number].lstrip().startswith(_BEGIN):
        return 0
    text, following = _directive(lines, number)
    while text:
        text, following = _directive(lines, following)
        if text == _squeezed(conditions.END.encode()):
            return following - number
        if not text.startswith(_PROLOGUE_LINES):  # Only lines of the kinds that we write are ever deleted.
            break
    raise SourceError(path, number + 1, "neurovec's block of conditions was edited; restore it or delete it")


def _read_hint(lines: list[bytes], number: int, path: Path) -> tuple[int, GuardedHint | None]:
    """How many lines a hint has, if one starts here, and what they say."""
    if not _squeezed(lines[number]).startswith(b"#if"):
        return 0, None
    opening, second = _directive(lines, number)
    body, third = _directive(lines, second)
    if not ((condition := _CONDITION.fullmatch(opening)) and (found := _PRAGMA.fullmatch(body))):
        return 0, None
    _, end = _directive(lines, third)
    if _squeezed(_SPLIT.sub(b"", b"".join(lines[third:end]))) != b"#endif":
        raise SourceError(path, third + 1, "text was added inside a neurovec hint; move it out")
    if (guard := Guard.parse((condition[1] or condition[2]).decode())) is None:
        return end - number, None
    clauses = tuple(re.findall(r"[^)]+\)?", found[1].decode("latin-1")))
    configuration = re.sub(r"&&|\|\|", r" \g<0> ", (condition[3] or b"").decode("latin-1"))
    checksum = (found[2] or b"").decode()
    return end - number, GuardedHint(clauses, guard, bool(found[3]), configuration, checksum)


def _directive(lines: list[bytes], number: int) -> tuple[bytes, int]:
    """The logical line that starts here, without white space, and the number of the line after it."""
    text = b""
    for last in range(number, min(len(lines), number + _LONGEST_DIRECTIVE)):
        text += lines[last]
        if not is_continued(lines[last].rstrip(b"\r\n")) and text.rfind(b"/*") <= text.rfind(b"*/"):
            return _squeezed(text), last + 1
    return b"", number


def is_quoted_in(text: bytes) -> Callable[[int], bool]:
    """Whether an offset is in a raw string, where lines that look like ours are the program's data."""
    if not _RAW_STRING.search(text):
        return lambda _: False
    from neurovec.frontend.syntax import parse

    root = parse(text, "c++")
    return lambda at: (
        (node := root.descendant_for_byte_range(at, at + 1)) is not None and node.type == "raw_string_content"
    )


def _can_rejoin(plain: bytearray, next_line: list[bytes]) -> bool:
    """False when a split line has since gained a `//` comment, or another line between its halves."""
    if not b"".join(next_line).lstrip().startswith(_LOOP_STARTS):
        return False
    return bool(plain) and _ends_in_code(bytes(plain[line_start(plain, max(0, len(plain) - 2)) :]))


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
def prologue_offset(plain: bytes) -> int:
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
