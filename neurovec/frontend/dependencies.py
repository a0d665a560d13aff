"""What a loop depends on outside its own text: a checksum of it, and the configuration that keeps it so."""

import functools
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from neurovec.frontend import kinds, libclang
from neurovec.frontend.branches import Branch, Branches, Place
from neurovec.frontend.conditions import CHAR_LIMITS, Evaluation, Test, sign_of_char, together
from neurovec.frontend.directives import ANY_NAME, Directive, Text, closing, is_name, read_text
from neurovec.frontend.libclang import VISIT_CHILDREN, Cursor, identity, kind, walk
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.database import Unit

_SPECIFIERS = re.compile(r'_*(inline|forceinline|cdecl|stdcall|extension)_*|static|extern|noexcept|"C"')
_ATTRIBUTES = ("__attribute__", "__attribute", "__declspec")
_SIGNIFICANT_ATTRIBUTES = re.compile(r"target|cpu_|vector|mode|alias|optimize|cleanup|overloadable")
_RESTRICT = ("restrict", "__restrict", "__restrict__")
_QUALIFIERS = (*_RESTRICT, "const", "volatile")
_BEFORE_A_DECLARATION = (";", "{", "}", ",", "(", ":")
_AFTER_A_DECLARATION = (";", "{", "}", ",", ")", ":")
_REFERENCES = frozenset((kinds.NAME, kinds.MEMBER, kinds.CALL, *kinds.REFERENCES))
# Projects define these where <math.h> leaves them out.
_MATH_CONSTANTS = re.compile(r"M_(E|PI(_[24])?|[12]_PI|LN(2|10)|LOG(2|10)E|SQRT(2|1_2)|2_SQRTPI)")
_SCOPES = (kinds.NAMESPACE, kinds.LINKAGE, kinds.UNEXPOSED_DECLARATION, *kinds.CLASSES)
_FLOATING_TYPES, _PLAIN_CHARS = (21, 22, 23), (4, 13)
_BOUND = re.compile(r"\[ \w+ \]|; \w+ (?:<|<=|!=) [^;?&|]*(?=;)")


class Requirements(NamedTuple):
    checksum: str
    configuration: str = ""
    unstorable: Refusal | None = None


@dataclass(eq=False)
class _Piece:
    """The loop, or a declaration that it uses."""

    words: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    branches: set[Branch] = field(default_factory=set)
    uses: dict[int, Cursor] = field(default_factory=dict)
    cursor: Cursor = None
    """It is set only for code that runs."""

    @property
    def has_floats(self) -> bool:
        return not self._types.isdisjoint(_FLOATING_TYPES)

    @property
    def has_plain_chars(self) -> bool:
        return not self._types.isdisjoint(_PLAIN_CHARS)

    @functools.cached_property
    def _types(self) -> set[int]:
        types: set[int] = set()

        def visit(part: Cursor, _: Cursor) -> int:
            if kind(part) in kinds.EXPRESSIONS:
                types.add(part.type.get_canonical()._kind_id)
            return VISIT_CHILDREN

        if self.cursor is not None:
            walk(self.cursor, visit)
        return types

    @functools.cached_property
    def digest(self) -> str:
        return _digest(self.words, 16)

    @functools.cached_property
    def operands(self) -> set[str]:
        """Its words, but for those that only give the bound of a loop or an array."""
        return set(_BOUND.sub(" ", " ".join(self.words)).split())


