"""How a function uses its variables outside the loop: which are reassigned, and whose address escapes."""

import functools
import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from neurovec.frontend import kinds, unseen
from neurovec.frontend.libclang import (
    VISIT_CHILDREN,
    Cursor,
    binary_operator,
    children,
    identity,
    kind,
    unary_operator,
    walk,
)
from neurovec.frontend.types import (
    CHOOSING,
    enclosing_class,
    is_arithmetic,
    is_iterator,
    is_reference,
    library_name,
)

_STEPS = ("++", "--", "x++", "x--", "*", "+", "-", "~", "!")  # In a template, a read may have no cast.
_STEPPING = ("operator++", "operator--", "operator+=", "operator-=")
_NAMING = (kinds.ENUM_CONSTANT, kinds.TYPEDEF, kinds.FUNCTION)
_OWN_KEYWORD = re.compile(rb"(for|switch)\b")


@dataclass
class Scope:
    """Each set holds the identities of declarations."""

    declared: set[int] = field(default_factory=set)
    assigned: set[int] = field(default_factory=set)
    stepped: set[int] = field(default_factory=set)
    """Changed by `+=` or `++`, which keeps a pointer inside its object."""
    escaped: set[int] = field(default_factory=set)
    observed: set[int] = field(default_factory=set)
    """Read where the tree doesn't show it: through a const reference, in a clause or in an assumption."""
    captured: set[int] = field(default_factory=set)
    """Named in a lambda, whose call may read or change it."""
    names: Counter[str] = field(default_factory=Counter)
    """Those that it declares, which hide any global of the same name."""
    hides_uses: bool = False
    """It has a statement that libclang doesn't show."""
    hides_jumps: bool = False
    """Its statements may run in another order than the tree shows."""
    owner: int | None = None
    """The class of `this`."""


def read_scope(function: Cursor, text: bytes, is_cxx: bool) -> Scope:
    """`text` is that of the function's file."""
    scope = Scope(owner=enclosing_class(function))
    variables: list[Cursor] = []
    around_parentheses: dict[int, Cursor] = {}
    reused: set[int] = set()  # Updates that then stand for their variable, as in `++p = q`.
    plain_reads: set[int] = set()  # Of what the library takes by a reference, which nothing keeps.
    odd_statements: set[int] = set()
    expanded = functools.cache(lambda: unseen.expanded(function))

    def note_capture(cursor: Cursor, _: Cursor) -> int:
        if kind(cursor) == kinds.NAME and cursor.referenced is not None:
            scope.captured.add(identity(cursor.referenced))
        return VISIT_CHILDREN

    def visit(cursor: Cursor, parent: Cursor) -> int:
        category = kind(cursor)
        if is_cxx and category == kinds.IMPLICIT:
            if _is_iterator_operand(cursor, parent) or identity(parent) in plain_reads:
                plain_reads.add(identity(cursor))
        elif is_cxx and _chooses_a_number(cursor):
            user: Cursor = around_parentheses.get(identity(parent), parent)
            is_read = kind(user) == kinds.IMPLICIT and not user.type.is_const_qualified()
            if is_read or identity(user) in plain_reads:
                plain_reads.add(identity(cursor))
        if category in (kinds.VARIABLE, kinds.PARAMETER):
            scope.declared.add(identity(cursor))
            scope.names[cursor.spelling] += 1
            variables.append(cursor)
        elif category in _NAMING:
            scope.names[cursor.spelling] += 1
        elif category in (kinds.LABEL, kinds.ATTRIBUTED):
            odd_statements.add(category)
        elif category == kinds.LAMBDA:
            walk(cursor, note_capture)
        elif category in (kinds.RANGE_FOR, kinds.SWITCH):
            # libclang hides the first statement of `for (first; element : range)` and `switch (first; x)`.
            header = text[cursor.extent.start.offset : children(cursor)[0].extent.start.offset]
            if is_cxx and _may_hold_a_macro(header, expanded):  # It could name any variable.
                scope.escaped, scope.hides_uses = scope.escaped | scope.declared, True
            elif hidden := header.rpartition(b";")[0].partition(b"(")[2]:
                words, scope.hides_uses = set(re.findall(r"\w+", hidden.decode(errors="replace"))), True
                scope.escaped.update(
                    identity(variable) for variable in variables if variable.spelling in words
                )
        elif category in (kinds.NAME, kinds.PARENTHESES) or (is_cxx and _gives_its_variable(cursor)):
            if kind(parent) == kinds.PARENTHESES:
                parent = around_parentheses.get(identity(parent), parent)
            if category == kinds.PARENTHESES:
                around_parentheses[identity(cursor)] = parent
            elif category != kinds.NAME:
                is_taken = identity(parent) not in plain_reads and _takes_an_object(parent)
                if is_taken or identity(parent) in reused:
                    reused.add(identity(cursor))
            elif identity(parent) not in plain_reads:
                uses = scope.escaped if identity(parent) in reused else _uses(scope, parent, is_cxx)
                if uses is not None and cursor.referenced is not None:
                    uses.add(identity(cursor.referenced))
        return VISIT_CHILDREN

    walk(function, visit)
    if odd_statements and kind(children(function)[-1]) == kinds.ATTRIBUTED:
        # So libclang shows the body of a coroutine, whose promise gets a reference to each parameter.
        scope.escaped.update(identity(x) for x in variables if kind(x) == kinds.PARAMETER)
    names = unseen.read_by_openmp(text[function.extent.start.offset : function.extent.end.offset])
    if odd_statements:
        names |= unseen.read_by_assumptions(expanded())
        scope.hides_jumps = unseen.has_unseen_jumps(expanded())
    scope.observed.update(identity(x) for x in variables if names and os.fsencode(x.spelling) in names)
    return scope


