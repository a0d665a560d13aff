"""The library functions and containers whose effect is known without reading them."""

from typing import Any

from neurovec.frontend.libclang import Cursor
from neurovec.frontend.machine import Machine, Memory, Operand
from neurovec.frontend.types import library_name, reduce_type, without_reference
from neurovec.frontend.values import Type, Value, const
from neurovec.refusal import Reason, RefusedError

# Exactly rounded, so every lane gets what the scalar call would. `sin`, `exp` and the like are not.
_MATH = {
    **{name: name for name in ("sqrt", "copysign", "fma", "fmin", "fmax")},
    **dict.fromkeys(("floor", "ceil", "trunc", "round", "rint", "nearbyint"), "round"),
    "fabs": "abs",
}
_BITS = ("popcount", "clz", "ctz")
_C_FUNCTIONS = {
    **{name + suffix: op for name, op in _MATH.items() for suffix in ("", "f")},
    **dict.fromkeys(("abs", "labs", "llabs"), "abs"),
}
_BUILTINS = {
    **_C_FUNCTIONS,
    **{name + suffix: "bitcount" for name in _BITS for suffix in ("", "l", "ll")},
    **dict.fromkeys(("bswap16", "bswap32", "bswap64"), "bswap"),
    "expect": "first",
}
_FUNCTIONS = _C_FUNCTIONS | {f"__builtin_{name}": op for name, op in _BUILTINS.items()}
_STD_FUNCTIONS = _BUILTINS | {"min": "min", "max": "max", "clamp": "clamp", "move": "first"}
_ARITY = {"min": 2, "max": 2, "clamp": 3}
_CONTAINERS = ("array", "vector", "span", "valarray", "basic_string", "basic_string_view")
_SIZE = Type("int", 8)


def known_function(callee: Cursor, argument_count: int) -> str | None:
    """The operation that a call stands for."""
    if name := library_name(callee):
        op = _STD_FUNCTIONS.get(name)
        if name == "move" and argument_count != 1:
            return None
        return op if op and _ARITY.get(op, argument_count) == argument_count else None
    if callee.get_definition() is None:
        return _FUNCTIONS.get(callee.spelling)
    return None


def apply_function(machine: Machine, op: str, type_: Type, args: list[Value], name: str) -> Value:
    if not args or not all(arg.type.is_scalar for arg in args):
        raise RefusedError(Reason.PASSES_OBJECTS())
    if op == "first":
        return args[0]
    if op == "clamp":
        return machine.apply("min", type_, machine.apply("max", type_, *args[:2]), args[2])
    return machine.apply(op, type_, *args, function=name.removeprefix("__builtin_"))


class Container:
    """A built-in array or a contiguous standard container."""

    def __init__(self, machine: Machine, clang_type: Any, place: Operand) -> None:
        canonical = without_reference(clang_type)
        whole = reduce_type(canonical)
        name = library_name(canonical.get_declaration()) if whole.kind == "record" else None
        if whole.kind == "array":
            element = canonical.get_array_element_type()
        elif name in _CONTAINERS and not canonical.spelling.removeprefix("const ").startswith(
            "std::vector<bool"
        ):
            element = canonical.get_template_argument_type(0)
        else:
            raise RefusedError(Reason.NOT_CONTIGUOUS(type=clang_type.spelling))
        self._machine = machine
        self._address = machine.address_of(place)
        self.element_type, self.element = element, reduce_type(element)
        self._pointer = Type("pointer", 8, element_size=self.element.size)
        self._is_inline = whole.kind == "array" or name == "array"
        known = self._is_inline and whole.size and self.element.size
        self.fixed_size = whole.size // self.element.size if known else None

    def data(self) -> Value:
        if self._is_inline:
            return self._machine.convert(self._address, self._pointer)
        return self._machine.read(Memory(self._address, self._pointer))

    def size(self) -> Value:
        if self.fixed_size is not None:
            return const(self.fixed_size, _SIZE)
        return self._machine.read(Memory(self._machine.offset(self._address, const(8)), _SIZE))

    def at(self, index: Value, begin: Value | None = None) -> Memory:
        return Memory(self._machine.binary("+", begin or self.data(), index), self.element)

    def call(self, method: str, args: list[Value]) -> Operand:
        if method == "operator[]" and args[0].type.kind == "int":
            return self.at(args[0])
        if method in ("size", "length"):
            return self.size()
        if method in ("data", "begin", "cbegin"):
            return self.data()
        if method in ("end", "cend"):
            return self.at(self.size()).address
        raise RefusedError(Reason.CONTAINER_METHOD(name=method))


def is_container(record: Cursor) -> bool:
    return library_name(record) in _CONTAINERS