@dataclass
class _Function:
    """The rest of a loop's function, where another configuration could set or hide a variable."""

    heading: _Piece
    branches: dict[str, set[Branch]] = field(default_factory=lambda: defaultdict(set))
    macros: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The macros that mention each name, as `branches` has the branches that do."""


class Dependencies:
    def __init__(self, tree: Any, unit: Unit) -> None:
        self._tree, self._unit = tree, unit
        self._pieces: dict[tuple[int, bool], _Piece] = {}
        self._functions: dict[int, _Function] = {}
        self._texts: dict[str, Text] = {}
        self._expansion = functools.cache(self._expand)

    def of_text_alone(self, loop: Cursor) -> Requirements:
        """A loop that can take no hint needs only the checksum of its own text."""
        return Requirements(f"{self._own_checksum(loop)}-{_digest([])}")

    def of(self, loop: Cursor, function: Cursor) -> Requirements:
        path, text, span = self._locate(loop)
        own = self._piece(path, text, span, loop)
        pieces, variables, outer_names = self._closure(own, function)
        around = self._function(function)
        names = set[str]().union(*(piece.names for piece in pieces))
        macros = self._macros(names, pieces)
        places = self._places(path, text.section_of(span.start))

        digests = {piece.digest for piece in pieces if piece is not own}
        own_macros = {name for name in macros if not _MATH_CONSTANTS.fullmatch(name)}
        digests.update(self._macro_digest(name, places) for name in own_macros)
        checksum = f"{self._own_checksum(loop)}-{_digest(sorted(digests - {''}))}"

        branches = set[Branch]().union(around.heading.branches, *(piece.branches for piece in pieces))
        nearby = around.heading.names | self._branches.brought_in
        for name in variables | outer_names:
            branches |= around.branches.get(name, set())
            nearby |= around.macros.get(name, set())
        declarations = self._branches.declarations
        branches.update(place.branch for name in outer_names for place in declarations.get(name, ()))
        last = max((place.time for place in places), default=0)
        branches.update(place.branch for place in declarations.get(ANY_NAME, ()) if place.time <= last)

        holding = self._holding(path, places, branches, macros | self._macros(nearby))
        # With integers alone, LLVM's own checks cover any other range.
        reached = names.union(*map(self._expansion, macros))
        uses_char = not reached.isdisjoint(CHAR_LIMITS) or any(piece.has_plain_chars for piece in pieces)
        if uses_char and any(piece.has_floats for piece in pieces):
            holding = together((holding, sign_of_char(self._branches)))
        unstorable = self._untestable(holding, places) or self._overridable_macro(own_macros, pieces)
        tests = sorted({test._replace(time=0) for test in holding.tests})
        return Requirements(checksum, "" if unstorable else " && ".join(map(str, tests)), unstorable)

    @functools.cached_property
    def _branches(self) -> Branches:
        return Branches(self._tree, self._unit)

    def _own_checksum(self, loop: Cursor) -> str:
        text, extent = self._text(loop.location.file), loop.extent
        span = text.span(extent.start.offset, extent.end.offset)
        return _digest(text.words[span.start : span.stop])

    def _text(self, file: Any) -> Text:
        if (name := libclang.file_name(file)) not in self._texts:
            self._texts[name] = read_text(libclang.file_contents(self._tree, file))
        return self._texts[name]

    def _locate(self, cursor: Cursor) -> tuple[Path, Text, range]:
        start, end = cursor.extent.start, cursor.extent.end
        file = start.file or cursor.location.file
        text = self._text(file)
        return self._branches.path(libclang.file_name(file)), text, text.span(start.offset, end.offset)

    def _places(self, path: Path, section: int) -> list[Place]:
        places = [reading[section] for reading in self._branches.readings.get(path, ())]
        return [place for place in places if place.branch.is_taken] or places[:1]

    def _closure(self, own: _Piece, function: Cursor) -> tuple[list[_Piece], set[str], set[str]]:
        """All that a loop uses, the names of its local variables, and those that a declaration could hide."""
        pieces, variables, outer_names = [own], set[str](), set[str]()
        seen: set[tuple[int, bool]] = set()
        pending = [(declaration, True) for declaration in own.uses.values()]
        while pending:
            declaration, is_run = pending.pop()
            category = kind(declaration)
            is_local = category == kinds.PARAMETER or (
                category == kinds.VARIABLE and kind(declaration.semantic_parent) in kinds.FUNCTIONS
            )
            # A function that only gives a variable its first value matters by its type alone.
            is_run = category in kinds.FUNCTIONS and (is_run or self._may_choose_a_type(declaration))
            if (key := (identity(declaration), is_run)) in seen:
                continue
            seen.add(key)
            name = _name(declaration)
            if is_local and identity(declaration.semantic_parent) == identity(function):
                variables.add(name)
            elif not is_local and (category != kinds.FIELD or self._unit.language != "c"):
                outer_names.add(name)
            if key not in self._pieces:
                self._pieces[key] = self._declaration(declaration, is_run)
            pieces.append(piece := self._pieces[key])
            is_constant = category in (kinds.VARIABLE, kinds.ENUM_CONSTANT) and not is_local
            pending += [(used, is_run or is_constant) for used in piece.uses.values()]
        return pieces, variables, outer_names

    def _may_choose_a_type(self, function: Cursor) -> bool:
        """Whether its body may, as with `auto`, or as the condition of a `std::conditional`."""
        if function.location.file is None or libclang.in_system_header(function):
            return False
        _, text, span = self._locate(function)
        heading = text.words[span.start : text.span(function.location.offset, 0).start]
        return not {"auto", "constexpr", "consteval"}.isdisjoint(heading)

    @functools.cached_property
    def _types_brought_in(self) -> dict[str, list[Cursor]]:
        """libclang shows no reference to a type that `using a::b;` names, so all of that name count."""
        found: dict[str, list[Cursor]] = defaultdict(list)

        def visit(part: Cursor, _: Cursor) -> int:
            if kind(part) in kinds.PREPROCESSING or libclang.in_system_header(part):
                return libclang.SKIP_CHILDREN
            if kind(part) in (kinds.TYPEDEF, kinds.TYPE_ALIAS) and _name(part) in self._branches.brought_in:
                found[_name(part)].append(part)
            return VISIT_CHILDREN if kind(part) in _SCOPES else libclang.SKIP_CHILDREN

        if self._branches.brought_in:
            walk(self._tree.cursor, visit)
        return found

    def _declaration(self, declaration: Cursor, is_run: bool) -> _Piece:
        category = kind(declaration)
        has_definition = is_run or category == kinds.VARIABLE
        whole = (declaration.get_definition() if has_definition else None) or declaration
        if whole.location.file is None or libclang.in_system_header(whole):
            return _Piece(names={_name(declaration)})
        path, text, span = self._locate(whole)
        is_outline = category in kinds.CLASSES or (category in kinds.FUNCTIONS and not is_run)
        if is_outline:  # The members that the loop uses are pieces of their own.
            span = _up_to_brace(text, span)
        if category == kinds.TYPEDEF and "{" in text.words[span.start : span.stop]:
            is_outline, span = True, text.span(whole.location.offset, whole.extent.end.offset)
        piece = self._piece(path, text, _widened(text, span), whole, is_outline)
        piece.names.add(_name(declaration))
        # A member's place in a union and an enumerator's value depend on what is around them.
        related = [declaration.semantic_parent] if category in (kinds.FIELD, kinds.ENUM_CONSTANT) else []
        related += [declaration.canonical] if has_definition else []
        piece.uses.update((identity(other), other) for other in related)
        return piece

    def _piece(
        self, path: Path, text: Text, span: range, cursor: Cursor | None, is_outline: bool = False
    ) -> _Piece:
        piece = _Piece(cursor=None if is_outline else cursor)
        for section, words in text.sections(span):
            places = self._places(path, section)
            piece.branches.update(place.branch for place in places)
            if not places or places[0].branch.is_taken:
                piece.words += words
        piece.names.update(filter(is_name, set(piece.words)))

        def visit(part: Cursor, _: Cursor) -> int:
            category = kind(part)
            if is_outline and category in (kinds.BLOCK, kinds.FIELD, kinds.VARIABLE, *kinds.FUNCTIONS):
                return libclang.SKIP_CHILDREN
            used = part.referenced if category in _REFERENCES else None
            if used is not None and kind(used) < kinds.REFERENCES.start and kind(used) != kinds.NAMESPACE:
                piece.uses[identity(used)] = used
            return VISIT_CHILDREN

        if cursor is not None:
            walk(cursor, visit)
            named = (x for name in piece.names for x in self._types_brought_in.get(name, ()))
            piece.uses.update((identity(x), x) for x in named)
        return piece

    def _function(self, function: Cursor) -> _Function:
        if (key := identity(function)) in self._functions:
            return self._functions[key]
        path, text, span = self._locate(function)
        heading = range(_widened(text, span).start, text.span(function.location.offset, 0).start + 1)
        found = self._functions[key] = _Function(self._piece(path, text, heading, None))
        for section, words in text.sections(span):
            mentioned = set(words)
            for name in mentioned & self._branches.changes.keys():
                mentioned |= (inner := self._expansion(name))
                for other in inner:
                    found.macros[other].add(name)
            for index, word in enumerate(words[:-1]):
                if word in self._branches.changes and words[index + 1] == "(":
                    for argument in words[index + 2 : closing(words, index + 1)]:
                        found.macros[argument].add(word)
            for place in self._places(path, section):
                for name in mentioned if place.branch.is_optional else ():
                    found.branches[name].add(place.branch)
        found.branches = {name: _distinct(branches) for name, branches in found.branches.items()}
        return found

    def _expand(self, macro: str) -> set[str]:
        """The names that a macro can give, by any of its definitions."""
        names, pending = set[str](), [macro]
        while pending:
            for change in self._branches.changes.get(pending.pop(), ()):
                pending += change.directive.names - names
                names |= change.directive.names
        return names

    def _definitions(self, name: str) -> list[Directive]:
        """The definitions of a macro in this configuration."""
        changes = self._branches.changes.get(name, ())
        found = [change.directive for change in changes if change.branch.is_taken]
        given = self._branches.given(name)
        return [directive for directive in found if directive.name == "define"] + ([given] if given else [])

    def _macros(self, names: set[str], pieces: Sequence[_Piece] = ()) -> set[str]:
        """The macros, in any configuration, among these names and their expansions."""
        changes = self._branches.changes
        seen, pending, pastes = set(names), list(names), False
        while pending:
            for directive in self._definitions(pending.pop()):
                pastes |= "##" in directive.body
                pending += directive.names - seen
                seen |= directive.names
            if pastes and not pending:
                parts = seen.union(*(piece.words for piece in pieces))
                parts.update(
                    word for name in seen for found in self._definitions(name) for word in found.body
                )
                pending = [name for name in changes if name not in seen and _is_made_of(name, parts)]
                seen.update(pending)
        return {name for name in seen if name in changes or self._branches.given(name)}

    def _macro_digest(self, name: str, places: list[Place]) -> str:
        """Hash a macro's definitions, and which of them the loop gets."""
        forms = [" ".join(_significant_words(directive)) for directive in self._definitions(name)]
        changes = [change for change in self._branches.changes.get(name, ()) if change.branch.is_taken]
        for place in places if len(set(forms)) > 1 else ():
            earlier = [change.directive for change in changes if change.time <= place.time]
            forms += ["here " + " ".join(_significant_words(directive)) for directive in earlier[-1:]]
        return _digest([name, *sorted(set(forms))], 16) if any(forms) else ""

    def _holding(
        self, path: Path, places: list[Place], branches: set[Branch], macros: set[str]
    ) -> Evaluation:
        """What keeps these branches and the definitions of these macros as they are."""
        # Where a conditional around the loop in its own file goes another way, there is no loop.
        own: set[Branch] = set()
        for place in places:
            for branch in place.branch.outwards():
                own.add(branch)
                if branch.conditional is None:
                    break
        conditionals = {id(branch.conditional) for branch in own if branch.conditional}

        def evaluations(start: Branch) -> Iterator[Evaluation]:
            for branch in start.outwards():
                if branch in own or id(branch.conditional) in conditionals or not branch.is_optional:
                    break
                yield branch.holds

        parts = [evaluation for branch in branches for evaluation in evaluations(branch)]
        for name in macros:
            changes = self._branches.changes.get(name, [])
            if name in _QUALIFIERS or any(_significant_words(change.directive) for change in changes):
                read = {change.directive for change in changes if change.branch.is_taken}
                whole = together(
                    evaluation
                    for change in changes
                    if change.branch.is_taken or change.directive not in read
                    for evaluation in evaluations(change.branch)
                )
                parts.append(replace(whole, tests=frozenset(t for t in whole.tests if t.macro != name)))
        return self._branches.completed(together(parts))

    def _untestable(self, holding: Evaluation, places: list[Place]) -> Refusal | None:
        if holding.untestable:
            return Reason.UNTESTABLE_MACRO(macro=holding.untestable)
        for test in sorted(holding.tests):
            if not all(self._branches.still_holds(test, place.time) for place in places):
                return Reason.MACRO_CHANGES(macro=test.macro)
        return None

    def _overridable_macro(self, macros: set[str], pieces: list[_Piece]) -> Refusal | None:
        """Refuse a macro whose value the build sets, unless any value of that sort is safe."""
        for name in sorted(macros):
            given = self._branches.given(name)
            defaults = [
                change.directive
                for change in self._branches.changes.get(name, ())
                if change.branch.is_taken and change.directive.name == "define"
                if any(_is_absent(name, branch.holds.tests) for branch in change.branch.outwards())
            ]
            for directive in [given] if given else defaults:
                if directive.parameters is None and self._could_matter(name, directive, macros, pieces):
                    return Reason.OPEN_MACRO(macro=name)
        return None

    def _could_matter(self, name: str, directive: Directive, macros: set[str], pieces: list[_Piece]) -> bool:
        words = _significant_words(directive)
        if any(is_name(word) and word != "restrict" and not self._is_number(word) for word in words):
            return True
        # With integers alone, LLVM's own checks cover any other number.
        is_operand = any(name in piece.operands for piece in pieces) or any(
            name in found.names for macro in macros for found in self._definitions(macro)
        )
        return bool(words) and is_operand and any(piece.has_floats for piece in pieces)

    def _is_number(self, name: str) -> bool:
        names = self._macros({name})
        inner = {word for macro in names for found in self._definitions(macro) for word in found.names}
        return name in names and inner <= names


