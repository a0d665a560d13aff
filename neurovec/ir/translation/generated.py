"""Generate variations of real functions, and arithmetic and loops, which short real ones rarely have."""

import random
import re

from neurovec.ir.translation.function import CONDITIONAL, POSTFIX, PRECEDENCE, PREFIX, Function

_COUNTERS = ("int",) * 6 + ("unsigned", "unsigned", "long", "unsigned long", "unsigned long")
_INTEGERS = (*_COUNTERS, "char", "unsigned char", "short", "unsigned short")
_REALS = ("float", "double")
_OF_ONE_SIZE = (
    ("int", "unsigned", "float"),
    ("long", "unsigned long", "double"),
    ("char", "unsigned char", "_Bool"),
    ("short", "short", "unsigned short"),
)
_COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")
_ARITHMETIC, _BITWISE = ("+", "+", "-", "*", "*", "/"), ("&", "|", "^", "<<", ">>", "%")
_ALIKE = (
    _COMPARISONS,
    _ARITHMETIC + _BITWISE,
    ("&&", "||"),
    ("++", "--"),
    ("=", "=", "+=", "-=", "|=", "&=", "*="),
)
_CHANGEABLE = re.compile(
    r'"(?:\\.|[^"\\])*"|/\*at \d+\*/|\[\d+\];'
    r"|\b(?P<type>(?:unsigned )?(?:char|short|long)|unsigned|int|float|double)\b(?! r\d+_\d+\[)"
    r"|(?<=[\d)\]] )(?P<operator>[-+*/%&|^<>=!]+)|(?<![\w.+-])(?P<number>\d+)(?=u?l?\b(?!\.))"
)
_CHANGE = 0.3


def varied(function: Function, rng: random.Random) -> Function:
    """Change some of a function's types, operators and constants. The result need not compile."""

    def changed(found: re.Match[str]) -> str:
        if rng.random() > _CHANGE or not found.lastgroup:
            return found[0]
        if found.lastgroup == "number":
            return str(_number(rng))
        line = function.text[function.text.rfind("\n", 0, found.start()) + 1 :]
        is_field = re.match(r"(struct|union) R\d+ \{", line)  # Its offset must stay true.
        groups = (
            _ALIKE if found.lastgroup == "operator" else _OF_ONE_SIZE if is_field else [_INTEGERS + _REALS]
        )
        return rng.choice(next((group for group in groups if found[0] in group), [found[0]]))

    return Function(_CHANGEABLE.sub(changed, function.text))


def invented(rng: random.Random) -> Function:
    return Function(_Generator(rng).function())


def _number(rng: random.Random) -> int:
    return rng.choice((0, 1, 1, 2, rng.randrange(17), 1 << rng.randrange(9), rng.randrange(17, 1000)))


