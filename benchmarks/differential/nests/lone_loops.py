"""Write the everyday loops that stand alone. Each function gives the lines of one, aimed at one transform."""

from benchmarks.differential.nests import operands as o
from benchmarks.differential.nests import values as c
from benchmarks.differential.nests.kernels import WORD, Draw, Kernel, Place
from benchmarks.differential.nests.operands import Holder
from benchmarks.differential.nests.values import Type, Value, Values
from benchmarks.differential.nests.walks import Walk, Way

_RELATIONS = ["<", "<=", ">", ">="]
_MIRRORED = dict(zip(_RELATIONS, [">", ">=", "<", "<="], strict=True))


def assignment(kernel: Kernel, values: Values, target: Value, value: Value) -> str:
    operators = [
        "=",
        "=",
        "=",
        "+=",
        "-=",
        *["^="] * (not target.type.is_real and not target.type.can_overflow),
    ]
    return f"{target.text} {kernel.rng.choice(operators)} {values.fitted(value, target.type)};"


def _store(walk: Walk, value: Value | None = None) -> str:
    return assignment(walk.kernel, walk.values, walk.element(), value or walk.values.any(1))


def _accumulator(kernel: Kernel, type_: Type) -> Value:
    if kernel.maybe(0.3):
        return kernel.number("sum", type_, Draw.ANY, kernel.rng.choice([Place.MEMBER, Place.POINTER]), True)
    return kernel.variable("sum", type_, kernel.rng.choice(["0", "0", "1", *["-0.0"] * type_.is_real]))


def _integer_sum(walk: Walk) -> str:
    kernel = walk.kernel
    total = _accumulator(
        kernel,
        kernel.rng.choice([c.UNSIGNED, c.SIZE_T, c.BYTE, *[c.INT, c.LONG] * (kernel.values == "MODERATE")]),
    )
    if kernel.maybe(0.3):
        return f"if ({walk.values.test()}) {total.text}++;"
    return f"{total.text} += {walk.values.fitted(walk.values.any(kernel.rng.randrange(2)), total.type)};"


def _through_lambda(walk: Walk) -> Value:
    """The call of one that is defined before the loop."""
    kernel, pick, type_ = walk.kernel, walk.kernel.rng.choice, walk.kernel.main
    name, factor = kernel.fresh("f"), kernel.variable("g", type_, walk.factor(type_).text)
    captures = ["[&]", "[=]", f"[{factor.text}]", f"[&{factor.text}]"]
    capture, inner = pick(captures), factor
    if kernel.dialect.standard >= 14 and kernel.maybe(0.3):
        capture, inner = f"[{pick(['', '&'])}own = {factor.text}]", factor._replace(text="own")
    values = Values(
        kernel.rng, lambda: pick([Value.of("y", type_), inner]), kernel.dialect.wraps, c.QUIET_MATHS
    )
    result, effect = values.binary(pick("+-*"), Value.of("y", type_), values.any(kernel.rng.randrange(2))), ""
    if kernel.maybe(0.15):
        effect = f"{inner.text} = {pick(['y', f'y > {inner.text} ? y : {inner.text}'])}; "
    parameter = pick(
        [
            kernel.spelled(type_),
            f"const {kernel.spelled(type_)} &",
            *["auto"] * (kernel.dialect.standard >= 14),
        ]
    )
    mutable = " mutable" * (bool(effect) or kernel.maybe(0.1))
    kernel.top.append(f"auto {name} = {capture}({parameter} y){mutable} {{ {effect}return {result.text}; }};")
    if kernel.maybe(0.4):  # A capture by value no longer equals the variable.
        kernel.top.append(f"{factor.text} = 3;")
    return result._replace(text=f"{name}({walk.element(walk.operand(type_, False)).text})")


# Hoisting