def _may_hold_a_macro(header: bytes, expanded: Callable[[], bytes]) -> bool:
    """A macro's name is gone from the expanded text."""
    words = unseen.NAME.findall(header)[1:]
    return not _OWN_KEYWORD.match(header) or not all(
        re.search(rb"\b%s\b" % word, expanded()) for word in words
    )


def _chooses_a_number(cursor: Cursor) -> bool:
    """It gives one of its operands themselves. With a comparison of the user's, `max` would pass them on."""
    if kind(cursor) != kinds.CALL:
        return kind(cursor) == kinds.CONDITIONAL and is_arithmetic(cursor.type)
    if cursor.spelling not in CHOOSING or cursor.referenced is None or not library_name(cursor.referenced):
        return False
    return all(is_arithmetic(argument.type) for argument in cursor.get_arguments())


def _is_iterator_operand(cursor: Cursor, parent: Cursor) -> bool:
    if kind(parent) != kinds.CALL or not is_iterator(cursor.type) or (callee := parent.referenced) is None:
        return False
    is_copy = kind(callee) == kinds.CONSTRUCTOR and is_iterator(parent.type)
    is_operator = (library_name(callee) or "").startswith("operator") and callee.spelling != "operator()"
    return cursor.type.is_const_qualified() and (is_copy or is_operator)


def _gives_its_variable(cursor: Cursor) -> bool:
    category = kind(cursor)
    if category == kinds.BINARY:
        return binary_operator(cursor) in ("=", ",")
    if category == kinds.CALL and cursor.spelling in _STEPPING and is_iterator(cursor.type):
        return cursor.referenced is not None and is_reference(cursor.referenced.result_type)
    is_prefix = category == kinds.UNARY and unary_operator(cursor) in ("++", "--")
    return is_prefix or category in (kinds.COMPOUND_ASSIGNMENT, kinds.CONDITIONAL)


def _takes_an_object(parent: Cursor) -> bool:
    """Whether an operand with no implicit read above it can be written or referred to."""
    category = kind(parent)
    if category == kinds.BINARY:
        return binary_operator(parent) == "="
    if category == kinds.UNARY:
        return unary_operator(parent) == "&"
    if category == kinds.IMPLICIT:
        return parent.type.is_const_qualified() or len(children(parent)) > 1
    if category in kinds.CASTS:
        return bool(parent.type.spelling != "void")
    return category in (kinds.VARIABLE, kinds.CALL, kinds.INITIALIZER_LIST, kinds.LAMBDA, kinds.CONSTRUCTOR)


def _uses(scope: Scope, parent: Cursor, is_cxx: bool) -> set[int] | None:
    """The set that a name under this parent belongs in. A plain read sits under an implicit cast."""
    category = kind(parent)
    if category == kinds.IMPLICIT:
        # `{.reference = x}`, `x ?: y` and `__builtin_choose_expr` show as casts too, but can give `x` itself.
        if len(children(parent)) > 1:
            return scope.escaped
        return scope.observed if is_cxx and parent.type.is_const_qualified() else None
    if category == kinds.BINARY:
        return scope.assigned
    if category == kinds.COMPOUND_ASSIGNMENT or (
        category == kinds.UNARY and unary_operator(parent) in _STEPS
    ):
        return scope.stepped
    if category == kinds.CALL and parent.spelling in _STEPPING:
        return scope.stepped
    # C has no references, so a bare name in a declaration is the length of an array, or in a typeof.
    is_in_type = not is_cxx and category in (kinds.PARAMETER, kinds.VARIABLE)
    return None if category == kinds.SIZEOF or is_in_type else scope.escaped
