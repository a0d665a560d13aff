"""Random C expressions that are never undefined, since each integer's greatest magnitude is tracked."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Type(NamedTuple):
    name: str
    size: int
    is_signed: bool = True
    is_real: bool = False

    @property
    def bound(self) -> int:
        return 1 << 8 * self.size - self.is_signed

    @property
    def can_overflow(self) -> bool:
        return self.is_signed and not self.is_real and self.size >= INT.size


FLOAT, DOUBLE = Type("float", 4, is_real=True), Type("double", 8, is_real=True)
LONG_DOUBLE = Type("long double", 16, is_real=True)
INT, LONG, SHORT = Type("int", 4), Type("long", 8), Type("short", 2)
UNSIGNED, SIZE_T = Type("unsigned", 4, False), Type("size_t", 8, False)
BYTE, SIGNED_BYTE = Type("unsigned char", 1, False), Type("signed char", 1)
BOOL = Type("truth", 1, False)
INTEGERS = [INT, INT, LONG, SHORT, UNSIGNED, SIZE_T, BYTE, SIGNED_BYTE, Type("unsigned short", 2, False)]
INTEGERS += [Type("long long", 8), Type("char", 1, False)]

_ADDEND = 1 << 15
"""The driver allows fewer steps than this, so a sum of such addends fits an int."""
_MATHS = ["fabs{}({})"] * 4 + ["sqrt{}({})", "floor{}({})", "tanh{}({})", "exp{}({})", "log{}({})"]
_MATHS += ["fmax{}({}, 0.25f)", "fmin{}(0.5f, {})", "fmax{}({}, 0)"]
QUIET_MATHS = ["fabs{}({})"]
"""They set no errno, and have vector forms."""

PRELUDE = """\
#include <stddef.h>
#ifdef __cplusplus
typedef bool truth;
extern "C" {
#else
typedef _Bool truth;
#endif
#define MATHS(name) float name##f(float); double name(double);
MATHS(fabs) MATHS(sqrt) MATHS(floor) MATHS(tanh) MATHS(exp) MATHS(log)
float fmaxf(float, float), fminf(float, float);
double fmax(double, double), fmin(double, double);
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define AT(array, row, stride, column) (array)[(row) * (stride) + (column)]
#define FOR(counter, first, end) for (counter = (first); counter < (end); counter++)
#define ADD_TO(sum, item) do { (sum) += (item); } while (0)
#define HELPERS(T) \\
  static __inline__ T square_##T(T x) { return x * x; } \\
  static __inline__ T positive_##T(T x) { if (x < 0) return 0; return x; } \\
  static __inline__ T blend_##T(T x, T y, T z) { T gap = y - x; return x + gap * z; } \\
  static __inline__ void add_##T(T *sum, T item) { *sum += item; }
HELPERS(float) HELPERS(double) HELPERS(unsigned)
"""


class Value(NamedTuple):
    text: str
    type: Type
    bound: int

    @classmethod
    def of(cls, text: str, type_: Type) -> "Value":
        return cls(text, type_, type_.bound)

    def to(self, type_: Type) -> "Value":
        """A real that wouldn't fit becomes zero."""
        if self.type.is_real and not type_.is_real and type_ != BOOL:
            least, text = -99 * type_.is_signed, self.text
            return Value(f"({type_.name})({text} > {least} && {text} < 99 ? {text} : 0)", type_, 99)
        keeps_value = type_.is_signed and not self.type.is_real and self.bound < type_.bound
        return Value(f"({type_.name}){self.text}", type_, self.bound if keeps_value else type_.bound)


def common(*types: Type) -> Type:
    """C's usual arithmetic conversions."""
    return max(INT, *types, key=lambda type_: (type_.is_real, type_.size, not type_.is_signed))


class Values:
    def __init__(
        self, rng: random.Random, leaf: Callable[[], Value], wraps: bool, maths: Sequence[str] = _MATHS
    ) -> None:
        """`wraps` says that signed overflow is defined."""
        self._rng, self._leaf, self._wraps, self._maths = rng, leaf, wraps, maths

    def any(self, depth: int) -> Value:
        if depth == 0:
            return self._leaf()
        if self._rng.random() < 0.7:
            return self.binary(self._rng.choice("++-***"), self.any(depth - 1), self._operand(depth))
        value = self.any(depth - 1)
        return self._rng.choice([self._choice, *[self._real if value.type.is_real else self._whole] * 3])(
            value
        )

    def test(self) -> str:
        left, relation = self._leaf(), self._rng.choice(["<", ">", "<=", ">=", "<", ">", "!=", "=="])
        right = self._leaf().text if self._rng.random() < 0.5 else self._rng.choice(["0", "0", "0.25f"])
        text = f"{left.text} {relation} {right}"
        return self._rng.choice([text] * 6 + [f"!({text})", left.text])

    def binary(self, op: str, left: Value, right: Value) -> Value:
        type_ = common(left.type, right.type)
        bound = left.bound * right.bound if op == "*" else 2 * max(left.bound, right.bound)
        if type_.can_overflow and bound >= type_.bound and op in "+-*" and not self._wraps:
            type_ = UNSIGNED if type_.size == INT.size else SIZE_T
            left = left.to(type_)
        bound = min(bound, type_.bound) if type_.is_signed else type_.bound
        return Value(f"({left.text} {op} {right.text})", type_, bound)

    def fitted(self, value: Value, target: Type) -> str:
        """So that it can be assigned or added to the target, in every step."""
        if target.is_real or target == BOOL:
            return value.text
        if value.type.is_real:
            return value.to(self._rng.choice([target, INT, INT])).text
        is_risky = target.can_overflow or common(value.type, target).can_overflow
        is_small = value.bound <= _ADDEND and (value.type.is_signed or not target.can_overflow)
        if self._wraps or is_small or not is_risky:
            return value.text
        return self._rng.choice([value.to(SHORT).text, f"(int)({value.text} % 1000)"])

    def _operand(self, depth: int) -> Value:
        if self._rng.random() < 0.9:
            return self.any(self._rng.randrange(depth))
        return Value(str(number := self._rng.choice([2, 3, 7])), INT, number)

    def _choice(self, value: Value) -> Value:
        other = self._operand(1)
        text = f"LARGER({value.text}, {other.text})"
        if self._rng.random() < 0.6:
            text = f"({self.test()} ? {value.text} : {other.text})"
        type_ = common(value.type, other.type)
        return Value(text, type_, max(value.bound, other.bound) if type_.is_signed else type_.bound)

    def _real(self, value: Value) -> Value:
        rng, type_, text = self._rng, FLOAT if value.type == FLOAT else DOUBLE, value.text
        match rng.randrange(8):
            case 0 | 1:
                return Value.of(rng.choice(self._maths).format("f" * (type_ == FLOAT), text), type_)
            case 2:
                return Value.of(f"{rng.choice(['square', 'positive'])}_{type_.name}({text})", type_)
            case 3:
                return Value.of(
                    f"blend_{type_.name}({text}, {self._leaf().text}, {self._leaf().text})", type_
                )
            case 4:
                return self.binary("/", value, self._operand(1))
            case 5:
                return Value.of(f"(-{text})", value.type)
            case 6:
                return value.to(rng.choice([FLOAT, DOUBLE]))
        constant = Value.of(rng.choice(["0.3f", "0.5f", "-0.7f", "1.1f"]), FLOAT)
        return self.binary(rng.choice("+**"), *rng.sample([value, constant], 2))

    def _whole(self, value: Value) -> Value:
        rng, other, type_ = self._rng, self._leaf(), common(value.type)
        kind = rng.randrange(7)
        if kind == 0 or other.type.is_real:
            return value.to(rng.choice([*INTEGERS, FLOAT]))
        if kind == 1:
            return self.binary(rng.choice("&|^"), value, other)
        if kind == 2:  # The dividend is never the least of its type.
            quotient = self.binary(rng.choice("/%"), value.to(SHORT), other)
            return quotient._replace(text=f"({other.text} != 0 ? {quotient.text} : 0)")
        if kind == 3:
            return Value(f"({value.text} {rng.choice(['>> 3', '/ 7', '% 5', '/ 4'])})", type_, value.bound)
        if kind == 4:
            count = rng.choice(["3", f"({other.text} & 7)"])
            return Value.of(f"({value.to(UNSIGNED).text} {rng.choice(['<<', '>>'])} {count})", UNSIGNED)
        if kind == 5:
            return Value(f"({self.test()})", INT, 1)
        return rng.choice(
            [Value.of(f"(~{value.text})", type_), Value.of(f"square_unsigned({value.text})", UNSIGNED)]
        )
