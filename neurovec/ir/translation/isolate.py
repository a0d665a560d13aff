"""Rewrite one function of a parsed C file so that it stands alone."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from neurovec.frontend import kinds, libclang
from neurovec.frontend.libclang import Cursor, identity
from neurovec.ir.translation.declarations import POINTER, RECORD, Declarations, UnsupportedError
from neurovec.ir.translation.function import (
    ASSIGNMENT,
    CONDITIONAL,
    POSTFIX,
    PRECEDENCE,
    PREFIX,
    SUBJECT,
    Function,
)
from neurovec.refusal import Reason

_CASE, _DEFAULT = 203, 204
_DEPENDENT, _PROTOTYPE = 26, 111
_INTRINSICS = frozenset("abs ceil fabs fabsf floor memcpy memmove memset".split())  # noqa: SIM905
"""These keep their names, since clang doesn't call them."""
_SUFFIXES = {"unsigned": "u", "long": "l", "unsigned long": "ul", "float": "f"}
_FOLDED = {kinds.IMPLICIT, kinds.PARENTHESES, kinds.UNARY, kinds.BINARY, kinds.CONDITIONAL, *kinds.CASTS}
_NO_FUNCTION = re.compile(r"\bcleanup\(|\basm\b|__builtin_(?:va_|constant_p)")
_LEXEME = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""")


class TooLongError(Exception):
    """A function has more nodes than were allowed."""


@dataclass
class _Node:
    cursor: Cursor
    kind: int
    children: list["_Node"] = field(default_factory=list)
    value: float | None = None
    """A constant has a value and no children."""

    @property
    def type(self) -> Any:
        return self.cursor.type.get_canonical()


def isolated(definition: Cursor, most_nodes: int) -> Function:
    """Rewrite a definition as a self-contained function. Raises UnsupportedError."""
    if (own := definition.type.get_canonical())._kind_id == _PROTOTYPE and own.is_function_variadic():
        raise UnsupportedError(Reason.VARIADIC())
    body, budget = libclang.children(definition)[-1], iter(range(most_nodes))
    if libclang.kind(body) != kinds.BLOCK:
        raise UnsupportedError(Reason.NO_BODY())
    tree, text = _read(body, budget), libclang.printed(definition).decode(errors="replace")
    if found := _NO_FUNCTION.search(text):
        raise UnsupportedError(Reason.USES(what=found[0].strip("(_")))
    return _Writer(definition, _loop_headers(text)).function(tree)


def _read(cursor: Cursor, budget: Iterator[int]) -> _Node:
    """Copy a syntax tree and fold its constants, since the model can't guess `sizeof` or an enum's value."""
    if next(budget, None) is None:
        raise TooLongError
    node = _Node(cursor, libclang.kind(cursor))
    is_unresolved = node.kind in (kinds.NAME, kinds.MEMBER) and cursor.referenced is None
    if is_unresolved or (node.kind in kinds.EXPRESSIONS and cursor.type._kind_id == _DEPENDENT):
        raise UnsupportedError(Reason.BAD_DECLARATION())
    if node.kind == kinds.VARIABLE:
        parts = [] if libclang.has_global_storage(cursor) else [libclang.initializer(cursor)]
    elif node.kind == kinds.DECLARATION:
        parts = [child for child in libclang.children(cursor) if libclang.kind(child) == kinds.VARIABLE]
    else:
        every = libclang.children(cursor) if node.kind != kinds.SIZEOF else []
        parts = [child for child in every if libclang.kind(child) in range(100, 400)]
        parts = parts[-1:] if node.kind in (*kinds.CASTS, kinds.COMPOUND_LITERAL) else parts
    node.children = [_read(part, budget) for part in parts if part is not None]
    is_leaf = node.kind in (*kinds.LITERALS, kinds.SIZEOF) or (
        node.kind == kinds.NAME and libclang.kind(cursor.referenced) == kinds.ENUM_CONSTANT
    )
    may_fold = is_leaf or (node.kind in _FOLDED and all(child.value is not None for child in node.children))
    if may_fold and node.type._kind_id != POINTER and (value := libclang.constant(cursor)) is not None:
        return _Node(cursor, node.kind, [], value)
    if node.kind in (kinds.IMPLICIT, kinds.PARENTHESES) and len(node.children) == 1:
        return node.children[0]
    return node


def _loop_headers(text: str) -> Iterator[tuple[bool, ...]]:
    """Find which of its three parts each `for` has. libclang omits absent ones without saying which."""
    words = _LEXEME.findall(text)
    for start in (at + 2 for at, word in enumerate(words) if word == "for"):
        first = words.index(";", start)
        second = words.index(";", first + 1)
        yield first > start, second > first + 1, words[second + 1] != ")"


class _Writer:
    def __init__(self, definition: Cursor, headers: Iterator[tuple[bool, ...]]) -> None:
        self._definition, self._headers = definition, headers
        self._names = {SUBJECT: definition.spelling}
        self._placeholders: dict[object, str] = {definition.spelling: SUBJECT}
        self._types, self._outside = Declarations(self._names), dict[str, Any]()

    def function(self, body: _Node) -> Function:
        parameters, result = list(self._definition.get_arguments()), self._definition.result_type
        for used in (result, *(parameter.type for parameter in parameters)):
            self._types.need_layout(used, is_whole=True)
        self._note_types(body)
        records = self._types.definitions()
        listed = ", ".join(
            self._types.declare(parameter.type, self._name(parameter)) for parameter in parameters
        )
        head = self._types.declare(result, f"{SUBJECT}({listed or 'void'})")
        text = f"{head} {self._statement(body)}"
        outside = [
            f"{'extern ' * name.startswith('g')}{self._types.declare(declared, name)};"
            for name, declared in self._outside.items()
        ]
        return Function("\n".join([*records, *outside, text]), self._names)

    def _note_types(self, node: _Node, is_place: bool = False) -> None:
        """Record which layouts a node needs. A place is a value that is only reached into or addressed."""
        operator = _operator(node)
        if node.kind == kinds.MEMBER:
            owner = node.children[0].type
            owner = owner.get_pointee() if owner._kind_id == POINTER else owner
            self._types.need_field(_record_in(owner), node.cursor.referenced)
        elif node.kind == kinds.CALL:
            callee = node.children[0].type
            self._types.need_call(callee.get_pointee() if callee._kind_id == POINTER else callee)
        elif node.kind == kinds.SUBSCRIPT or operator.strip("x=") in ("+", "-", "++", "--", "*"):
            for operand in (child.type for child in node.children):
                self._types.need_layout(operand.get_pointee() if operand._kind_id == POINTER else operand)
        if node.kind == kinds.VARIABLE:
            self._types.need_layout(node.type, not libclang.has_global_storage(node.cursor))
        elif node.kind in kinds.EXPRESSIONS:
            self._types.need_layout(node.type, node.type._kind_id == RECORD and not is_place)
        for child in node.children:
            self._note_types(child, node.kind == kinds.MEMBER or operator == "&")

    def _name(self, declaration: Cursor) -> str:
        category, real = libclang.kind(declaration), declaration.spelling
        if category == kinds.FUNCTION and real.startswith("__builtin_"):
            return str(real)
        is_global = category == kinds.VARIABLE and libclang.has_global_storage(declaration)
        if is_global and libclang.is_thread_local(declaration):
            raise UnsupportedError(Reason.THREAD_LOCAL())
        letter = "f" if category == kinds.FUNCTION else "g" if is_global else "v"
        key = real if letter == "f" else identity(declaration.canonical)
        if key not in self._placeholders:
            count = sum(re.fullmatch(rf"{letter}\d+", taken) is not None for taken in self._names)
            name = real if letter == "f" and real in _INTRINSICS else f"{letter}{count}"
            self._placeholders[key], self._names[name] = name, real or name
            if letter != "v":
                self._outside[name] = declaration.type
        return self._placeholders[key]

    def _label(self, name: str) -> str:
        count = sum(isinstance(key, tuple) for key in self._placeholders)
        return self._placeholders.setdefault(("label", name), f"l{count}")

    def _statement(self, node: _Node) -> str:
        parts, statement, value = node.children, self._statement, self._expression
        match node.kind:
            case kinds.BLOCK:
                return " ".join(["{", *map(statement, parts), "}"])
            case kinds.DECLARATION:
                return " ".join(
                    self._variable(part) for part in parts if not libclang.has_global_storage(part.cursor)
                )
            case kinds.IF:
                first = f"if ({value(parts[0])}) {statement(parts[1])}"
                return f"{first} else {statement(parts[2])}" if parts[2:] else first
            case kinds.WHILE | kinds.SWITCH:
                keyword = "while" if node.kind == kinds.WHILE else "switch"
                return f"{keyword} ({value(parts[0])}) {statement(parts[1])}"
            case kinds.DO:
                return f"do {statement(parts[0])} while ({value(parts[1])});"
            case kinds.FOR:
                return self._for(parts)
            case kinds.RETURN:
                return " ".join(["return", *map(value, parts)]) + ";"
            case kinds.LABEL:
                return f"{self._label(node.cursor.spelling)}: {statement(parts[0]) or ';'}"
            case kinds.GOTO:
                return f"goto {self._label(libclang.children(node.cursor)[0].spelling)};"
            case kinds.BREAK | kinds.CONTINUE:
                return "break;" if node.kind == kinds.BREAK else "continue;"
            case kinds.EMPTY | kinds.ATTRIBUTED:
                return statement(parts[0]) if parts else ";"
        if node.kind == _DEFAULT or (node.kind == _CASE and len(parts) == 2):
            label = "default" if node.kind == _DEFAULT else f"case {value(parts[0])}"
            return f"{label}: {statement(parts[-1])}"
        return f"{value(node)};"

    def _for(self, parts: list[_Node]) -> str:
        rest = iter(parts)
        start, test, step = (next(rest) if is_there else None for is_there in next(self._headers))
        first = self._statement(start) if start else ";"
        header = "; ".join(self._expression(part) if part else "" for part in (test, step))
        if first.count(";") > 1:  # Each variable has a declaration of its own.
            return f"{{ {first} for (; {header}) {self._statement(parts[-1])} }}"
        return f"for ({first} {header}) {self._statement(parts[-1])}"

    def _variable(self, node: _Node) -> str:
        declared = self._types.declare(node.type, self._name(node.cursor))
        return " = ".join([declared, *(self._expression(child, ASSIGNMENT) for child in node.children)]) + ";"

    def _expression(self, node: _Node, least: int = 0) -> str:
        text, precedence = self._term(node)
        return text if precedence >= least else f"({text})"

    def _term(self, node: _Node) -> tuple[str, int]:
        parts, value, operator = node.children, self._expression, _operator(node)
        if node.value is not None:
            return self._constant(node.value, node.type)
        match node.kind:
            case kinds.NAME:
                return self._name(node.cursor.referenced), POSTFIX
            case kinds.STRING if node.cursor.spelling.startswith('"'):
                return node.cursor.spelling, POSTFIX
            case kinds.MEMBER:
                access = "." if parts[0].type._kind_id == RECORD else " -> "
                return value(parts[0], POSTFIX) + access + self._types.field_name(
                    node.cursor.referenced
                ), POSTFIX
            case kinds.CALL:
                return f"{value(parts[0], POSTFIX)}({self._list(parts[1:])})", POSTFIX
            case kinds.SUBSCRIPT:
                return f"{value(parts[0], POSTFIX)}[{value(parts[1])}]", POSTFIX
            case kinds.INITIALIZER_LIST:
                return f"{{{self._list(parts)}}}", POSTFIX
            case kinds.UNARY if operator.startswith("x"):
                return f"{value(parts[0], POSTFIX)} {operator[1:]}", POSTFIX
            case kinds.UNARY if not operator.startswith("_"):
                return f"{operator} {value(parts[0], PREFIX)}", PREFIX
            case kinds.BINARY | kinds.COMPOUND_ASSIGNMENT:
                level = PRECEDENCE[operator]
                left, right = (PREFIX, level) if level == ASSIGNMENT else (level, level + 1)
                return f"{value(parts[0], left)} {operator} {value(parts[1], right)}", level
            case kinds.CONDITIONAL:
                test = value(parts[0], CONDITIONAL + 1)
                return f"{test} ? {value(parts[1])} : {value(parts[2], CONDITIONAL)}", CONDITIONAL
        if node.kind in (*kinds.CASTS, kinds.COMPOUND_LITERAL):
            return f"({self._types.declare(node.type)}){value(parts[0], PREFIX)}", PREFIX
        raise UnsupportedError(Reason.CONSTRUCT(at=node.cursor.location.line))

    def _list(self, parts: list[_Node]) -> str:
        return ", ".join(self._expression(part, ASSIGNMENT) for part in parts)

    def _constant(self, value: float, clang_type: Any) -> tuple[str, int]:
        name = self._types.declare(clang_type).removeprefix("volatile ")
        if not math.isfinite(value):
            raise UnsupportedError(Reason.NOT_FINITE())
        if name.startswith("unsigned"):
            value %= 1 << 8 * clang_type.get_size()
        text = f"{abs(value)!r}{_SUFFIXES.get(name, '')}"
        if value in (-(1 << 31), -(1 << 63)) and name in ("int", "long"):
            return f"({name}) - {text}", PREFIX
        return (f"- {text}", PREFIX) if math.copysign(1, value) < 0 else (text, POSTFIX)


def _operator(node: _Node) -> str:
    if node.value is None and node.kind in (kinds.BINARY, kinds.COMPOUND_ASSIGNMENT):
        return libclang.binary_operator(node.cursor)
    return libclang.unary_operator(node.cursor) if node.value is None and node.kind == kinds.UNARY else ""


def _record_in(owner: Any) -> Any:
    """Return the record that a member belongs to, since `->` also takes an array."""
    return owner if owner._kind_id == RECORD else owner.get_array_element_type()
