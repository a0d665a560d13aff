"""Turn the loops of a parsed unit into nests, which are plain data."""

import contextlib
import functools
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurovec import limits
from neurovec.frontend import environment, kinds, libclang
from neurovec.frontend.clauses import for_clauses
from neurovec.frontend.libclang import Cursor, identity, kind
from neurovec.frontend.memo import remembering
from neurovec.frontend.nest import Anchor, Nest, Site
from neurovec.frontend.outer import trace_nest
from neurovec.frontend.placement import placement_refusal, scoped_instructions, statement_start
from neurovec.frontend.scope import Scope, read_scope
from neurovec.frontend.search import LoopCursor, search_loops
from neurovec.frontend.statements import trace_loop
from neurovec.frontend.tokens import Tokens
from neurovec.frontend.values import Trace
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.frontend import reading_flags

if TYPE_CHECKING:
    from neurovec.frontend.tree_reader import TreeReader

_MAX_OUTER_LOOPS = 2
_TARGET_ATTRIBUTES = (b"target(", b"target_clones(", b"cpu_specific(")


class NestReader:
    """It reads the files in `texts`, and keeps what their loops share: tokens, scopes and comments."""

    def __init__(
        self,
        clang: Clang,
        tree: Any,
        unit: Unit,
        texts: Mapping[Path, bytes],
        with_outer_traces: bool,
        stored: bool,
    ) -> None:
        self._clang, self._tree, self._unit, self._texts = clang, tree, unit, texts
        self._with_outer_traces, self._stored = with_outer_traces, stored
        self._tokens: dict[Path, Tokens] = {}
        self._scopes: dict[int, Scope] = {}
        self._scoped_instructions: dict[int, list[tuple[range, set[str]]]] = {}
        self._has_fp_pragma = functools.cache(environment.has_fp_pragma)
        self._seen: Counter[tuple[Path, int]] = Counter()
        self._alike: dict[Anchor, dict[int, int]] = {}
        """The number of each loop among those with the same text, by offset."""

    def nests(
        self,
        skips: Callable[[Cursor], bool] = lambda _: False,
        with_trees: bool = False,
        is_open: Callable[[Cursor, bool], bool] = lambda loop, is_whole: True,
    ) -> Iterator[tuple[LoopCursor, Nest]]:
        """The innermost loops for hints, and `with_trees` all loops for rewrites."""
        with remembering(self._tree):
            for loop in search_loops(self._tree, self._unit.directory, self._texts, skips):
                if self._path(loop.cursor) not in self._texts:
                    continue
                nest = self._nest(loop) if loop.is_innermost and is_open(loop.cursor, False) else None
                # A loop holds one in effect if it calls a function that does.
                whole = self._whole_nest(loop) if with_trees and is_open(loop.cursor, True) else None
                if nest and not (whole and nest.refusal and nest.refusal.reason is Reason.CALLS_A_LOOP):
                    yield loop, nest
                if whole:
                    yield loop, whole

    def tokens(self, cursor: Cursor) -> Tokens:
        """Those of the cursor's file."""
        if (path := self._path(cursor)) not in self._tokens:
            text = self._texts[path]
            spans = libclang.token_spans(self._tree, cursor.location.file, len(text))
            self._tokens[path] = Tokens(text, *spans)
        return self._tokens[path]

    def scope(self, function: Cursor) -> Scope:
        if (key := identity(function)) not in self._scopes:
            text = self._texts[self._path(function)]
            self._scopes[key] = read_scope(function, text, self._unit.language == "c++")
        return self._scopes[key]

    def _nest(self, loop: LoopCursor) -> Nest:
        cursor, site, depth = loop.cursor, self._site(loop), len(loop.outer) + 1
        tokens = self.tokens(cursor)
        outer = [parent for parent in loop.outer if self._path(parent) == site.path]
        is_far = site.column > limits.LINE_BYTES
        instructions = set() if is_far else self._instructions(loop, outer)
        refusal: Refusal | None
        if self._path(loop.function) != site.path:
            refusal = Reason.INCLUDED_IN_FUNCTION()
        elif is_far:
            refusal = Reason.LONG_LINE(limit=limits.LINE_BYTES)
        else:
            refusal = placement_refusal(tokens, cursor, outer, instructions, self._ignores_openmp)
        may_reorder, has_fp_pragma = "fp-reorder" in instructions, self._has_fp_pragma(tokens.text)
        trace = refusal or self._trace(loop)
        if isinstance(trace, Refusal):
            return Nest(site, depth, None, trace, may_reorder=may_reorder, has_fp_pragma=has_fp_pragma)
        extent = (outer[0] if outer else cursor).extent
        return Nest(
            site,
            depth,
            trace,
            None,
            text=tokens.text[extent.start.offset : extent.end.offset] + b";",  # An extent lacks it.
            offset_in_text=site.offset - extent.start.offset,
            may_reorder=may_reorder,
            has_fp_pragma=has_fp_pragma or self._inherits_fp_pragma,
            uses_fp_environment=self._uses_fp_environment,
            outer_traces=tuple(self._outer_traces(loop, outer)) if self._with_outer_traces else (),
        )

    def _whole_nest(self, loop: LoopCursor) -> Nest:
        site = self._site(loop)
        site = replace(
            site, is_innermost=loop.is_innermost, is_whole=True, instantiation=self._seen[site.key]
        )
        self._seen[site.key] += 1
        if (function_path := self._path(loop.function)) != site.path:
            site = replace(site, function_path=function_path)
        outer = [parent for parent in loop.outer if self._path(parent) == site.path]
        try:
            if site.function_path and not (outer == loop.outer and self._is_plainly_included(loop)):
                raise RefusedError(Reason.INCLUDED_IN_FUNCTION())
            if site.column > limits.LINE_BYTES:
                raise RefusedError(Reason.LONG_LINE(limit=limits.LINE_BYTES))
            instructions = self._instructions(loop, outer)
            tree, start = self._trees.read(loop, outer, instructions)
        except RefusedError as error:
            return Nest(site, len(loop.outer) + 1, None, error.refusal)
        is_named = kind(loop.function) in (kinds.FUNCTION, kinds.METHOD)
        return Nest(
            site if start is None else replace(site, hint_offset=start),
            len(loop.outer) + 1,
            None,
            None,
            tree,
            loop.function.mangled_name if is_named else "",
            may_reorder="fp-reorder" in instructions,
            has_fp_pragma=self._inherits_fp_pragma or self._mentions_fp_pragma,
            uses_fp_environment=self._uses_fp_environment,
        )

    def _is_plainly_included(self, loop: LoopCursor) -> bool:
        """Whether one C compile reads the loop's file once, and its function's file holds nothing for it."""
        names = map(libclang.file_name, libclang.included_files(self._tree))
        readings = [libclang.resolve(self._unit.directory, name) for name in names].count(
            self._path(loop.cursor)
        )
        extent, text = loop.function.extent, self._texts[self._path(loop.function)]
        is_bare = b"neurovec:" not in text and b"ragma" not in text[extent.start.offset : extent.end.offset]
        return not self._stored and self._unit.language == "c" and readings == 1 and is_bare

    @functools.cached_property
    def _trees(self) -> "TreeReader":
        from neurovec.frontend.tree_reader import TreeReader

        flags = os.fsencode(" ".join(reading_flags(self._clang, self._unit) or ()))
        return TreeReader(
            self._tree, self._unit, flags, self._stored, self._ignores_openmp, self.tokens, self.scope
        )

    @functools.cached_property
    def _ignores_openmp(self) -> bool:
        """Whether OpenMP's pragmas do nothing. A stored change may meet a build in which they do."""
        flags = reading_flags(self._clang, self._unit) or ()
        return not self._stored and not any(flag.startswith("-fopenmp") for flag in flags)

    @functools.cached_property
    def _mentions_fp_pragma(self) -> bool:
        """A rewritten nest is moved out of the reach of any, even of one that tightens the rules."""
        own = (file for file in self._files if not libclang.is_system_file(self._tree, file))
        flags = os.fsencode(" ".join(reading_flags(self._clang, self._unit) or ()))
        texts = (libclang.file_contents(self._tree, file) for file in self._files)
        is_set = environment.sets_fp_rules(flags) or any(map(environment.sets_fp_rules, texts))
        return is_set or any(environment.has_fp_pragma(libclang.file_contents(self._tree, x)) for x in own)

    def _site(self, loop: LoopCursor) -> Site:
        cursor, tokens = loop.cursor, self.tokens(loop.cursor)
        path, start, end = self._path(cursor), cursor.location, cursor.extent.end
        function = "(lambda)" if kind(loop.function) == kinds.LAMBDA else loop.function.spelling
        checksum = _checksum(loop, tokens.text)
        numbers = self._alike.setdefault(Anchor(path, function, checksum), {})
        number = numbers.setdefault(start.offset, len(numbers) + 1)
        return Site(
            path,
            start.offset,
            start.line,
            start.column,
            end.offset,
            end.line,
            end.column,
            hint_offset=tokens.offset(statement_start(tokens, cursor)),
            break_offset=tokens.line_goes_on_after(end.offset),
            kind=kinds.LOOPS[kind(cursor)],
            function=function,
            fingerprint=f"{checksum}-{number}" if number > 1 else checksum,
        )

    def _instructions(self, loop: LoopCursor, outer: list[Cursor]) -> set[str]:
        """The words of the `neurovec:` comments on the loop and on anything around it."""
        tokens, key = self.tokens(loop.cursor), identity(loop.function)
        if not tokens.has_instructions():
            return set()
        if self._path(loop.function) != self._path(loop.cursor):  # The function's own comments are elsewhere.
            return {"skip"}
        if key not in self._scoped_instructions:
            self._scoped_instructions[key] = scoped_instructions(tokens, loop.function)
        return set[str]().union(
            *(tokens.instructions(statement_start(tokens, cursor)) for cursor in (*outer, loop.cursor)),
            *(words for span, words in self._scoped_instructions[key] if loop.cursor.location.offset in span),
        )

    def _trace(self, loop: LoopCursor) -> Trace | Refusal:
        cursor, function = loop.cursor, loop.function
        if self.scope(function).hides_jumps:
            return Reason.UNSEEN_JUMP()
        try:
            trace = trace_loop(cursor, self.scope(function), for_clauses(cursor, self.tokens(cursor)))
        except RefusedError as error:
            return error.refusal
        attributes = libclang.with_inherited_attributes(function)
        has_own_target = any(attribute in attributes for attribute in _TARGET_ATTRIBUTES)
        return Reason.OWN_TARGET(function.location.line) if has_own_target else trace

    def _outer_traces(self, loop: LoopCursor, outer: list[Cursor]) -> Iterator[Trace]:
        tokens = self.tokens(loop.cursor)
        for start in range(len(outer))[-_MAX_OUTER_LOOPS:]:
            with contextlib.suppress(RefusedError):
                loops = [(cursor, for_clauses(cursor, tokens)) for cursor in (*outer[start:], loop.cursor)]
                yield trace_nest(loops, self.scope(loop.function))

    @functools.cached_property
    def _inherits_fp_pragma(self) -> bool:
        """A header's pragma reaches its includer, as does one in a macro or in a function that is inlined."""
        flags = os.fsencode(" ".join(reading_flags(self._clang, self._unit) or ()))
        texts = (libclang.file_contents(self._tree, file) for file in self._files)
        return environment.relaxes_fp(flags) or any(map(environment.relaxes_fp, texts))

    @functools.cached_property
    def _uses_fp_environment(self) -> bool:
        """Dropped branches count too, since a stored hint is also active where they are taken."""
        own = (file for file in self._files if not libclang.is_system_file(self._tree, file))
        return any(environment.uses_fp_environment(libclang.file_contents(self._tree, file)) for file in own)

    @functools.cached_property
    def _files(self) -> list[Any]:
        return list({libclang.file_name(file): file for file in libclang.included_files(self._tree)}.values())

    def _path(self, cursor: Cursor) -> Path:
        return libclang.path_of(cursor, self._unit.directory)


def _checksum(loop: LoopCursor, text: bytes) -> str:
    """It covers the loop's text, and its function's class and parameters."""
    offset, named_at, owner = loop.cursor.location.offset, loop.function.location.offset, b""
    if kind(loop.function) in kinds.FUNCTIONS - {kinds.FUNCTION, kinds.FUNCTION_TEMPLATE}:
        owner = os.fsencode(loop.function.semantic_parent.spelling)
    parameters = text[named_at : text.find(b")", named_at, offset) + 1]
    whole = owner + parameters + text[offset : loop.cursor.extent.end.offset]
    return f"{zlib.crc32(b''.join(whole.split())):08x}"
