"""The ranges that the legality checks prove hold at run time, and are tight enough for everyday clamps."""

import math
import random
import re

from neurovec.analysis.facts import Facts
from neurovec.analysis.ranges import Ranges
from neurovec.analysis.risks import assess
from neurovec.frontend.find import find_nests
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import find_target
from tests.support import CLANG, run, write

LEAVES = ("x[i]", "x[i]", "u[i]", "s[i]", "w[i]", "i", "0", "-1", "3u", "255", "0.1f", "-2.5", "16777217")
FORMS = (
    *(f"(A {op} B)" for op in "+-*"),
    *(f"(A {op} B ? A : B)" for op in ("<", ">=", "==", "!=")),
    *(f"({type_})(w[i] * 0 + INTEGER)" for type_ in ("signed char", "unsigned short", "unsigned", "_Bool")),
    *(f"(INTEGER {rest})" for rest in ("& 77", "% 7", ">> 3", "/ -5", "| 9", "<< 2")),
    *(f"{name}(A)" for name in ("fabs", "floor", "ceil", "round", "sqrt", "-", "(float)", "(_Bool)")),
    *("fmin(A, B)", "fmax(A, B)", "fminf(fmaxf(A, -3), 9)", "(A / 0.3f)", "(A < -4 ? -4 : A > 7 ? 7 : A)"),
    *("(A > 0 && A < 50 ? A : 1)", "(!(A < 0 || A > B) ? A : 0)", "(fabs(A) <= B ? A : 2)", "limited(A)"),
)
PRELUDE = """#include <math.h>
#include <stdio.h>
float x[9] = {NAN, INFINITY, -INFINITY, 0, 0.1f, -4, 49.99f, 3e38f, -1e-40f};
unsigned char u[9] = {0, 255, 1, 7, 49, 128, 0, 255, 3};
short s[9] = {-32768, 32767, 0, -1, 5, -4, 50, -32768, 32767};
int w[9] = {0, -1, 2147483647, -2147483647 - 1, 6, 49, -5, 16777217, 255};
double y[9];
static double limited(double v) { if (v < -2) return -2; if (v > 6) return 6; return v; }
"""


def loops_of(name, text):
    path, clang = write(name, text).resolve(), find_clang(CLANG)
    language, flags = ("c", ("-O2",)) if path.suffix == ".c" else ("c++", ("-O2", "-std=c++17"))
    target = find_target(clang, language, flags)
    unit = Unit(path, path.parent, language, flags)
    return find_nests(clang, unit, target, {path: path.read_bytes()}).nests, target


def expression(draw, depth):
    if not depth:
        return draw.choice(LEAVES)
    integer = f"({draw.choice(LEAVES[2:10])} {draw.choice('+-*')} {draw.choice(LEAVES[2:10])})"
    first, second = (f"({expression(draw, draw.randrange(depth))})" for _ in range(2))
    parts = {"INTEGER": integer, "A": first, "B": second}
    return re.sub(r"\b(INTEGER|A|B)\b", lambda name: parts[name[0]], draw.choice(FORMS))


def test_every_value_lies_in_its_proved_range():
    draw = random.Random(1)
    texts = [expression(draw, 3) for _ in range(400)]
    show = 'printf("%a %a %a %a %a %a %a %a %a\\n", y[0], y[1], y[2], y[3], y[4], y[5], y[6], y[7], y[8]);'
    body = "".join(f"  for (int i = 0; i < 9; i++) y[i] = {text};\n  {show}\n" for text in texts)
    loops, _ = loops_of("a.c", f"{PRELUDE}int main(void) {{\n{body}}}\n")
    run(CLANG, "-w", "-fwrapv", "a.c", "-lm")
    finite = 0
    for text, loop, line in zip(texts, loops, run("./a.out").stdout.splitlines(), strict=True):
        proved = Ranges.before_test(Facts(loop.trace)).in_body().of(loop.trace.accesses[-1].value)
        finite += proved.is_finite
        for number in map(float.fromhex, line.split()):
            assert proved.may_be_nan if math.isnan(number) else proved.low <= number <= proved.high, text
    assert finite > len(texts) / 2


def test_the_clamps_of_the_standard_library():
    cases = {
        "bytes[i] = std::clamp(x[i], 0.0f, 255.0f)": None,
        "bytes[i] = std::clamp(x[i], 0.0f, 256.0f)": "may not hold",
        "samples[i] = std::min(std::max(x[i], -9.0f), 9.0f)": "NaN",
        "samples[i] = std::min(9.0f, std::max(-9.0f, x[i]))": None,
        "bytes[i] = std::round(bytes[i] / 256.0f * 255)": None,
        "bytes[i] += 3": None,
        "bytes[i] += x[i % 4] > 0": "could wrap",
    }
    head = "#include <algorithm>\n#include <cmath>\n"
    head += "void f(unsigned char *bytes, short *samples, float *x, long n) {\n"
    loops, target = loops_of(
        "a.cpp", head + "".join(f"  for (unsigned i = 0; i < n; i++) {body};\n" for body in cases) + "}\n"
    )
    for (body, wanted), loop in zip(cases.items(), loops, strict=True):
        obstacle = assess(loop, target).obstacle
        assert wanted in str(obstacle) if wanted else obstacle is None, body
