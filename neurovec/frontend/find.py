"""Find every innermost loop of a unit, with its nest."""

import contextlib
import functools
import itertools
import os
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from neurovec import limits
from neurovec.errors import SourceError
from neurovec.frontend import kinds, libclang
from neurovec.frontend.environment import uses_fp_environment
from neurovec.frontend.flow import Flow
from neurovec.frontend.libclang import SKIP_CHILDREN, VISIT_CHILDREN, Cursor, children, identity, kind, walk
from neurovec.frontend.nest import Anchor, Site
from neurovec.frontend.nests import trace_nest
from neurovec.frontend.scope import Scope, read_scope
from neurovec.frontend.statements import ForClauses, runs_once, trace_loop
from neurovec.frontend.tokens import Tokens
from neurovec.frontend.values import OpaqueError
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.frontend import reading_flags
from neurovec.toolchain.target import Target

IN_A_MACRO = "it comes from a macro or stands in a macro's arguments"
MARKED_OFF = "a comment marks it off"
HAS_PRAGMA = "it has a pragma of its own"

_KEYWORDS = (b"for", b"while", b"do")
_INSTRUCTIONS = frozenset(("skip", "fp-reorder", "on", "off"))
_NEST_PRAGMAS = (b"collapse", b"simd", b"ordered", b"tile", b"unroll_and_jam", b"?")
_FP_PRAGMAS = (b"float_control", b"clang fp", b"FP_CONTRACT", b"FENV_")
# Two patterns are five times as fast as one with alternatives.
_RELAXING_PRAGMAS = (re.compile(rb"float_control\s*\(\s*precise\s*,\s*off"), re.compile(rb"clang\s+fp\s"))
_MAX_OUTER_LOOPS = 2
_CONTAINERS = (kinds.NAMESPACE, kinds.LINKAGE, kinds.UNEXPOSED_DECLARATION)


@dataclass(frozen=True)
class Loop:
    site: Site
    depth: int
    nest: bytes
    """The text of the outermost loop around this one."""
    offset_in_nest: int
    flow: Flow | None
    obstacle: str | None
    """Why it can take no hint at all. Set exactly when `flow` is None."""
    may_reorder: bool = False
    """A comment allows floating-point reordering."""
    has_fp_pragma: bool = False
    uses_fp_environment: bool = False
    """The project's code in this unit reads or sets exception flags, traps or the rounding mode."""
    nest_flows: Callable[[], Iterator[Flow]] = lambda: iter(())
    """Its flow within the loops around it: with as many of them as can be followed, then with fewer."""
    configuration: str = ""
    """For `#if`: true here, and false wherever a definition that the loop depends on would be another."""
    unstorable: str | None = None
    """Why no hint may be stored with it, if no such condition can be made."""
    checksum: str = ""
    """Of its own tokens, then a dash, then of the definitions that it depends on."""


@dataclass(frozen=True)
class Findings:
    loops: list[Loop]
    names: dict[Path, str]
    """Each wanted file that the unit reads, with the name that clang knows it by."""
    reads: tuple[str, ...]
    """The names of all the files that it reads."""


@dataclass
class _Found:
    cursor: Cursor
    function: Cursor
    outer: list[Cursor] = field(default_factory=list)


def find_loops(
    clang: Clang,
    unit: Unit,
    target: Target,
    texts: Mapping[Path, bytes],
    changed: Collection[Path] = (),
) -> Findings:
    """Search the files in `texts`, by resolved path. Those in `changed` differ from what is on disk."""
    # Handing every parse all changed sources would be quadratic, and few are ever included.
    given = {path for path in changed if path.suffix not in SOURCE_LANGUAGES or path == unit.path.resolve()}
    while True:
        tree = libclang.parse(clang, unit, target, {path: texts[path] for path in given}, records_macros=True)
        spellings = [unit.name, *map(libclang.file_name, libclang.included_files(tree))]
        resolved = {libclang.resolve(unit.directory, name): name for name in reversed(spellings)}
        names = {path: name for path, name in resolved.items() if path in texts}
        if not (missing := {path for path in names if path in changed} - given):
            break
        given |= missing
    from neurovec.frontend.dependencies import Dependencies  # The wrapper stores nothing, so it needs none.

    finder, dependencies, loops = (
        _Finder(clang, tree, unit, texts, lambda _: False),
        Dependencies(tree, unit),
        [],
    )
    walk(tree.cursor, finder.visit_top_level)
    for found in finder.found:
        if loop := finder.describe(found):
            cursor = found.cursor
            needs = (
                dependencies.of(cursor, found.function) if loop.flow else dependencies.of_text_alone(cursor)
            )
            loops.append(replace(loop, **needs._asdict()))
    return Findings(loops, names, tuple(resolved.values()))


