"""Decide whether a whole nest may be moved out of its function, and read its tree if so."""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from neurovec.frontend import kinds, libclang
from neurovec.frontend.clauses import ForClauses, for_clauses
from neurovec.frontend.libclang import Cursor, children, identity, kind
from neurovec.frontend.liveness import Liveness
from neurovec.frontend.macros import Macros
from neurovec.frontend.openmp import check_private_copies, parallel_for, shared_out
from neurovec.frontend.placement import binding, is_included_in_a_class, placement_refusal
from neurovec.frontend.reading_order import ReadingOrder
from neurovec.frontend.scope import Scope
from neurovec.frontend.search import LoopCursor
from neurovec.frontend.statics import Statics
from neurovec.frontend.tokens import Tokens
from neurovec.frontend.tree import Setting, Tree, values_in
from neurovec.frontend.tree_building import build_tree
from neurovec.frontend.tree_closures import first_captured_in, is_lambda
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.database import Unit

_OWN_RULES = (b"target(", b"target_clones(", b"cpu_specific(", b"optnone", b"minsize", b"interrupt", b"naked")
_PRAGMA = re.compile(rb"#[ \t]*(pragma|include)\b(?:[^\\\r\n]|\\\r?\n|\\)*")
_WORD = re.compile(rb"#|\w+")
_OPENMP = re.compile(rb"pragma[\s\\]+omp\b")
_OPENMP_ATTRIBUTE = re.compile(rb"\bomp\s*::\s*(?:directive|sequence)|\busing\s+omp\s*:")
_VARIANT = re.compile(rb"\bdeclare[\s\\]+variant\b")
_WEAK_PRAGMA = re.compile(rb"(?i)pragma\W+weak\b")
_OWN_COPY = re.compile(rb"private|reduction|linear")
_THREADS = re.compile(rb"(?<!\S)-fopenmp(?:=libomp)?(?!\S)")
_THREAD_LOCAL = re.compile(rb"threadprivate|[Tt]hread_local|__thread|\berrno\b")
_OWN_LIBRARY = re.compile(rb"-fno-builtin|-ffreestanding")
_WIDER_EVALUATION = re.compile(rb"-ffp-eval-method=(?:double|extended)")
_GNU_INLINE = re.compile(rb"\b(?:c|gnu|fgnu)(?:89|90)\b|iso9899:199[04]|-ansi|-fms-")
_MARKED_OFF = re.compile(rb"neurovec:\s*(?:skip|off)")