class _Generator:
    def __init__(self, rng: random.Random) -> None:
        self._rng, self._count = rng, 0
        self._is_real = rng.random() < 0.3
        self._usual = rng.choice(_REALS if self._is_real else _INTEGERS)
        self._scalars, self._arrays, self._indices = list[str](), list[str](), list[str]()
        self._counters: list[str] = []

    def function(self) -> str:
        rng, parameters = self._rng, []
        for is_array in [rng.random() < 0.35 for _ in range(rng.choice((0, 1, 1, 2, 2, 3)))] + [False]:
            is_count = bool(self._arrays) and not is_array and not self._indices
            kind, name = rng.choice(_COUNTERS) if is_count else self._type(), self._fresh()
            parameters.append(f"{kind} {'* ' * is_array}{name}")
            (self._arrays if is_array else self._scalars).append(name)
            self._indices += [name] * (not is_array and kind not in _REALS)
        result = "void" if self._arrays and rng.random() < 0.5 else self._type()
        body = [
            self._statement(result, 2) for _ in range(rng.choice((0, 1, 1, 2, 2, 3)) or (result == "void"))
        ]
        body += [f"return {self._value(rng.randrange(3 - bool(body)) + (not body))};"] * (result != "void")
        return f"{result} f0({', '.join(parameters)}) {{ {' '.join(body)} }}"

    def _type(self) -> str:
        return (
            self._usual if self._rng.random() < 0.75 else self._rng.choice(_INTEGERS + _REALS * self._is_real)
        )

    def _fresh(self) -> str:
        self._count += 1
        return f"v{self._count - 1}"

    def _statement(self, result: str, depth: int) -> str:
        rng, draw = self._rng, self._rng.random()
        if depth == 2 and draw < 0.3:
            value, name = self._value(rng.randrange(3)), self._fresh()
            self._scalars += [name] * 2
            return f"{self._type()} {name} = {value};"
        if depth and not self._counters and self._indices and draw < (0.75 if self._arrays else 0.4):
            counter, end = self._fresh(), rng.choice(self._indices)
            self._counters.append(counter)
            body = self._block(result, depth - 1)
            self._counters.pop()
            return f"for ({rng.choice(_COUNTERS)} {counter} = 0; {counter} < {end}; {counter} ++) {body}"
        if depth and draw > 0.92 and self._indices:
            test = rng.choice(self._indices) + rng.choice((" --", " >>= 1"))
            return f"while ({test}) {self._block(result, 0)}"
        if depth and draw > 0.6:
            other = f" else {self._block(result, 0)}" * (rng.random() < 0.3)
            return f"if ({self._condition()}) {self._block(result, 0, may_return=True)}{other}"
        place = self._element() if self._arrays and rng.random() < 0.6 else rng.choice(self._scalars)
        operator = rng.choice(("", "", "+", rng.choice(self._operators())))
        return f"{place} {operator}= {self._value(rng.randrange(3))};"

    def _block(self, result: str, depth: int, may_return: bool = False) -> str:
        statements = [self._statement(result, depth) for _ in range(self._rng.choice((1, 1, 1, 2)))]
        if may_return and self._rng.random() < 0.5:
            statements[-1] = (
                "return;" if result == "void" else f"return {self._value(self._rng.randrange(2))};"
            )
        return (
            statements[0]
            if len(statements) == 1 and self._rng.random() < 0.5
            else f"{{ {' '.join(statements)} }}"
        )

    def _condition(self) -> str:
        rng, least = self._rng, PRECEDENCE["<<"]
        lefts = [self._value(rng.choice((0, 0, 1)), least) for _ in range(rng.choice((1, 1, 1, 2)))]
        tests = [f"{left} {rng.choice(_COMPARISONS)} {self._operand(0, least)}" for left in lefts]
        return rng.choice((" && ", " || ")).join(tests)

    def _element(self) -> str:
        index = self._rng.choice(self._counters or [*self._indices, "0", str(_number(self._rng)), ""])
        return (
            f"{self._rng.choice(self._arrays)}[{index}]" if index else f"* {self._rng.choice(self._arrays)}"
        )

    def _operators(self) -> tuple[str, ...]:
        return _ARITHMETIC + _BITWISE * (not self._is_real)

    def _operand(self, depth: int, least: int) -> str:
        if self._rng.random() < 0.6:
            return self._value(depth, least)
        number = _number(self._rng) or int(least > PRECEDENCE["<<"] + 1)
        return (
            f"{number}.{self._rng.choice('05')}{'f' * (self._usual == 'float')}"
            if self._is_real
            else str(number)
        )

    def _value(self, depth: int, least: int = 0) -> str:
        rng, draw = self._rng, self._rng.random()
        if depth == 0 and self._arrays and draw < 0.5:
            text, level = self._element(), PREFIX
        elif depth == 0:
            text, level = rng.choice(self._scalars + self._counters), POSTFIX
        elif draw < 0.12:
            prefix = rng.choice((f"({self._type()})", "- ", "! " if self._is_real else "~ "))
            text, level = prefix + self._value(depth - 1, PREFIX), PREFIX
        elif draw < 0.22:
            level = CONDITIONAL
            text = f"{self._condition()} ? {self._value(depth - 1)} : {self._operand(depth - 1, level)}"
        else:
            level = PRECEDENCE[operator := rng.choice(self._operators())]
            left, right = self._value(depth - 1, level), self._operand(rng.randrange(depth), level + 1)
            text = f"{left} {operator} {right}"
        return text if level >= least else f"({text})"
