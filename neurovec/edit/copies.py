"""Mark out a nest's faster copy in a file, find it again, and take it out exactly.

A copy is a block at the top of the file, which defines a macro, and a use of that macro before the nest.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurovec.edit.lines import before_statement, line_ending, line_start, padding
from neurovec.edit.replacement import Replacement, insertion, splice
from neurovec.edit.stored import is_quoted_in, prologue_offset
from neurovec.errors import SourceError
from neurovec.frontend.directives import Text

MACRO_PREFIX = "NEUROVEC_TRY_"

_ADVICE = "/* A faster copy may run in place of this nest: after any edit, run `neurovec rewrite --write`. */"
_SPLIT_MARK = b" /* neurovec moved the nest down */"
_MACRO = rb"%s\w+" % MACRO_PREFIX.encode()
_END = rb"[ \t]*(?:\r\n?|\n)"
_COMMENT = rb"/\*(?:(?!\*/).)*+\*/"
# These allow for a formatter.
_BEGIN = re.compile(rb"/\* neurovec copy[\s*]+(%s)[\s*]+for[\s*]+(\w+),[\s*]+([-\w]+)" % _MACRO)
_FINISH = re.compile(rb"#[ \t]*endif\s*/\* neurovec[\s*]+copied[\s*]+(\w+)\s*\*/%s(?:%s)?" % (_END, _END))
_USE = re.compile(
    rb"[ \t]*#[ \t]*if(?:def\s+|\s+defined\()(%s)(?:\\%s|[^\r\n])*+(?:\s|%s)*+\1\s+#[ \t]*endif([ \t]*%s)?%s"
    % (_MACRO, _END, _COMMENT, _COMMENT, _END),
    re.DOTALL,
)
_GAP = re.compile(rb"(?:\s|%s|//[^\r\n]*)*+" % _COMMENT, re.DOTALL)


@dataclass(frozen=True)
class StoredCopy:
    macro: str
    isa: str
    checksum: str
    """Of the nest and of all that the copy took from around it."""
    block: range
    use: range | None
    """None if the user has deleted it, perhaps with its nest."""
    line: int
    is_edited: bool


def block(plain: bytes, macro: str, isa: str, checksum: str, about: str, lines: Sequence[str]) -> Replacement:
    """`lines` start with an `#if`, which this closes."""
    start = prologue_offset(plain)
    heading = f"/* neurovec copy {macro} for {isa}, {checksum}: {about} */"
    body = "\n".join([heading, *lines, ""]).encode()
    text = body + b"#endif /* neurovec copied %s */\n\n" % _seal(body).encode()
    return insertion(start, text.replace(b"\n", line_ending(plain, start)))


def use(text: bytes, offset: int, macro: str, configuration: str) -> Replacement:
    indent = padding(text[line_start(text, offset) : offset])
    test = f"#if defined({macro}) && ({configuration})" if configuration else f"#ifdef {macro}"
    lines = [test.encode(), indent + _ADVICE.encode(), indent + macro.encode(), b"#endif"]
    return before_statement(text, offset, lines, _SPLIT_MARK)


def find_copies(text: bytes, path: Path) -> list[StoredCopy]:
    if MACRO_PREFIX.encode() not in text:
        return []
    is_quoted, copies = is_quoted_in(text), []
    uses = {found[1]: range(*found.span()) for found in _USE.finditer(text) if not is_quoted(found.start())}
    begins = [found for found in _BEGIN.finditer(text) if not is_quoted(found.start())]
    for begin, limit in zip(begins, [*(x.start() for x in begins[1:]), len(text)], strict=False):
        line = _line(text, begin.start())
        if not (finish := _FINISH.search(text, begin.start(), limit)):
            raise SourceError(
                path, line, "the end of neurovec's copy was edited; restore it, or delete the copy"
            )
        macro, isa, checksum = (part.decode() for part in begin.groups())
        own = uses.pop(begin[1], None)
        # Its macro is named twice in its use. A use that was edited or duplicated can't be vouched for.
        if len(re.findall(rb"\b%s\b" % begin[1], text[finish.end() :])) != 2 * bool(own):
            raise SourceError(
                path, line, f"the use of {macro} was edited or repeated; restore it or delete it"
            )
        is_edited = _seal(text[begin.start() : finish.start()]) != finish[1].decode()
        span = range(begin.start(), finish.end())
        copies.append(
            StoredCopy(macro, isa, checksum, span, own, _line(text, own.start) if own else line, is_edited)
        )
    return copies + [
        StoredCopy(macro.decode(), "", "", range(0), span, _line(text, span.start), False)
        for macro, span in uses.items()
    ]


def blanked(text: bytes, copies: Iterable[StoredCopy]) -> bytes:
    """The text with spaces for the copies, so that all else keeps its offset and its line."""
    spans = (span for copy in copies for span in (copy.block, copy.use) if span)
    return splice(text, ((x.start, x.stop, re.sub(rb"[^\r\n]", b" ", text[x.start : x.stop])) for x in spans))


def nest_after(blank: bytes, copy: StoredCopy) -> int | None:
    """The offset of the statement that a copy stands in for, in the `blanked` text."""
    gap = _GAP.match(blank, copy.use.start) if copy.use else None
    return gap.end() if gap else None


def removal(text: bytes, copy: StoredCopy, path: Path, rejoins: bool = True) -> list[Replacement]:
    if copy.is_edited:
        cause = f"the copy {copy.macro} has to go, but it was edited by hand; delete it yourself"
        raise SourceError(path, _line(text, copy.block.start), cause)
    spans = [(span.start, span.stop) for span in (copy.block, copy.use) if span]
    if copy.use and rejoins and _SPLIT_MARK in text[copy.use.start : copy.use.stop]:
        end = copy.use.start - len(line_ending(text, copy.use.start))
        first_half = text[line_start(text, end) : end]
        rest = text[copy.use.stop :]
        is_code = b"//" not in first_half and not first_half.lstrip().startswith(b"#")
        if is_code and re.match(re.escape(padding(first_half)) + rb"\s*(for|while|\[\[)", rest):
            spans[-1] = end, copy.use.stop + len(first_half)
    return [Replacement(start, stop, b"") for start, stop in spans]


def _seal(code: bytes) -> str:
    """A checksum that no formatter changes."""
    text = Text(code)
    words = [*text.words, *(word for directive in text.directives for word in directive.words)]
    return hashlib.sha256("".join(words).replace('""', "").encode()).hexdigest()[:8]


def _line(text: bytes, offset: int) -> int:
    return len(text[: offset + 1].splitlines())
