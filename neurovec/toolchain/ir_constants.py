"""Tell which values of an optimized module could become constants, if LLVM unrolled or inlined more."""

import enum
import functools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from neurovec.toolchain.ir_module import GLOBAL, LOCAL, NAME, Module

_DEFINITION = re.compile(rf"^ +(%{NAME}) = (?:(?:must|no)?tail )?(\w+) (.*)", re.MULTILINE)
_CALL = re.compile(rf"^ +(?:%{NAME} = )?(?:\w*tail )?(?:call|invoke) [^@\n]*(@{NAME})\((.*)", re.MULTILINE)
_RETURN = re.compile(r"^ +ret (?!void)(.*)", re.MULTILINE)
_INCOMING = re.compile(rf"\[ (.*?), %{NAME} \]")
_PUNCTUATION = re.compile(r'"[^"]*"|[][(){}<>,]')
_BRACKET = re.compile(r'["\][(){}<>]')
_ZERO = re.compile(r"-?0(\.0+e\+00)?|null|false|zeroinitializer|undef|poison")
_KEEP_ZERO = {"fneg", "fmul", "fpext", "fptrunc", "sitofp", "uitofp", "sext", "zext", "freeze", "bitcast"}
_ABSORBING = {"mul", "and", "or", "shl", "lshr", "ashr", "sdiv", "udiv", "srem", "urem", "icmp"}
"""One operand can settle the result, as in `0 * n`."""
_DERIVE_POINTERS = {"getelementptr", "bitcast", "phi", "select"}
_OPAQUE = {"landingpad", "atomicrmw", "cmpxchg", "va_arg"}
_WRITE = re.compile(r"^ +(?:store |(?:tail )?call void @llvm\.mem(cpy|move|set)[\w.]*\()(.*)", re.MULTILINE)
_PROMOTED_ELEMENTS = 2048
"""No larger local array fits the vectors of an unrolled loop."""


class Known(enum.IntEnum):
    """The most that LLVM could know of a value. For a pointer, of what it points to."""

    NOTHING = 0
    ZERO = 1
    FILLED = 2
    """A local that holds constant numbers. Any pointer that LLVM could read from it, it has read already."""
    CONSTANT = 3


class _Rule(NamedTuple):
    operation: str
    operands: Sequence[tuple[str, str]]
    """Each with its function."""


def operands(text: str) -> list[str]:
    """The values in a list such as `float %a, i32 0`, up to the bracket that closes it."""
    parts = _split(text) if _BRACKET.search(text) else map(str.strip, text.split(","))
    return [_value(part) for part in parts if part and not part.startswith(("!", "align "))]