def checksum_of_text(loop: bytes) -> str:
    """The first half of a loop's checksum, for one that the preprocessor dropped."""
    return _digest(Text(loop.removesuffix(b";")).words)


def _digest(words: Iterable[str], digits: int = 4) -> str:
    """Hash words. Adjacent strings are joined, since a formatter may break one in two."""
    text = " ".join(words).replace('" "', "")
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:digits]


def _name(declaration: Cursor) -> str:
    """The declaration's name, as `Text` spells it."""
    name = str(declaration.spelling).encode().decode("latin-1")
    return "operator" if re.match(r"operator\W", name) else name


def _distinct(branches: set[Branch]) -> set[Branch]:
    """Keep one of the branches that make the same test, or every loop would go through them all."""
    alike: dict[object, list[Branch]] = defaultdict(list)
    for branch in branches:
        alike[branch.parent, branch.is_taken, branch.holds].append(branch)
    return {
        replace(first, conditional=None)
        if any(x.conditional is not first.conditional for x in rest)
        else first
        for first, *rest in alike.values()
    }


def _is_absent(name: str, tests: Iterable[Test]) -> bool:
    return any(test.macro == name and not test.is_defined for test in tests)


def _is_made_of(name: str, parts: set[str]) -> bool:
    """Whether `##` could paste a name together."""
    ends = [0]
    for end in range(1, len(name) + 1):
        if any(name[start:end] in parts for start in ends):
            ends.append(end)
    return ends[-1] == len(name)