def hoist(kernel: Kernel) -> list[str]:
    if kernel.main == c.BYTE and kernel.maybe(0.3):
        return _over_its_own_struct(kernel)
    if not kernel.main.is_real and not kernel.is_template and kernel.maybe(0.12):
        return _over_its_own_bound(kernel)
    walk = Walk(kernel, True)
    values, pick, spelled = walk.values, kernel.rng.choice, kernel.spelled(kernel.main)
    if kernel.dialect.is_cxx and kernel.maybe(0.3):
        body = [_store(walk, _through_lambda(walk))]
    elif kernel.main.size < c.INT.size and kernel.maybe(0.3):
        real = walk.element(walk.new_operand(pick([c.FLOAT, c.DOUBLE]), False))
        least = -100 * kernel.main.is_signed
        narrowed = pick([f"v > {least} ? v < 127 ? v : 127 : {least}", f"({spelled})v", f"({spelled})(int)v"])
        body = [f"{real.type.name} v = MIN({real.text}, 200) * {pick([100, 255])};", "v = MAX(v, -999);"]
        body.append(f"{walk.element().text} = {narrowed};")
    elif kernel.dialect.is_cxx and kernel.maybe(0.15):
        one, other = walk.element(walk.operand(kernel.main, False)).text, walk.factor(kernel.main).text
        forms = [f"std::min({one}, {other})", f"std::max({other}, {one})"]
        forms += [f"std::clamp<{spelled}>({one}, 0, 9)"] * (kernel.dialect.standard >= 17)
        body = [f"{walk.element().text} = {pick(forms)};"]
    else:
        value = values.binary(pick("+-*"), values.any(pick([0, 0, 1])), walk.factor(pick(walk.types)))
        body = [f"if ({values.test()}) " * kernel.maybe(0.12) + _store(walk, value)]
    if kernel.maybe(0.2):
        body.insert(pick([0, len(body)]), _integer_sum(walk))
    elif kernel.maybe(0.12):
        body.append(
            assignment(kernel, values, walk.element(walk.new_operand(pick(walk.types), True)), values.any(1))
        )
    return walk.lines(body)


def _over_its_own_bound(kernel: Kernel) -> list[str]:
    """What it stores is below 16, so the bound can only shrink."""
    kernel.least, kernel.most, kernel.may_overlap = 16, 120, False
    walk = Walk(kernel, True, Way.UP)
    walk.bound = kernel.number("n", kernel.main, "n", Place.POINTER).text
    pointer = kernel.newest.removeprefix("*")
    kernel.preparing.append(f"{pointer} = sometimes_within(0, sizeof(T), {pointer}), *{pointer} = n;")
    return walk.lines([f"{walk.element().text} = {walk.values.fitted(walk.values.any(1), c.INT)} & 15;"])


def _over_its_own_struct(kernel: Kernel) -> list[str]:
    """The struct lies among the bytes that are updated. All but one of its own are left as they are."""
    kernel.least, kernel.most, kernel.may_overlap = 512, 512, False
    walk = Walk(kernel, True, Way.UP, holders=[Holder.POINTER, Holder.SPAN])
    source, pick = walk.new_operand(c.BYTE, False), kernel.rng.choice
    factor = kernel.number("k", pick([c.BYTE, c.UNSIGNED]), Draw.ANY, Place.MEMBER)
    victims = ["s->a[0]", "s->b[0]", kernel.newest]
    if walk.first.holder is Holder.SPAN:
        walk.bound = f"{walk.first.name}.size()"
        kernel.preparing.append("s->a[1] = 600;")
    else:
        walk.bound = kernel.number("n", walk.size_type, "600", Place.MEMBER).text
    victims.append("s->a[1]" if walk.first.holder is Holder.SPAN else kernel.newest)
    walk.first.length = source.length = "1600"
    # A pointer's low byte is zero, so a change moves it ahead, by less than 256.
    kernel.preparing += [
        "s->a[0] += -s->a[0] & 255, s->b[0] += -s->b[0] & 255;",
        f"char *victims[] = {{{', '.join(f'(char *)&{x}' for x in victims)}}};",
        "long at = 8 * below(16);",
        "__builtin_memset((char *)s->b[0] + at, 0, sizeof *s + 256);",
        "((char *)s->b[0])[at + victims[below(4)] - (char *)s] = below(256);",
        "if (below(2)) call->data = __builtin_memcpy((char *)s->a[0] + at, s, sizeof *s);",
    ]
    change = f"{walk.element(source).text} {pick('*&')} {factor.text}"
    return walk.lines([f"{walk.element().text} {pick('+-^|')}= {change};"])


