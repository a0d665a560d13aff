"""Nests as people write them can be rewritten, and the program's bits stay the same."""

import re

import pytest

from neurovec.refusal import Refusal
from neurovec.transform.schedule import Schedule
from neurovec.transform.search import legal_schedules
from neurovec.transform.subject import Subject
from tests.quick.test_nest_reading import read_compiled
from tests.support import CASES, CLANG, HAS_AVX2, behaviour, write
from tests.wrapper.support import CC, CLANGXX, CXX, log

STYLES = (CASES / "nest_styles.c").read_text()
LEFT_ALONE = {"style_read_through_a_table": "NOT_AFFINE"}


@pytest.fixture(autouse=True)
def _by_default(monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")


def rewritten_lines(name):
    return {int(line) for line in re.findall(rf"{re.escape(name)}:(\d+): .*\(\w+[,)]", log())}


def jammed(subject):
    return subject.source_refusal or Schedule.parse(f"jam({subject.region.root.counter},2)").check(subject)


@pytest.mark.parametrize(
    ("name", "plain", "wrapper", "flags"),
    [
        ("styles.c", CLANG, CC, ["-O2"]),
        ("styles.cpp", CLANGXX, CXX, ["-O2", *["-mavx2", "-mfma"] * HAS_AVX2]),
    ],
)
def test_each_style_has_a_schedule_and_keeps_its_bits(name, plain, wrapper, flags):
    expected = behaviour(plain, write(name, STYLES), *flags)
    assert expected[0] == 0
    assert behaviour(wrapper, name, *flags) == expected
    rewritten = rewritten_lines(name)

    nests, target = read_compiled(STYLES, *flags, name=name)
    nests += read_compiled(STYLES, *flags, name=name, lone=True)[0]
    outermost = {x.site.function: x for x in nests if x.depth == 1 and x.site.function.startswith("style_")}
    own = re.sub(
        r"#ifdef __cplusplus(.*?)#else(.*?)#endif", r"\1" if wrapper is CXX else r"\2", STYLES, flags=re.S
    )
    assert outermost.keys() == set(re.findall(r"\bstyle_\w+(?=\()", own))
    # Whether a rewrite pays is for the policy to say, but most must have run in the program above.
    others = {x: nest for x, nest in outermost.items() if nest.site.line not in rewritten}
    assert len(others) < len(outermost) / 4
    subjects = {x: Subject.of(nest, target) for x, nest in others.items()}
    verdicts = {x: jammed(subject) for x, subject in subjects.items() if not legal_schedules(subject)}
    assert {x: why.reason.name for x, why in verdicts.items() if isinstance(why, Refusal)} == LEFT_ALONE


def test_a_nest_in_a_file_that_a_function_includes():
    write(
        "product.h",
        "for (int j = 0; j < n; j++)\n  for (int k = 0; k < n; k++) y[j] += w[k * n + j] * x[k];\n",
    )
    source = """#include <stdio.h>
float a[99 * 99], b[99], c[99];
__attribute__((noinline)) void product(float *y, const float *w, const float *x, int n) {
#include "product.h"
}
int main(void) {
  for (int i = 0; i < 99 * 99; i++) a[i] = b[i % 99] = 1.0f / (i + 1);
  product(c, a, b, 99);
  for (int i = 0; i < 99; i++) printf("%a\\n", c[i]);
}
"""
    expected = behaviour(CLANG, write("once.c", source), "-O2")
    assert behaviour(CC, "once.c", "-O2") == expected
    assert rewritten_lines("product.h") == {1}
    twice = source + 'void other(double *y, double *w, double *x, int n) {\n#include "product.h"\n}\n'
    assert behaviour(CC, write("twice.c", twice), "-O2") == expected
    assert not rewritten_lines("product.h")