class TreeReader:
    def __init__(
        self,
        tree: Any,
        unit: Unit,
        flags: bytes,
        stored: bool,
        ignores_openmp: bool,
        tokens: Callable[[Cursor], Tokens],
        scope: Callable[[Cursor], Scope],
    ) -> None:
        self._tree, self._is_cxx, self._ignores_openmp = tree, unit.language == "c++", ignores_openmp
        self._flags, self._stored, self._tokens, self._scope = flags, stored, tokens, scope
        self._liveness: dict[int, Liveness] = {}
        self._other_tokens: dict[str, Tokens] = {}
        self._statics, self._order = Statics(tree, self._is_cxx), ReadingOrder(tree)

    def read(self, loop: LoopCursor, outer: list[Cursor], instructions: set[str]) -> tuple[Tree, int | None]:
        """Raises RefusedError. If the nest's own pragma stands before it, it also gives where."""
        cursor, function = loop.cursor, loop.function
        tokens, extent = self._tokens(cursor), cursor.extent
        # A stored change may meet a build with other definitions.
        macros = None if self._stored else lambda: self._macros
        has_team = not self._stored and not loop.is_innermost and _THREADS.search(self._flags)
        pragma = parallel_for(tokens.text, extent.start.offset) if has_team else None
        if refusal := placement_refusal(
            tokens, cursor, outer, instructions, self._ignores_openmp, False, macros, bool(pragma)
        ):
            raise RefusedError(refusal)
        if self._stored and is_included_in_a_class(function):
            raise RefusedError(Reason.INCLUDED_IN_CLASS())
        if not self._stored and self._order.precedes_the_source(cursor):
            raise RefusedError(Reason.BEFORE_THE_SOURCE())
        self._check_text(tokens.text[extent.start.offset : extent.end.offset + 1])
        if self._scope(function).hides_jumps:
            raise RefusedError(Reason.UNSEEN_JUMP())
        signature = libclang.signature(function) if kind(function) in kinds.FUNCTIONS else b""
        attributes = libclang.with_inherited_attributes(function)
        if any(attribute in attributes for attribute in _OWN_RULES):
            raise RefusedError(Reason.OWN_TARGET(function.location.line))
        if re.search(rb"\bconsteval\b", signature):
            raise RefusedError(Reason.CONSTEXPR())
        if signature and self._is_for_inlining_alone(function, attributes):
            raise RefusedError(Reason.INLINE_DEFINITION(function.location.line))

        def liveness() -> Liveness:
            if identity(function) not in self._liveness:
                self._liveness[identity(function)] = Liveness(function, has_threads)
            return self._liveness[identity(function)]

        span = function.extent.start.offset, function.extent.end.offset
        own_text = self._tokens(function).text[slice(*span)]
        has_threads = not self._ignores_openmp and bool(_OPENMP.search(own_text))
        self._check_macros(own_text)
        try:
            tree = build_tree(
                cursor,
                function,
                self._scope(function),
                liveness,
                self._is_cxx,
                self._clauses,
                self._check_callee,
                # A clause of OpenMP's may give a thread its own copy of one.
                (lambda _: False) if has_threads and _OWN_COPY.search(own_text) else self._statics.is_private,
                self._order,
                has_threads and not pragma,
                self._stored,
                loop.is_innermost,
            )
        except RecursionError:
            raise RefusedError(Reason.TOO_DEEP()) from None
        # In such a build, a maths function may be the program's own, which a builtin would bypass.
        call = next((value for value in values_in(tree.body) if value.op == "call"), None)
        if call and _OWN_LIBRARY.search(self._flags):
            raise RefusedError(Reason.CALL_UNSEEN(name=str(call.value)))
        # clang doesn't widen all of a template's operations, but would widen those of their copy.
        if _WIDER_EVALUATION.search(self._flags) and any(
            x.type.kind == "float" for x in values_in(tree.body)
        ):
            raise RefusedError(Reason.FP_RELAXED())
        if has_threads:
            check_private_copies(tree, own_text)
        if is_lambda(function):
            tree = replace(tree, setting=Setting(True, captures=first_captured_in(cursor, function)))
        elif re.search(rb"\bconstexpr\b", signature):
            tree = replace(tree, setting=Setting(is_constexpr=True))
        if pragma is None:
            return tree, None
        if self._has_thread_locals:
            raise RefusedError(Reason.HAS_PRAGMA())
        return shared_out(tree, pragma, self._is_cxx), pragma.offset

    def _is_for_inlining_alone(self, function: Cursor, attributes: bytes) -> bool:
        """Whether the unit may emit no code for it. A program that defines it nowhere else links only while
        LLVM inlines every call. C99 and GNU C agree that a plain prototype before it has it emitted."""
        if not libclang.is_inline(function) or libclang.is_internal(function):
            return False
        if self._is_cxx:
            return b"gnu_inline" in attributes
        if self._stored or b"gnu_inline" in attributes or _GNU_INLINE.search(self._flags):
            return libclang.is_inline(function.canonical) or libclang.is_extern(function)
        return libclang.is_inline(function.canonical) and function.spelling not in self._declared_extern

    @functools.cached_property
    def _declared_extern(self) -> set[str]:
        """In C99, one such declaration, before or after, has an inline function emitted."""
        functions = (x for x in children(self._tree.cursor) if kind(x) == kinds.FUNCTION)
        return {x.spelling for x in functions if libclang.is_extern(x)}

    @functools.cached_property
    def _has_thread_locals(self) -> bool:
        return any(map(_THREAD_LOCAL.search, self._own_texts))

    @functools.cached_property
    def _has_weak_pragma(self) -> bool:
        return any(map(_WEAK_PRAGMA.search, self._own_texts))

    @functools.cached_property
    def _has_variants(self) -> bool:
        """OpenMP may then call another function than the one that libclang shows."""
        return not self._ignores_openmp and any(map(_VARIANT.search, self._own_texts))

    @functools.cached_property
    def _own_texts(self) -> list[bytes]:
        files = (x for x in libclang.included_files(self._tree) if not libclang.is_system_file(self._tree, x))
        return [self._flags, *(libclang.file_contents(self._tree, file) for file in files)]

    def _check_macros(self, text: bytes) -> None:
        """A library's macro may make one of OpenMP's pragmas."""
        if not self._ignores_openmp and {b"_Pragma", b"omp"} <= self._macros.words_reached(text):
            raise RefusedError(Reason.INNER_PRAGMA())

    def _check_text(self, text: bytes) -> None:
        """libclang doesn't show OpenMP's pragmas, nor those that a macro makes of them."""
        pragmas = [b" ".join(_WORD.findall(match[0])) for match in _PRAGMA.finditer(text)]
        if binding(pragmas, self._ignores_openmp) or (not self._ignores_openmp and self._may_hide_pragmas):
            raise RefusedError(Reason.INNER_PRAGMA())
        if _MARKED_OFF.search(text):
            raise RefusedError(Reason.MARKED_OFF())
        # A stored copy's test expands the nest's macros once more, which would move the counter on.
        if self._stored and b"__COUNTER__" in self._macros.words_reached(text):
            raise RefusedError(Reason.HIDDEN_BY_MACRO(name="__COUNTER__"))

    @functools.cached_property
    def _macros(self) -> Macros:
        files = {libclang.file_name(file): file for file in libclang.included_files(self._tree)}
        return Macros((libclang.file_contents(self._tree, file) for file in files.values()), self._flags)

    @functools.cached_property
    def _may_hide_pragmas(self) -> bool:
        texts = self._own_texts
        has_operator = any(b"_Pragma" in x for x in texts) and any(re.search(rb"\bomp\b", x) for x in texts)
        return has_operator or any(map(_OPENMP_ATTRIBUTE.search, texts))

    def _check_callee(self, function: Cursor) -> None:
        start, end = function.extent.start, function.extent.end
        text = self._tokens_anywhere(function).text
        self._check_text(text[start.offset : end.offset])
        self._check_macros(text[start.offset : end.offset])
        if self._has_variants or (not libclang.is_internal(function) and self._may_be_replaced(function)):
            raise RefusedError(Reason.CALL_UNSEEN(name=function.spelling))
        if _MARKED_OFF.search(text, max(0, start.offset - 200), start.offset):
            raise RefusedError(Reason.MARKED_OFF())

    def _may_be_replaced(self, function: Cursor) -> bool:
        """By the linker or the loader. libclang shows only that `#pragma weak` gives it some attribute."""
        if libclang.is_inline(function):
            return False
        is_weak = libclang.has_attributes(function) and self._has_weak_pragma
        return is_weak or b"-fsemantic-interposition" in self._flags

    def _clauses(self, loop: Cursor) -> ForClauses:
        """With all three, they need no telling apart, so the header may come from a macro."""
        if kind(loop) != kinds.FOR:
            return self._check_header(loop)
        if len(parts := children(loop)) == 4 and kinds.VARIABLE not in map(kind, parts):
            return parts[0], parts[1], parts[2]
        tokens = self._tokens_anywhere(loop)
        if tokens[tokens.at(loop.location.offset)] != b"for":
            raise RefusedError(Reason.HEADER_FROM_MACRO())
        return for_clauses(loop, tokens)

    def _check_header(self, statement: Cursor) -> ForClauses:
        """libclang hides the first statement of `for (first; element : range)` and `switch (first; x)`."""
        tokens = self._tokens_anywhere(statement)
        if tokens[keyword := tokens.at(statement.location.offset)] not in (b"for", b"switch"):
            raise RefusedError(Reason.HEADER_FROM_MACRO())
        if tokens.semicolons(keyword):
            raise RefusedError(Reason.SEVERAL_ELEMENTS())
        return None, None, None

    def _tokens_anywhere(self, cursor: Cursor) -> Tokens:
        """An inlined function may be in a file that isn't searched."""
        file = cursor.location.file
        if (name := libclang.file_name(file)) not in self._other_tokens:
            text = libclang.file_contents(self._tree, file)
            self._other_tokens[name] = Tokens(text, *libclang.token_spans(self._tree, file, len(text)))
        return self._other_tokens[name]