# Maths calls


def maths(kernel: Kernel, name: str, *operands: Value) -> Value:
    type_ = c.FLOAT if operands[0].type == c.FLOAT and kernel.maybe(0.85) else c.DOUBLE
    is_overloaded = kernel.dialect.is_cxx and name in ("sqrt", "exp", "log") and kernel.maybe(0.7)
    function = f"std::{name}" if is_overloaded else name + "f" * (type_ == c.FLOAT)
    return Value.of(f"{function}({', '.join(x.text for x in operands)})", type_)


def root(kernel: Kernel, values: Values) -> Value:
    pick, one, other = kernel.rng.choice, values.any(0), values.any(0)
    match kernel.rng.randrange(9):
        case 0:
            one = values.binary(pick("++-"), values.binary("*", one, one), values.binary("*", other, other))
        case 1:
            one = values.binary(pick("+-*"), one, other)
        case 2:
            one = values.binary(pick("+-*"), maths(kernel, "sqrt", one), pick([other, Value("1", c.INT, 1)]))
        case 3:
            size = Value.of(f"fabs({one.text})", c.DOUBLE) if one.type.is_real else one.to(c.UNSIGNED)
            one = values.binary(pick("+*-"), size, Value.of(pick(["0.5f", "-0.5f"]), c.FLOAT))
    result = maths(kernel, "sqrt", one)
    if kernel.maybe(0.25):
        test = pick([f"{one.text} > 0", f"{one.text} >= 0", f"!({one.text} < 0)", values.test()])
        result = result._replace(text=f"({test} ? {result.text} : 0)")
    if kernel.maybe(0.5):
        result = values.binary(pick("+-*/"), *kernel.rng.sample([result, other], 2))
    return result


def square_roots(kernel: Kernel) -> list[str]:
    is_sum = kernel.maybe(0.25)
    walk, pick = Walk(kernel, not is_sum), kernel.rng.choice
    values, value = walk.values, root(kernel, walk.values)
    if kernel.maybe(0.08):
        value = values.binary("+", value, maths(kernel, pick(["log", "exp", "sin", "acos"]), walk.leaf()))
    if is_sum:
        body = [f"{_accumulator(kernel, pick([kernel.main, c.DOUBLE])).text} += {value.text};"]
    elif kernel.maybe(0.15):  # The root is taken, and sets errno, even where its value isn't used.
        use = pick([f"if ({values.test()}) {walk.element().text} = r;", _store(walk)])
        return walk.lines([f"{value.type.name} r = {value.text};", use])
    elif kernel.maybe(0.1):
        body = [f"if ({values.test()} {pick(['&&', '||'])} {value.text} > 1) {{", _store(walk), "}"]
    else:
        body = [_store(walk, value)]
    return walk.lines([f"if ({values.test()}) {{", *body, "}"] if kernel.maybe(0.15) else body)