def loops_in(
    clang: Clang,
    tree: Any,
    unit: Unit,
    texts: Mapping[Path, bytes],
    passes_over: Callable[[Cursor], bool] = lambda _: False,
) -> list[Loop]:
    """The loops of a parsed unit, leaving out the declarations and lambdas that `passes_over` picks."""
    finder = _Finder(clang, tree, unit, texts, passes_over)
    walk(tree.cursor, finder.visit_top_level)
    return [loop for found in finder.found if (loop := finder.describe(found))]


class _Finder:
    def __init__(
        self,
        clang: Clang,
        tree: Any,
        unit: Unit,
        texts: Mapping[Path, bytes],
        passes_over: Callable[[Cursor], bool],
    ) -> None:
        self._clang, self._passes_over = clang, passes_over
        self.found: list[_Found] = []
        self._tree, self._unit, self._texts = tree, unit, texts
        self._tokens: dict[Path, Tokens] = {}
        self._fp_pragmas: dict[Path, bool] = {}
        self._scopes: dict[int, Scope] = {}
        self._headings: dict[int, list[tuple[range, set[str]]]] = {}
        self._alike: dict[Anchor, dict[int, int]] = {}
        """The number of each loop among those with the same text, by offset."""

    def visit_top_level(self, cursor: Cursor, _: Cursor) -> int:
        if cursor._kind_id in kinds.PREPROCESSING or libclang.in_system_header(cursor):
            return SKIP_CHILDREN
        if kind(cursor) in _CONTAINERS:
            return VISIT_CHILDREN
        file = cursor.location.file
        if file is not None and self._path(file) in self._texts and not self._passes_over(cursor):
            self._search(cursor, cursor, [])
        return SKIP_CHILDREN

    def _search(self, root: Cursor, function: Cursor, outer: list[Cursor], depth: int = 0) -> None:
        if depth > limits.LOOP_DEPTH:
            cause = f"loops and lambdas are nested past the limit of {limits.LOOP_DEPTH}"
            raise SourceError(self._path(root.location.file), root.location.line, cause)

        def visit(cursor: Cursor, _: Cursor) -> int:
            category = cursor._kind_id
            if category in kinds.LOOPS and not runs_once(cursor):
                before = len(self.found)
                self._search(cursor, function, [*outer, cursor], depth + 1)
                if len(self.found) == before:
                    self.found.append(_Found(cursor, function, outer))
            elif category in kinds.FUNCTIONS or category == kinds.LAMBDA:
                if not self._passes_over(cursor):
                    self._search(cursor, cursor, [], depth + 1)
            else:
                return VISIT_CHILDREN
            return SKIP_CHILDREN

        walk(root, visit)

    def describe(self, found: _Found) -> Loop | None:
        cursor, where = found.cursor, found.cursor.location
        path = self._path(where.file)
        tokens = self._tokens_of(path, where.file)
        if tokens is None:
            return None
        outer = [each for each in found.outer if self._path(each.location.file) == path]
        keyword = tokens.at(where.offset)
        first = tokens.attributes_start(keyword)
        starts = [tokens.attributes_start(tokens.at(each.location.offset)) for each in outer]
        is_far = where.column > limits.LINE_BYTES
        marked = () if is_far else (*starts, first)
        instructions = set[str]().union(*map(tokens.instructions, marked))
        if tokens.has_instructions() and not is_far:
            if (key := identity(found.function)) not in self._headings:
                self._headings[key] = _headings(tokens, found.function)
            instructions.update(*(words for span, words in self._headings[key] if where.offset in span))
        name = "(lambda)" if kind(found.function) == kinds.LAMBDA else found.function.spelling
        site = Site(
            path,
            where.offset,
            where.line,
            where.column,
            cursor.extent.end.offset,
            cursor.extent.end.line,
            cursor.extent.end.column,
            tokens.offset(first),
            tokens.line_goes_on_after(cursor.extent.end.offset),
            kinds.LOOPS[kind(cursor)],
            name,
            self._fingerprint(path, name, found, tokens.text),
        )
        flow, obstacle = None, None
        try:
            if self._path(found.function.location.file) != path:
                raise OpaqueError(
                    "its file is included inside a function, and another could use it otherwise"
                )
            if is_far:
                raise OpaqueError(
                    f"its line has over {limits.LINE_BYTES} bytes before it, so it is generated"
                )
            _check_comments(tokens, keyword, instructions)
            _check_place(tokens, cursor, first, starts)
            flow = self._follow(found, tokens, keyword)
        except OpaqueError as error:
            obstacle = str(error)
        nest = (outer[0] if outer else cursor).extent
        # A statement's extent stops short of its semicolon.
        text = tokens.text[nest.start.offset : nest.end.offset] + b";"
        return Loop(
            site,
            depth=len(found.outer) + 1,
            nest=text if flow else b"",
            offset_in_nest=where.offset - nest.start.offset,
            flow=flow,
            obstacle=obstacle,
            may_reorder="fp-reorder" in instructions,
            has_fp_pragma=self._fp_pragmas[path] or (flow is not None and self._inherits_fp_pragma),
            uses_fp_environment=flow is not None and self._uses_fp_environment,
            nest_flows=functools.partial(self._follow_nest, [*outer, cursor], found.function, tokens),
        )

    @functools.cached_property
    def _inherits_fp_pragma(self) -> bool:
        """A header's pragma reaches its includer, as does one in a macro or in a function that is inlined."""
        files = {libclang.file_name(file): file for file in libclang.included_files(self._tree)}
        texts = (libclang.file_contents(self._tree, file) for file in files.values())
        flags = os.fsencode(" ".join(reading_flags(self._clang, self._unit) or ()))
        return any(
            pragma.search(text) for text in itertools.chain([flags], texts) for pragma in _RELAXING_PRAGMAS
        )

    @functools.cached_property
    def _uses_fp_environment(self) -> bool:
        """Dropped branches count too, since a stored hint is also active where they are taken."""
        files = {libclang.file_name(file): file for file in libclang.included_files(self._tree)}
        own = (file for file in files.values() if not libclang.is_system_file(self._tree, file))
        return any(uses_fp_environment(libclang.file_contents(self._tree, file)) for file in own)

    def _fingerprint(self, path: Path, function: str, found: _Found, text: bytes) -> str:
        offset, named_at, owner = found.cursor.location.offset, found.function.location.offset, b""
        if kind(found.function) in kinds.FUNCTIONS - {kinds.FUNCTION, kinds.FUNCTION_TEMPLATE}:
            owner = os.fsencode(found.function.semantic_parent.spelling)
        parameters = text[named_at : text.find(b")", named_at, offset) + 1]
        whole = owner + parameters + text[offset : found.cursor.extent.end.offset]
        checksum = f"{zlib.crc32(b''.join(whole.split())):08x}"
        numbers = self._alike.setdefault(Anchor(path, function, checksum), {})
        number = numbers.setdefault(offset, len(numbers) + 1)
        return f"{checksum}-{number}" if number > 1 else checksum

    def _follow_nest(self, loops: list[Cursor], function: Cursor, tokens: Tokens) -> Iterator[Flow]:
        for start in range(len(loops) - 1)[-_MAX_OUTER_LOOPS:]:
            with contextlib.suppress(OpaqueError, RecursionError):
                nest = [(x, _clauses(x, tokens, tokens.at(x.location.offset))) for x in loops[start:]]
                yield Flow(trace_nest(nest, self._scopes[identity(function)]))

    def _follow(self, found: _Found, tokens: Tokens, keyword: int) -> Flow:
        function = found.function
        if identity(function) not in self._scopes:
            self._scopes[identity(function)] = read_scope(function, tokens.text, self._unit.language == "c++")
        trace = trace_loop(
            found.cursor, self._scopes[identity(function)], _clauses(found.cursor, tokens, keyword)
        )
        signature = libclang.signature(function) if kind(function) in kinds.FUNCTIONS else b""
        if any(attribute in signature for attribute in (b"target(", b"target_clones(", b"cpu_specific(")):
            raise OpaqueError("its function is compiled for an instruction set of its own")
        try:
            return Flow(trace)
        except RecursionError:
            raise OpaqueError("its chain of operations is too long to follow") from None

    def _path(self, file: Any) -> Path:
        return libclang.resolve(self._unit.directory, libclang.file_name(file))

    def _tokens_of(self, path: Path, file: Any) -> Tokens | None:
        if path not in self._tokens:
            text = self._texts.get(path)
            if text is None:
                return None
            self._tokens[path] = Tokens(text, *libclang.token_spans(self._tree, file, len(text)))
            self._fp_pragmas[path] = any(pragma in text for pragma in _FP_PRAGMAS)
        return self._tokens[path]


