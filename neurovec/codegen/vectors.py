"""Spell expressions in all lanes at once, with clang's vector types."""

from collections.abc import Callable
from typing import Protocol

from neurovec.analysis.lanes import Variation, is_absolute, is_lane_wise
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import Element
from neurovec.codegen.scalars import choice, operand, operation
from neurovec.frontend.tree import COMPARISONS, INT, CType, Expr, const

_SIGNED = {1: "signed char", 2: "short", 4: "int", 8: "long"}
_PIECE_BYTES = 16
"""x86 shuffles cheaply only within so many bytes of a register."""


class Surroundings(Protocol):
    """The function that is being written, at one copy of a statement."""

    def scalar(self, value: Expr, lane: int = 0) -> str: ...
    def vector_type(self, type_: CType, width: int) -> str: ...
    def temporary(self, type_: str, text: str) -> str: ...
    def loaded(self, element: Expr) -> str | None: ...
    def root(self, value: Expr, square: str, width: int) -> str: ...


class Vectors:
    def __init__(self, at: Surroundings, variation: Variation, width: int) -> None:
        self._at, self._variation, self._width = at, variation, width

    def value(self, value: Expr) -> str:
        at, op, type_ = self._at, value.op, self._type(value.type)
        if not self._variation.varies(value):
            # In C++ a test is a bool, which would fill a vector with -1.
            may_be_bool = value.type == INT and op in (*COMPARISONS, "select")
            return f"({type_}){'(int)' * may_be_bool}{operand(at.scalar(value))}"
        if op == "scalar":
            return at.scalar(value)
        if op == "element":
            return at.loaded(value) or self._load(value)
        if isinstance(value.value, Polynomial):
            step = value.value.coefficient(self._variation.counter).constant
            if step is None or value.type.size < INT.size or abs(step) > 1 << 20:
                return self._built(type_, lambda lane: at.scalar(value, lane))
            steps = self._built(
                type_, lambda lane: f"({value.type.name}){lane * step}" if step < 0 else str(lane * step)
            )
            return f"({type_}){operand(at.scalar(value))} + {steps}"
        if op == "root":
            return at.root(value, self.value(value.args[0]), self._width)
        if is_lane_wise(value):
            parts = [
                at.temporary(self._type(part.type), self.value(part))
                if self._variation.varies(part)
                else None
                for part in value.args
            ]
            return self._built(
                type_,
                lambda lane: operation(
                    value,
                    [
                        f"{x}[{lane}]" if x else at.scalar(part)
                        for x, part in zip(parts, value.args, strict=True)
                    ],
                ),
            )
        if op in COMPARISONS:
            return f"-{operand(self.mask(value, value.type))}"
        if op == "cast":
            return f"__builtin_convertvector({self.value(value.args[0])}, {type_})"
        if op == "select":
            test, then, otherwise = value.args
            if not self._variation.varies(test):
                arms = (operand(self.value(arm)) for arm in (then, otherwise))
                return choice(value, operand(at.scalar(test)), *arms)
            return self.blend(
                self.mask(test, value.type), self.value(then), self.value(otherwise), value.type
            )
        if is_absolute(value):
            return f"__builtin_elementwise_abs({self.value(value.args[0])})"
        return operation(
            value, [self._addend(part) if op in "+-" else self.value(part) for part in value.args]
        )

    def mask(self, test: Expr, like: CType) -> str:
        """All ones in the lanes where a test holds, in elements as wide as `like`."""
        type_ = self._type(mask_type(like))
        if not self._variation.varies(test):
            return f"({type_})({mask_type(like).name})-({INT.name}){operand(self._at.scalar(test))}"
        if test.op == "select" and not self._variation.varies(test.args[0]):
            first, *sides = test.args
            return "{} ? {} : {}".format(
                operand(self._at.scalar(first)), *(operand(self.mask(x, like)) for x in sides)
            )
        if test.op == "select":
            chooser, then, otherwise = (operand(self.mask(part, like)) for part in test.args)
            chooser = self._at.temporary(type_, chooser)
            return f"({chooser} & {then}) | (~{chooser} & {otherwise})"
        if test.op not in COMPARISONS:
            return self.mask(Expr("!=", INT, (test, const(0, test.type))), like)
        left, right = (operand(self.value(part)) for part in test.args)
        # Bytes compare to a vector of plain `char`, which may be unsigned and would then widen to 255.
        result = f"{left} {test.op} {right}"
        if test.args[0].type.size == 1:
            result = f"({self._type(mask_type(test.args[0].type))})({result})"
        return f"__builtin_convertvector({result}, {type_})"

    def blend(self, mask: str, then: str, otherwise: str, type_: CType) -> str:
        bits = self._type(mask_type(type_))
        mask = mask if mask.isidentifier() else self._at.temporary(bits, mask)
        mixed = f"({mask} & ({bits}){operand(then)}) | (~{mask} & ({bits}){operand(otherwise)})"
        return f"({self._type(type_)})({mixed})"

    def store(self, target: Expr, value: str) -> list[str]:
        assert isinstance(target.value, Element)
        at, type_, stride = self._at, self._type(target.type), self._variation.stride(target.value)
        if stride == 1:
            return [f"*({type_} *)&{at.scalar(target)} = {value};"]
        value = at.temporary(type_, value)
        if stride == -1:
            return [f"*({type_} *)&{at.scalar(target, self._width - 1)} = {self._reversed(value)};"]
        return [f"{at.scalar(target, lane)} = {value}[{lane}];" for lane in range(self._width)]

    def columns(self, element: Expr) -> list[str]:
        """The element in each of the next few iterations of the inner loop."""
        at, width, count = self._at, self._width, block_columns(element.type, self._width)
        piece, whole = at.vector_type(element.type, count), self._type(element.type)
        vectors = []
        for row in range(count):
            parts = [f"*(const {piece} *)&{at.scalar(element, lane)}" for lane in range(row, width, count)]
            while parts[1:]:
                size = 2 * width // len(parts)
                parts = [
                    shuffle(a, b, list(range(size))) for a, b in zip(parts[::2], parts[1::2], strict=True)
                ]
            vectors.append(at.temporary(whole, parts[0]))
        half = count // 2
        for _ in range(half.bit_length()):
            orders = [
                [
                    group + start + at // 2 + width * (at % 2)
                    for group in range(0, width, count)
                    for at in range(count)
                ]
                for start in (0, half)
            ]
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [at.temporary(whole, shuffle(a, b, order)) for a, b in pairs for order in orders]
        return vectors

    def _addend(self, value: Expr) -> str:
        """A product is one of vectors even if no lane differs, so that clang fuses it as before."""
        if value.type.kind == "float" and value.op == "*":
            return operation(value, list(map(self.value, value.args)))
        if value.type.kind == "float" and value.op == "negate":
            return operation(value, [self._addend(value.args[0])])
        return self.value(value)

    def _load(self, element: Expr) -> str:
        assert isinstance(element.value, Element)
        at, type_, stride = self._at, self._type(element.type), self._variation.stride(element.value)
        if stride == 1:
            return f"*(const {type_} *)&{at.scalar(element)}"
        if stride == -1:
            return self._reversed(f"*(const {type_} *)&{at.scalar(element, self._width - 1)}")
        return self._built(type_, lambda lane: at.scalar(element, lane))

    def _reversed(self, vector: str) -> str:
        return shuffle(vector, vector, list(reversed(range(self._width))))

    def _built(self, type_: str, lane: Callable[[int], str]) -> str:
        return f"({type_}){{{', '.join(map(lane, range(self._width)))}}}"

    def _type(self, element: CType) -> str:
        return self._at.vector_type(element, self._width)


def mask_type(like: CType) -> CType:
    return CType("int", like.size, _SIGNED[like.size], signed=True)


def block_columns(element: CType, width: int) -> int:
    return min(width, _PIECE_BYTES // element.size)


def shuffle(one: str, other: str, order: list[int]) -> str:
    return f"__builtin_shufflevector({one}, {other}, {', '.join(map(str, order))})"