def invariant_calls(kernel: Kernel) -> list[str]:
    walk, pick = Walk(kernel, True), kernel.rng.choice
    values = walk.values

    def call() -> Value:
        name, operand = pick(["exp", "log", "sqrt", "pow", "acos", "sin"]), walk.factor(kernel.main)
        operand = walk.leaf() if kernel.maybe(0.1) else operand
        operand = operand._replace(text=pick(["{}", "{}", "-{}", "{} * 300.f"]).format(operand.text))
        return maths(kernel, name, operand, *[Value.of(pick(["1.5f", "-99.f"]), c.FLOAT)] * (name == "pow"))

    value = values.binary(pick("+-**/"), walk.leaf(), call())
    if kernel.maybe(0.3):
        other = call() if kernel.maybe(0.7) else maths(kernel, "sqrt", walk.leaf())
        # The operands of one expression may be evaluated in any order, and so may set errno in any.
        return walk.lines(
            [
                f"{other.type.name} t = {other.text};",
                _store(walk, values.binary("+", value, other._replace(text="t"))),
            ]
        )
    if kernel.maybe(0.15):
        return walk.lines([_store(walk, value), f"if ({values.test()}) {_store(walk, call())}"])
    return walk.lines([_store(walk, value)])


# Extremes


def extremes(kernel: Kernel) -> list[str]:
    kernel.values = "ANY_BITS"
    if kernel.maybe(0.12):
        return _position_alone(kernel)
    if kernel.maybe(0.04):
        return _note_beside_stores(kernel)
    walk, body = Walk(kernel, False), list[str]()
    for _ in range(kernel.rng.choice([1, 1, 1, 1, 2, 2, 3])):
        body += _extreme(walk)
    if kernel.maybe(0.1):
        target = walk.element(walk.new_operand(kernel.main, True))
        body.insert(
            kernel.rng.choice([0, len(body)]),
            f"{target.text} = {walk.values.fitted(walk.leaf(), target.type)};",
        )
    elif kernel.maybe(0.1):
        body.append(_integer_sum(walk))
    return walk.lines(body)


def _extreme(walk: Walk) -> list[str]:
    kernel, pick, values = walk.kernel, walk.kernel.rng.choice, walk.values
    key, lines = walk.element(), []
    if kernel.maybe(0.15) and key.type.is_real:
        function = "std::abs" if kernel.dialect.is_cxx else "fabs" + "f" * (key.type == c.FLOAT)
        key = key._replace(text=f"{function}({key.text})")
    elif kernel.maybe(0.2):
        key = values.binary(pick("+-*"), key, walk.leaf())
    if kernel.maybe(0.5 if key != walk.element() else 0.15):
        lines.append(f"{kernel.spelled(key.type)} {(name := kernel.fresh('v'))} = {key.text};")
        key = Value.of(name, key.type)
    type_ = (
        key.type
        if kernel.maybe(0.9)
        else pick([c.FLOAT, c.DOUBLE] if key.type.is_real else [c.INT, c.LONG, c.UNSIGNED, WORD])
    )
    if type_ == kernel.main and kernel.maybe(0.5):
        best = kernel.number("best", type_, Draw.ELEMENT, is_written=True)
    else:
        start = ["0", "0", "1", "-1", *["-0.0", "__builtin_inf()", "-__builtin_inf()"] * type_.is_real]
        best = kernel.variable("best", type_, pick(start))
    x, m, relation = key.text, best.text, pick(_RELATIONS)
    test = pick([f"{x} {relation} {m}", f"{m} {relation} {x}"])
    if kernel.maybe(0.4):
        pair, spelled = pick([f"{x}, {m}", f"{m}, {x}"]), kernel.spelled(type_)
        forms = [f"{test} ? {x} : {m}", f"{test} ? {m} : {x}", f"{pick(['MIN', 'MAX'])}({pair})"]
        forms += [f"std::{pick(['min', 'max'])}<{spelled}>({pair})"] * 2 * kernel.dialect.is_cxx
        forms += [f"{pick(['fmin', 'fmax'])}{'f' * (type_ == c.FLOAT)}({pair})"] * 2 * type_.is_real
        return [*lines, f"{m} = {pick(forms)};"]
    updates = [f"{m} = {x};", *(_note(walk) for _ in range(pick([0, 1, 1, 1, 2])))]
    kernel.rng.shuffle(updates)
    if kernel.maybe(0.12):
        rival = kernel.number("best", kernel.main, Draw.ELEMENT, Place.LOCAL, True).text
        one, other = kernel.rng.sample(["<", ">"], 2)
        others = [f"{rival} = {x};", *(_note(walk) for _ in range(pick([0, 1])))]
        return [
            *lines,
            f"if ({x} {one} {m}) {{",
            *updates,
            f"}} else if ({x} {other} {rival}) {{",
            *others,
            "}",
        ]
    if kernel.maybe(0.1):
        term = values.binary("*", key, walk.leaf())
        total = values.binary("+", term._replace(text="t"), walk.leaf())
        updates += [
            f"{term.type.name} t = {term.text};",
            f"{kernel.variable('note', total.type, '0').text} = {total.text};",
        ]
    return [*lines, f"if ({f'!({test})' if kernel.maybe(0.04) else test}) {{", *updates, "}"]


