"""A file as clang's lexer sees it before preprocessing: what stands before, inside and beside a loop."""

import bisect
import re
from collections.abc import Iterator, Sequence

_STATEMENT_ENDS = (b";", b"{", b"}", b":", b"else", b"do")
_CONTROL_WORDS = (b"if", b"for", b"while", b"switch", b"constexpr")
_CONTINUATIONS = (b"\\", b"??/")
_COMMENT_PREFIX = b"neurovec:"
_LINE_END = re.compile(rb"[\r\n]")
_OPENING = (b"if", b"ifdef", b"ifndef")
_ALTERNATIVES = (b"else", b"elif", b"elifdef", b"elifndef")


def is_continued(line: bytes) -> bool:
    """Whether a line, given without its ending, is joined to the next."""
    return line.rstrip(b" \t").endswith(_CONTINUATIONS)


class Tokens:
    def __init__(self, text: bytes, offsets: Sequence[int], lengths: Sequence[int]) -> None:
        self.text, self._offsets, self._lengths = text, offsets, lengths
        self._comments = self._read_comments()
        self._switches = [at for at, word in self._comments.items() if word in ("on", "off")]

    def __getitem__(self, index: int) -> bytes:
        if not 0 <= index < len(self._offsets):
            return b""
        token = self.text[self._offsets[index] : self._end(index)]
        # A token that follows a line continuation starts at the backslash.
        return token.lstrip(b"\\ \t\r\n")

    def at(self, offset: int) -> int:
        return bisect.bisect_right(self._offsets, offset) - 1

    def offset(self, index: int) -> int:
        return self._end(index) - len(self[index])

    def attributes_start(self, index: int) -> int:
        """The first of the attributes before a statement. A pragma must stand before them."""
        while True:
            last = self._code_before(index)
            if self[last] == b"]":
                start = self._opener(last, b"[", b"]")
            elif self[last] == b")" and self[self._opener(last, b"(", b")") - 1] == b"__attribute__":
                start = self._opener(last, b"(", b")") - 1
            else:
                return index
            if self._is_in_directive(last):
                return index
            index = start

    def pragmas_before(self, index: int) -> list[bytes]:
        """Pragmas that would apply to this statement under some configuration; `?` for a macro."""
        found = []
        depth, settled = 0, False  # Whether this branch of an #if is known to end in a statement.
        for first, last in self._lines_before(index):
            words = [self[token] for token in range(first, last + 1) if not self._is_comment(token)]
            if words[:1] == [b"#"]:
                directive = b"".join(words[1:2])
                if directive == b"endif":
                    depth, settled = depth + 1, False
                elif directive in _ALTERNATIVES:
                    depth, settled = max(depth, 1), False
                elif directive in _OPENING:
                    depth, settled = max(depth - 1, 0), False
                elif directive in (b"pragma", b"include") and not settled:
                    found.append(b" ".join(words))
            elif words and not settled:
                if not self._ends_statement(self._code_before(last + 1)):
                    found.append(b"?")
                if depth == 0:
                    break
                settled = True
        return found

    def macro_before(self, index: int) -> bytes | None:
        """The name, with or without arguments, that a statement follows with no directive in between."""
        if self[name := self._code_before(index)] == b")":
            name = self._code_before(self._opener(name, b"(", b")"))
        has_directive = any(self[token] == b"#" for token in range(name, index))
        return None if name < 0 or has_directive or self._is_in_directive(name) else self[name]

    def line_goes_on_after(self, end_offset: int) -> int | None:
        """The offset just after a statement, if another follows on its line. An extent may lack the `;`."""
        last = self.at(end_offset - 1)
        if self[last] not in (b";", b"}") and self[self._code_after(last)] == b";":
            last = self._code_after(last)
        following = self._code_after(last)
        if self[following] in (b"", b"}"):
            return None
        gap = self.text[self._end(last) : self.offset(following)]
        return None if b"\n" in gap or b"\r" in gap else self._end(last)

    def has_instructions(self) -> bool:
        return bool(self._comments)

    def has_directive(self, first: int, end_offset: int) -> bool:
        position = self.text.find(b"#", self._offsets[first], end_offset)
        while position >= 0 and self[self.at(position)] != b"#":
            position = self.text.find(b"#", position + 1, end_offset)
        return position >= 0

    def semicolons(self, keyword: int) -> list[int]:
        """Offsets of the semicolons in the header of a `for` loop."""
        depth, found = 0, []
        for index in range(keyword + 1, len(self._offsets)):
            token = self[index]
            depth += (token in (b"(", b"{")) - (token in (b")", b"}"))
            if token == b";" and depth == 1:
                found.append(self._offsets[index])
            elif depth == 0 and not self._is_comment(index):
                break
        return found

    def instructions(self, index: int) -> set[str]:
        """The words of `neurovec:` comments just above a statement or on its first line."""
        if not self._comments:
            return set()
        first, last = index, self._last_on_line(index)
        for line_first, line_last in self._lines_before(index):
            is_same_line = line_last == index - 1 and not self._starts_line(index)
            if not is_same_line and not all(map(self._is_comment, range(line_first, line_last + 1))):
                break
            first = line_first
        return {self._comments[token] for token in range(first, last + 1) if token in self._comments}

    def is_switched_off(self, index: int) -> bool:
        if not self._switches:
            return False
        latest = max(0, bisect.bisect_left(self._switches, index) - 1)
        in_line = bisect.bisect_right(self._switches, self._last_on_line(index))
        return any(self._comments[at] == "off" for at in self._switches[latest:in_line])

    def is_module_unit(self) -> bool:
        first = next((index for index in range(len(self._offsets)) if not self._is_comment(index)), 0)
        return self[first] == b"module" or (self[first], self[first + 1]) == (b"export", b"module")

    def _read_comments(self) -> dict[int, str]:
        comments, position = {}, self.text.find(_COMMENT_PREFIX)
        while position >= 0:
            body = self[self.at(position)].removesuffix(b"*/").lstrip(b"/*! \t")
            if self._is_comment(self.at(position)) and body.startswith(_COMMENT_PREFIX):
                words = body.removeprefix(_COMMENT_PREFIX).split()
                comments[self.at(position)] = b"".join(words[:1]).rstrip(b",.;:").decode("ascii", "replace")
            position = self.text.find(_COMMENT_PREFIX, position + 1)
        return comments

    def _ends_statement(self, index: int) -> bool:
        if self[index] == b")":
            return self[self._code_before(self._opener(index, b"(", b")"))] in _CONTROL_WORDS
        return self[index] in _STATEMENT_ENDS

    def _is_in_directive(self, index: int) -> bool:
        first, _ = next(self._lines_before(index + 1))
        return self[self._code_after(first - 1)] == b"#"

    def _opener(self, index: int, opening: bytes, closing: bytes) -> int:
        depth = 0
        for token in range(index, -1, -1):
            depth += (self[token] == closing) - (self[token] == opening)
            if depth == 0:
                return token
        return 0

    def _code_before(self, index: int) -> int:
        index -= 1
        while self._is_comment(index):
            index -= 1
        return index

    def _last_on_line(self, index: int) -> int:
        line_end = _LINE_END.search(self.text, self._offsets[index])
        return self.at(line_end.start() if line_end else len(self.text))

    def _code_after(self, index: int) -> int:
        index += 1
        while self._is_comment(index):
            index += 1
        return index

    def _lines_before(self, index: int) -> Iterator[tuple[int, int]]:
        """The first and last token of each logical line, going backwards."""
        while index > 0:
            first = index - 1
            while not self._starts_line(first):
                first -= 1
            yield first, index - 1
            index = first

    def _starts_line(self, index: int) -> bool:
        if index == 0:
            return True
        gap = self.text[self._end(index - 1) : self._offsets[index]]
        return not all(map(is_continued, (gap + b" ").splitlines()[:-1]))

    def _is_comment(self, index: int) -> bool:
        return self[index].startswith((b"//", b"/*"))

    def _end(self, index: int) -> int:
        return self._offsets[index] + self._lengths[index]