def _split(text: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(text + ")"):
        depth += (mark[0] in "[({<") - (mark[0] in "])}>")
        if depth < 0 or (depth == 0 and mark[0] == ","):
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
        if depth < 0:
            break
    return parts


def _value(operand: str) -> str:
    if address := GLOBAL.search(operand):
        return address[0]
    operand = operand if operand.endswith('"') else operand.partition(" to ")[0]
    return LOCAL.findall(operand)[-1] if operand.endswith('"') else operand.split()[-1]


class Constants:
    """A counter that starts at a constant counts as one, and so does an argument if any caller passes one."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._known: dict[tuple[str, str], Known] = {}
        self._definitions = functools.cache(self._read_definitions)
        self._stored = functools.cache(self._read_stores)
        self._rule = functools.cache(self._read_rule)
        self._operands = functools.cache(operands)

    def of(self, function: str, value: str) -> Known:
        if (function, value) in self._known:
            return self._known[function, value]
        rules: dict[tuple[str, str], _Rule] = {}
        pending = [(function, value)]
        while pending:
            if (key := pending.pop()) not in self._known:
                rules[key] = self._rule(*key)
                self._known[key] = Known.NOTHING
                pending += rules[key].operands
        changed = True
        while changed:
            changed = False
            for key, rule in reversed(rules.items()):
                if (known := self._evaluate(rule)) > self._known[key]:
                    self._known[key], changed = known, True
        return self._known[function, value]

    def origins(self, function: str, value: str) -> list[str]:
        """The literals but zero that it may be computed from, and a `?` for each unknown value among them."""
        found, seen, pending = [], set(), [(function, value)]
        while pending:
            if not (key := pending.pop())[1].startswith("%"):
                found += [key[1]] * (not _ZERO.fullmatch(key[1]))
            elif key not in seen:
                seen.add(key)
                if self.of(*key):
                    pending += self._rule(*key).operands
                else:
                    found.append("?")
        return sorted(found)

    def definition(self, function: str, value: str) -> tuple[str, str]:
        """Its operation and the rest of its line, or nothing for a literal or an argument."""
        return self._definitions(function).get(value, ("", ""))

    def _read_definitions(self, function: str) -> dict[str, tuple[str, str]]:
        body = self.module.functions[function].body
        return {value: (operation, rest) for value, operation, rest in _DEFINITION.findall(body)}

    def _read_stores(self, function: str) -> dict[str, list[str]]:
        """What is written through each pointer, or through one that is made from it."""
        stored: dict[str, list[str]] = {}
        for is_block, rest in _WRITE.findall(self.module.functions[function].body):
            value, address = operands(rest)[:2][:: -1 if is_block else 1]
            pending, seen = [address], set[str]()
            while pending:
                if (pointer := pending.pop()) not in seen:
                    seen.add(pointer)
                    stored.setdefault(pointer, []).append(value)
                    operation, text = self.definition(function, pointer)
                    pending += LOCAL.findall(text) if operation in _DERIVE_POINTERS else ()
        return stored

    @functools.cached_property
    def _calls(self) -> dict[str, list[tuple[str, str]]]:
        calls: dict[str, list[tuple[str, str]]] = {}
        for caller, function in self.module.functions.items():
            for callee, arguments in _CALL.findall(function.body):
                calls.setdefault(callee, []).append((caller, arguments))
        return calls

    def _read_rule(self, function: str, value: str) -> _Rule:
        if value.startswith("@"):
            is_constant = "constant" in self.module.variables.get(value, "").split()[:8]
            return _Rule("constant" if is_constant else "unknown", ())
        if not value.startswith("%"):
            return _Rule("zero" if _ZERO.fullmatch(value) else "constant", ())
        operation, rest = self.definition(function, value)
        if not operation:
            return self._argument(function, value)
        if operation == "load" and rest.startswith("volatile "):
            return _Rule("unknown", ())
        if operation == "alloca":
            # Once its loops are vectorized and unrolled, LLVM keeps a small array in registers.
            is_small = math.prod(map(int, re.findall(r"\[(\d+) x ", rest))) <= _PROMOTED_ELEMENTS
            return _Rule(operation, [(function, x) for x in self._stored(function).get(value, ())] * is_small)
        if operation in ("call", "invoke"):
            return self._result(function, rest)
        values = [_value(x) for x in _INCOMING.findall(rest)] if operation == "phi" else operands(rest)
        values = values[1:] if operation in ("select", "load", "getelementptr") else values
        if operation == "load" and re.match(r"(\w+ )*(ptr|[^,]*\*),", rest):
            operation = "load pointer"
        return _Rule(operation, [] if operation in _OPAQUE else [(function, x) for x in values])

    def _argument(self, function: str, value: str) -> _Rule:
        header = self.module.functions[function].header
        index = self._operands(header.partition(f"{function}(")[2]).index(value)
        passed = ((caller, self._operands(arguments)) for caller, arguments in self._calls.get(function, ()))
        return _Rule("phi", [(caller, x) for caller, values in passed for x in values[index : index + 1]])

    def _result(self, function: str, call: str) -> _Rule:
        if not (callee := re.match(rf"[^@%]*(@{NAME})\((.*)", call)):
            return _Rule("unknown", ())
        if defined := self.module.functions.get(callee[1]):
            return _Rule("phi", [(callee[1], operands(x)[0]) for x in _RETURN.findall(defined.body)])
        is_folded = callee[1].startswith("@llvm.") or re.search(r"\b(float|double) @", call)
        return _Rule("call", [(function, x) for x in operands(callee[2])] if is_folded else [])

    def _evaluate(self, rule: _Rule) -> Known:
        if rule.operation in ("zero", "constant"):
            return Known[rule.operation.upper()]
        known = [self._known[operand] for operand in rule.operands] or [Known.NOTHING]
        if rule.operation in ("phi", "select"):
            return max(known)
        if rule.operation in _KEEP_ZERO:
            return min(known)
        if rule.operation in ("fadd", "fsub") and min(known) == max(known) == Known.ZERO:
            return Known.ZERO
        if rule.operation in _ABSORBING and any(self._known[x] for x in rule.operands if x[1][0] == "%"):
            return Known.CONSTANT
        if rule.operation == "alloca":
            return min(max(known), Known.FILLED)
        if rule.operation == "getelementptr":
            return known[0] if min(known) else Known.NOTHING
        if rule.operation == "load pointer":
            return Known.CONSTANT if known[0] == Known.CONSTANT else Known.NOTHING
        if rule.operation == "load" and known[0] == Known.ZERO:
            return Known.ZERO
        return Known.CONSTANT if min(known) else Known.NOTHING