def _note(walk: Walk) -> str:
    kernel, pick = walk.kernel, walk.kernel.rng.choice
    value = pick(
        [walk.position] * 4 + [walk.leaf, lambda: walk.values.any(1), lambda: Value("1", c.INT, 1)]
    )()
    type_ = value.type if value.type.is_real else pick([c.INT, c.INT, c.SIZE_T, c.BYTE, c.FLOAT])
    if kernel.maybe(0.2):
        note = kernel.number("note", type_, Draw.ANY, pick([Place.MEMBER, Place.POINTER]), True)
    else:
        note = kernel.variable("note", type_, "-1")
    return f"{note.text} = {value.text};"


def _note_beside_stores(kernel: Kernel) -> list[str]:
    """The statement that a note comes from also stores, and a later one stores there again."""
    walk = Walk(kernel, False)
    x, target = walk.element().text, walk.element(walk.new_operand(c.INT, True)).text
    best, note = kernel.variable("best", kernel.main, "0").text, kernel.variable("note", c.INT, "0").text
    body = ["int t;", f"if ({walk.values.test()}) {{ t = 1; {target} = 1; }} else t = 2;"]
    body += [f"if ({x} {kernel.rng.choice(_RELATIONS)} {best}) {{ {best} = {x}; {note} = t; }}"]
    return walk.lines([*body, f"{target} = 5;"])


def _position_alone(kernel: Kernel) -> list[str]:
    walk, pick = Walk(kernel, False, Way.UP, margin=kernel.rng.randrange(2)), kernel.rng.choice
    kernel.least, relation = 0, pick(_RELATIONS)
    best = kernel.variable(
        "best", c.UNSIGNED if kernel.is_template else pick([c.INT, walk.size_type]), "0"
    ).text
    form = pick(["{}", "{}", "{}", "fabs({})" if kernel.main.is_real else "({} & 15)"])
    new, old = (form.format(walk.first.at(index)) for index in ("i", best))
    test = pick([f"{new} {relation} {old}", f"{old} {_MIRRORED[relation]} {new}"])
    return walk.lines([f"if ({test}) {best} = {pick(['i'] * 7 + ['i + 1'])};"])


# Searches


