"""Split a file into words and directives, whether or not the preprocessor would keep them."""

import bisect
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

OPENING = ("if", "ifdef", "ifndef")
ALTERNATIVES = ("else", "elif", "elifdef", "elifndef")
INCLUDES = ("include", "include_next", "import")
ANY_NAME = "*"
"""It is declared by code that can change the meaning of any name, such as `using namespace`."""

_TOKEN = re.compile(
    r"""(?: [ \t\f\v]+ | \\[ \t]*(?:\r\n?|\n) | /\*.*?(?:\*/|\Z)
    | //(?:\\[ \t]*(?:\r\n?|\n)|[^\r\n])*+|\A\xef\xbb\xbf)*+
    ( [\r\n]
    | (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"
    | [A-Za-z_$\x80-\xff][\w$\x80-\xff]*
    | \.?\d(?:[eEpP][-+]|'\w|[\w.])*
    | "(?:\\\r\n|\\.|[^"\\\r\n])*+" | '(?:\\.|[^'\\\r\n])*+'
    | \#\#|&&|\|\||[-+<>=!]=|\+\+|--|->|::|%:|.|\Z )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_NAME = re.compile(r"[A-Za-z_$\x80-\xff]")
_HEADER_NAME = re.compile(r"_(H|HPP|INCLUDED)_*$", re.IGNORECASE)
_AFTER_A_DECLARED_NAME = frozenset((";", ",", "=", "[", "(", ":", "{", "}", "<", "__attribute__", "asm", ""))
_STATEMENT_ENDS = (";", "{", "}")


def is_name(word: str) -> bool:
    return _NAME.match(word) is not None


def closing(words: Sequence[str], opening: int) -> int:
    """The index of the parenthesis that matches this one, or of the last word."""
    depth = 0
    for index in range(opening, len(words)):
        depth += (words[index] == "(") - (words[index] == ")")
        if depth == 0:
            return index
    return len(words) - 1


@dataclass(eq=False)
class Directive:
    offset: int
    position: int
    """How many words of code come before it."""
    name: str = ""
    words: list[str] = field(default_factory=list)
    parameters: list[str] | None = None
    """They are None unless it defines a macro like a function."""
    following: "Directive | None" = None
    """The next `#elif`, `#else` or `#endif` of its conditional."""
    is_guard: bool = False

    @property
    def condition(self) -> list[str]:
        if self.name.endswith("def"):
            return [*(["!"] if self.name.endswith("ndef") else []), "defined", *self.words[:1]]
        return ["1"] if self.name == "else" else self.words

    @functools.cached_property
    def body(self) -> list[str]:
        return self.words[1:] if self.parameters is None else self.words[closing(self.words, 1) + 1 :]

    @functools.cached_property
    def names(self) -> frozenset[str]:
        return frozenset(filter(is_name, self.body)).difference(self.parameters or ())


class Text:
    """A file's words and directives. Section `n` is the code between directives `n - 1` and `n`."""

    def __init__(self, content: bytes) -> None:
        self.words: list[str] = []
        self.offsets: list[int] = []
        self.directives: list[Directive] = []
        self._split(content.decode("latin-1"))
        self.starts = [0, *(directive.position for directive in self.directives)]
        self._link()
        self.is_read_once = any(
            directive.words == ["once"] or (directive.is_guard and self._spans_code(directive))
            for directive in self.directives[:8]
        )

    def section_of(self, index: int) -> int:
        return bisect.bisect_right(self.starts, index) - 1

    def section(self, number: int) -> range:
        is_last = number == len(self.directives)
        return range(self.starts[number], len(self.words) if is_last else self.starts[number + 1])

    def sections(self, span: range) -> Iterator[tuple[int, list[str]]]:
        """The words of a span, by section."""
        for number in range(self.section_of(span.start), self.section_of(span.stop - 1) + 1):
            whole = self.section(number)
            if words := self.words[max(whole.start, span.start) : min(whole.stop, span.stop)]:
                yield number, words

    def span(self, start_offset: int, end_offset: int) -> range:
        """The words of an extent. One that ends in a macro takes in the macro's arguments."""
        start = bisect.bisect_left(self.offsets, start_offset)
        stop = min(len(self.words), max(start + 1, bisect.bisect_left(self.offsets, end_offset)))
        if self.words[stop + 1 : stop + 2] == ["("] and self.offsets[stop] == end_offset:
            stop += is_name(self.words[stop])
        if self.words[stop : stop + 1] == ["("] and is_name(self.words[stop - 1]):
            stop = closing(self.words, stop) + 1
        return range(start, stop)

    @functools.cached_property
    def declared(self) -> list[set[str]]:
        """For each section, the names that it may declare outside functions. It errs towards too many."""
        found: list[set[str]] = []
        state = (0, 0, False)  # Open braces of a function, open parentheses, and whether a `{` starts a body.
        before: list[tuple[int, int, bool]] = []
        for number, directive in enumerate([*self.directives, None]):
            found.append(set())
            state = self._declare(self.section(number), found[-1], *state)
            if directive and directive.name in OPENING:
                before.append(state)
            elif directive and before and directive.name in ALTERNATIVES:
                state = before[-1]
            elif directive and before and directive.name == "endif":
                before.pop()
        return found

    @functools.cached_property
    def brought_in(self) -> set[str]:
        """The names in its `using a::b;` and `using namespace a;`, in any branch."""
        found = set[str]()
        for start in (index + 1 for index, word in enumerate(self.words) if word == "using"):
            rest = (self.words[index] for index in range(start, len(self.words)))
            words = list(itertools.takewhile(";".__ne__, rest))
            found.update(() if "=" in words else filter(is_name, words))
        return found

    def _declare(
        self, span: range, names: set[str], braces: int, parentheses: int, is_function: bool
    ) -> tuple[int, int, bool]:
        words = self.words
        for index in span:
            word = words[index]
            if braces:
                braces += (word == "{") - (word == "}")
            elif word in ("(", ")"):
                parentheses = max(0, parentheses + (1 if word == "(" else -1))
                is_function = True
            elif parentheses:
                if words[index - 2 : index] == ["(", "*"] and is_name(word):
                    names.add(word)
            elif word in _STATEMENT_ENDS:
                braces, is_function = int(word == "{" and is_function), False
            elif word in ("struct", "class", "union", "enum", "namespace", "extern"):
                is_function = False
                if word == "namespace" and (words[index - 1] == "using" or "=" in words[index : index + 3]):
                    names.add(ANY_NAME)
            elif word == "inline" and words[index + 1 : index + 2] == ["namespace"]:
                names.add(ANY_NAME)
            elif is_name(word):
                after = words[index + 1] if index + 1 < span.stop else ""
                if after in _AFTER_A_DECLARED_NAME or after.isupper() or word == "operator":
                    names.add(word)
                if after == "(" and (index == span.start or words[index - 1] in _STATEMENT_ENDS):
                    names.update(filter(is_name, words[index : closing(words, index + 1)]))  # A macro's.
        return braces, parentheses, is_function

    def _split(self, text: str) -> None:
        directive, starts_line, end = None, True, 0
        for match in _TOKEN.finditer(text):
            word = match[1]
            if word in "\r\n":
                directive, starts_line = None, True
                continue
            if directive is None and starts_line and word in ("#", "%:"):
                self.directives.append(directive := Directive(match.start(1), len(self.words)))
            elif directive is None:
                self.words.append(word)
                self.offsets.append(match.start(1))
            elif directive.name:
                if word == "(" and len(directive.words) == 1 and match.start(1) == end:
                    directive.parameters = []
                directive.words.append(word)
                end = match.end()
            else:
                directive.name = word
            starts_line = False

    def _link(self) -> None:
        open_: list[Directive] = []
        for directive in self.directives:
            if directive.parameters is not None:
                directive.parameters = directive.words[2 : closing(directive.words, 1)]
            if directive.name in (*ALTERNATIVES, "endif") and open_:
                open_.pop().following = directive
            if directive.name in OPENING + ALTERNATIVES:
                open_.append(directive)
        for number, directive in enumerate(self.directives):
            directive.is_guard = directive.name in OPENING and self._is_guard(number)

    def _spans_code(self, opening: Directive) -> bool:
        """Whether a conditional holds all of the file, but for `#include` lines before it."""
        end = self.directives[-1]
        if opening.following is not end or (opening.position, end.position) != (0, len(self.words)):
            return False
        before = self.directives[: self.directives.index(opening)]
        return all(directive.name not in ("define", "undef") for directive in before)

    def _is_guard(self, number: int) -> bool:
        """Whether this conditional is an include guard, which only keeps text from being read twice."""
        opening, end = self.directives[number], self.directives[number].following
        test = [word for word in opening.condition if word not in "()"]
        if end is None or end.name != "endif" or len(test) != 3 or test[:2] != ["!", "defined"]:
            return False
        first, macro = self.directives[number + 1], test[2]
        if first.name == "define" and first.words[:1] == [macro] and first.parameters is not None:
            return True  # No command line overrides these, and the project's own overrides are seen.
        if end.position == opening.position and (first is end or self.directives[number + 2] is end):
            return False
        spans_file = self._spans_code(opening)
        values = ("", "1", "(1)") if spans_file or _HEADER_NAME.search(macro) else ("",)
        return any(
            inner.name == "define" and inner.words[:1] == [macro] and "".join(inner.body) in values
            for inner in (self.directives[number:] if spans_file else [first])
        )


@functools.lru_cache(maxsize=512)  # The units of a project share their headers.
def read_text(content: bytes) -> Text:
    return Text(content)