def _significant_words(directive: Directive) -> list[str]:
    """A macro's definition without what only concerns linking, inlining and warnings."""
    body, kept, index = directive.body, [], 0
    while index < len(body):
        word = body[index]
        if word in _ATTRIBUTES and body[index + 1 : index + 2] == ["("]:
            end = closing(body, index + 1)
            if not _SIGNIFICANT_ATTRIBUTES.search(" ".join(body[index + 1 : end])):
                index = end + 1
                continue
        if not _SPECIFIERS.fullmatch(word):
            kept.append("restrict" if word in _RESTRICT else word)
        index += 1
    return [*(directive.parameters or ()), *kept] if kept else []


def _up_to_brace(text: Text, span: range) -> range:
    return range(span.start, next((index for index in span if text.words[index] == "{"), span.stop))


def _widened(text: Text, span: range) -> range:
    """Add the words at the edges of an extent that were dropped, or that expanded to nothing."""
    words, start, stop, depth = text.words, span.start, span.stop, 0
    while start > 0 and words[start - 1] not in (
        _BEFORE_A_DECLARATION[:3] if depth else _BEFORE_A_DECLARATION
    ):
        start -= 1
        depth += (words[start] == ")") - (words[start] == "(")
    while stop < len(words) and words[stop - 1] != "}" and words[stop] not in _AFTER_A_DECLARATION:
        stop = closing(words, stop) + 1 if words[stop] == "(" else stop + 1
    return range(start, stop)