def search(kernel: Kernel) -> list[str]:
    pick, known = kernel.rng.choice, [x for x in Holder if x in o.FIXED | o.SIZED]
    kernel.values, kernel.may_jump, has_sentinel = "ANY_BITS", True, kernel.maybe(0.3)
    # Nothing says how much of these is there, so their searches must be left alone.
    holders = (
        [Holder.POINTER, Holder.CUT_SHORT, Holder.UNIQUE] if has_sentinel and kernel.maybe(0.12) else known
    )
    if has_sentinel:  # No vector ends where such an array does.
        kernel.capacity = pick([0, 65, 129, 193])
    walk = Walk(kernel, False, Way.UP if has_sentinel else None, holders=holders)
    place = Place.LOCAL if kernel.maybe(0.6) else None  # In memory, only the first test may read it.
    key, body = kernel.number("key", kernel.main, Draw.ELEMENT, place), list[str]()
    tests = [_search_test(walk, key, body) for _ in range(pick([1, 1, 1, 2, 2, 3]) - has_sentinel)]
    if has_sentinel:
        _plant_sentinel(walk, key := kernel.number("key", kernel.main, Draw.ELEMENT, place))
        tests.insert(pick([0, len(tests)]), f"{walk.element().text} == {key.text}")
    condition = ""
    if not body and kernel.maybe(0.25):
        test = tests.pop(0)
        condition = test.replace(" == ", " != ") if test.count(" ") == 2 and " == " in test else f"!({test})"
    after: list[str] = []
    for test in tests:
        body += [f"if ({test}) {{", *_way_out(walk, after), "}"]
    return walk.lines(body, condition, after, is_seen=not tests)


def _plant_sentinel(walk: Walk, key: Value) -> None:
    """The bound is often beyond the array, in which the key then stands."""
    kernel, value = walk.kernel, walk.kernel.newest
    kernel.least, walk.bound = 1, kernel.number("n", walk.size_type, "n").text
    kernel.is_full = walk.first.holder in o.FIXED and kernel.maybe(0.7)
    kernel.preparing += [
        f"if ({value} != {value}) {value} = 1;",
        f"((T *)call->arrays[0])[below(2) ? n - 1 : below(n)] = {value};",
        f"if (below(2)) {kernel.newest} = below(4) ? n + 1 + below(70) : __INT_MAX__;",
    ]


def _search_test(walk: Walk, key: Value, body: list[str]) -> str:
    kernel, pick, x = walk.kernel, walk.kernel.rng.choice, walk.element()
    relation = pick(["==", "==", "==", "!=", *_RELATIONS])
    match kernel.rng.randrange(10):
        case 0:
            other = walk.element(walk.new_operand(x.type, False))
            return f"{x.text} {pick(['!=', '!=', '>', '<'])} {other.text}"
        case 1:
            return f"{x.text} == 10 || {x.text} {relation} {key.text}"
        case 2:
            return f"{x.text} >= {key.text} && {walk.leaf().text} {pick(_RELATIONS)} {pick([10, 120, -1])}"
        case 3:
            value = walk.values.binary(pick("+-*"), x, walk.leaf())
            body.append(f"{value.type.name} {(name := kernel.fresh('v'))} = {value.text};")
            return f"{name} {relation} {key.text}"
        case 4:
            odd = [f"{x.text} != {x.text}", f"fabs({x.text}) > 100"] if x.type.is_real else [f"{x.text} & 64"]
            return pick([*odd, f"!{x.text}", x.text, f"{x.text} < 0", f"{x.text} == -1", f"{x.text} == 376"])
    return f"{x.text} {relation} {key.text}"


def _way_out(walk: Walk, after: list[str]) -> list[str]:
    kernel, pick = walk.kernel, walk.kernel.rng.choice
    returns = kernel.maybe(0.4)
    notes = [_note(walk)] if kernel.maybe(0.25 if returns else 0.9) else []
    if returns:
        if kernel.result_type == "void":
            kernel.result_type = pick(["int", "long", "size_t", "truth", "double"])
        forms = [walk.position] * 3 + [lambda: Value(pick("01"), c.INT, 1)]
        return [
            *notes,
            f"return {pick(forms + [walk.element] * (kernel.result_type in ('double', 'truth')))().text};",
        ]
    if kernel.maybe(0.25):
        # What is noted is then read only by way of the label.
        after += [kernel.report("5"), *(f"{x.partition(' = ')[0]} = 3;" for x in notes if kernel.maybe(0.5))]
        after.append(f"{(label := kernel.fresh('found'))}:;")
        return [*notes, f"goto {label};"]
    return [*notes, "break;"]


# Invariant conditions, and dependences