def _headings(tokens: Tokens, function: Cursor) -> list[tuple[range, set[str]]]:
    """The comments on a function and on its conditions and labels, each with the offsets that it covers."""
    headings = [function]

    def visit(cursor: Cursor, _: Cursor) -> int:
        if kind(cursor) in (kinds.IF, kinds.LABEL, kinds.SWITCH):
            headings.append(cursor)
        return VISIT_CHILDREN

    walk(function, visit)
    spans = (range(each.extent.start.offset, each.extent.end.offset) for each in headings)
    return [(span, words) for span in spans if (words := tokens.instructions(tokens.at(span.start)))]


def _check_comments(tokens: Tokens, keyword: int, instructions: set[str]) -> None:
    if unknown := instructions - _INSTRUCTIONS:
        raise OpaqueError(f"the comment 'neurovec: {min(unknown)}' is none of skip, off, on and fp-reorder")
    if "skip" in instructions or tokens.is_switched_off(keyword):
        raise OpaqueError(MARKED_OFF)


def _check_place(tokens: Tokens, loop: Cursor, first: int, outer_starts: list[int]) -> None:
    where = loop.location
    if tokens[tokens.at(where.offset)] not in _KEYWORDS:
        raise OpaqueError(IN_A_MACRO)
    if pragmas := tokens.pragmas_before(first):
        is_macro = pragmas == [b"?"]
        raise OpaqueError("it follows a macro, which may hold a pragma" if is_macro else HAS_PRAGMA)
    around = b" ".join(pragma for start in outer_starts for pragma in tokens.pragmas_before(start))
    if any(word in around for word in _NEST_PRAGMAS):
        raise OpaqueError("a pragma or macro on an outer loop may cover it")
    if tokens.has_directive(first, loop.extent.end.offset):
        raise OpaqueError("it holds preprocessor directives, so another configuration has another body")
    if libclang.presumed_line(where) != (libclang.file_name(where.file), where.line):
        raise OpaqueError("it follows a #line directive, so the file is generated")
    if "\ufffd" in os.fsencode(libclang.file_name(where.file)).decode(errors="replace"):
        raise OpaqueError("its path isn't UTF-8, so clang's remarks can't name it")
    if tokens.is_module_unit():
        raise OpaqueError("it is in a C++ module unit")


def _clauses(loop: Cursor, tokens: Tokens, keyword: int) -> ForClauses:
    if kind(loop) != kinds.FOR:
        return None, None, None
    semicolons = tokens.semicolons(keyword)
    if len(semicolons) != 2:
        raise OpaqueError("its header comes from a macro")
    clauses: list[Cursor | None] = [None, None, None]
    for clause in children(loop)[:-1]:
        position = sum(semicolon < clause.extent.start.offset for semicolon in semicolons)
        if clauses[position] is not None:
            raise OpaqueError("it declares a variable in a condition")
        clauses[position] = clause
    return clauses[0], clauses[1], clauses[2]