def unswitch(kernel: Kernel) -> list[str]:
    walk, pick = Walk(kernel, True), kernel.rng.choice
    values, mode = walk.values, kernel.number("mode", pick([c.INT, c.INT, c.BYTE, c.BOOL]), Draw.MODE).text

    def test() -> str:
        if kernel.maybe(0.05):
            return values.test()
        if kernel.maybe(0.2):
            return f"{walk.factor(kernel.main).text} {pick(['>', '<=', '!='])} 0"
        return pick([mode, f"!{mode}", f"{mode} == 1", f"{mode} & 2", f"{mode} > 1"])

    def product() -> Value:
        value = values.binary("*", walk.leaf(), walk.leaf())
        return value._replace(text=f"(-{value.text})") if value.type.is_real and kernel.maybe(0.2) else value

    match kernel.rng.randrange(7):
        case 0:
            body = [f"if ({test()}) {_store(walk)}", f"else {_store(walk)}"]
        case 1:
            body = [f"if ({test()}) {_store(walk)}", f"else if ({test()}) {_store(walk)}"]
            body += [f"else {_store(walk)}"] if kernel.maybe(0.5) else []
        case 2:
            labels = kernel.rng.sample(["case 0:", "case 1: case 3:", "case 2:", "default:"], pick([2, 3]))
            body = [f"switch ({mode}) {{", *(f"{x} {_store(walk)} break;" for x in labels), "}"]
        case 3:
            value = product()
            change = pick(
                [
                    f"t = {values.fitted(walk.leaf(), value.type)};",
                    *["continue;"] * (walk.way is not Way.RANGE),
                ]
            )
            body = [f"{value.type.name} t = {value.text};", f"if ({test()}) {change}"]
            body.append(_store(walk, values.binary("+", Value.of("t", value.type), walk.leaf())))
        case _:
            one, other = kernel.rng.sample([product(), pick([product, walk.leaf])()], 2)
            chosen = Value.of(f"({test()} ? {one.text} : {other.text})", c.common(one.type, other.type))
            body = [_store(walk, values.binary(pick("++-"), *kernel.rng.sample([chosen, walk.leaf()], 2)))]
    return walk.lines(body + ([_integer_sum(walk)] if kernel.maybe(0.1) else []))


def dependences(kernel: Kernel) -> list[str]:
    pick = kernel.rng.choice
    if kernel.main.is_real and kernel.maybe(0.55):
        return _ordered_sum(kernel)
    margin = pick([1, 1, 2, 3, 4, 8, 9])
    walk = Walk(kernel, True, margin=margin)
    values, other = walk.values, walk.operand(kernel.main, True)

    def near(operand: o.Operand) -> Value:
        return walk.element(operand, pick([0, margin, margin, 1, -margin, -1]))

    body = [
        assignment(
            kernel,
            values,
            near(target),
            values.binary(pick("+-*"), near(pick([walk.first, other])), walk.leaf()),
        )
        for target in [walk.first, other][: pick([1, 1, 2])]
    ]
    return walk.lines(body)


def _ordered_sum(kernel: Kernel) -> list[str]:
    is_stored = kernel.maybe(0.3)
    walk, pick = Walk(kernel, is_stored), kernel.rng.choice
    total, term = (
        _accumulator(kernel, pick([kernel.main, kernel.main, c.DOUBLE])).text,
        walk.values.any(pick([1, 1, 2])).text,
    )
    forms = [f"+= {term}"] * 4 + [
        f"-= {term}",
        f"= {term} + {total}",
        f"= {total} * 0.5f + {term}",
        f"= {term} - {total}",
    ]
    body = [f"if ({walk.values.test()}) " * kernel.maybe(0.2) + f"{total} {pick(forms)};"]
    if is_stored:
        body.insert(pick([0, 1]), pick([f"{walk.element().text} = {total};", _store(walk)]))
    return walk.lines(body)
