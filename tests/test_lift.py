"""A lifted kernel computes what its loop did, stays inside its buffers, and compiles to the same code."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from neurovec.frontend.find import find_nests
from neurovec.measure import store
from neurovec.measure.lift import LiftError
from neurovec.measure.lift.kernel import lift
from neurovec.measure.timing import check_memory
from neurovec.measure.variants import KernelError
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.target import find_target
from neurovec.train import examples
from neurovec.train.harvest import Harvest
from tests.support import CLANG, behaviour, neurovec, write, x86_only

PRELUDE = """#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int limit(int x) { if (x < -9) return -9; if (x > 40) { if (x & 1) return 40; x--; } return x; }
"""
# Each reads x before it touches y, so the kernel's first two pointers are x and y.
BODIES = [
    "y[i] = (short)(x[i] * 300) >> 2;",
    "y[i] = limit(x[i]);",
    "if (x[i] > 0) y[i] = 1000 / x[i]; else if (x[i] < -20) y[i] -= x[i];",
    "if (x[i] > 5) { if (x[i] & 2) continue; y[i] = 1; } y[i] += i;",
    "y[i] = x[i] == 0 || 100 / x[i] > 3 ? abs(x[i]) : (unsigned char)x[i];",
    "y[i] = x[i] && 100 % x[i];",
    "y[i] = floorf(x[i] * 0.3f) + ceil(x[i] * 0.7) + __builtin_popcount(x[i]);",
    "y[i] = x[2 * i + 1] - last; last = x[2 * i];",
]


def lifted(source):
    clang, path = find_clang(CLANG), write("a.c", PRELUDE + source).resolve()
    unit = Unit(path, Path.cwd(), "c", ("-O2",))
    (nest,) = find_nests(
        clang, unit, find_target(clang, "c", unit.flags), {path: path.read_bytes()}, (), True
    ).nests
    return lift(nest, "a.c", "project")


def check_same_results(original, n):
    kernel = lifted(original)
    main = f"""
int main(void) {{
  int x[400], a[200] = {{0}}, b[200] = {{0}}, n = {n};
  for (int i = 0; i < 400; i++) x[i] = i * 37 % 201 - 100;
  original(x, a, n);
  kernel((void *)x, (void *)b, {", ".join(kernel.arguments[2:])});
  return memcmp(a, b, sizeof a) != 0;
}}"""
    assert behaviour(CLANG, write("both.c", PRELUDE + original + "\n" + kernel.source + main)) == (0, "")
    return kernel


@pytest.mark.parametrize("body", BODIES)
def test_the_kernel_computes_the_same(body):
    loop = f"int last = 3; for (int i = 0; i < n; i++) {{ {body} }}"
    check_same_results(f"void original(int *x, int *y, int n) {{ {loop} }}", 200)


NESTS = {
    "for (int r = 0; r < 5; r++) for (int i = 0; i < n; i++) y[r * 40 + i] = x[i * 2 + r] + 1;": 1,
    "for (int r = 0; r < 5; r++) { int *row = x + r * 7; for (int i = 0; i < n; i++) y[i] += row[i]; }": 1,
    "for (int r = 0; r < 4; r++, x += 30) { for (int i = 0; i < n; i++) y[i] = x[i]; y += 50; }": 1,
    "for (int r = 0; r < 9; r++) { int s = 0; for (int i = 0; i < n; i++) s += x[r + i]; y[r] = s; }": 1,
    "for (int r = 0; r < 3; r++) for (int k = 0; k < 6; k++) for (int i = 0; i < n; i++)"
    " y[r * 60 + i] += x[k * 20 + i + r];": 2,
}


@pytest.mark.parametrize(("nest", "outer_loops"), NESTS.items())
def test_a_nest_computes_the_same(nest, outer_loops):
    kernel = check_same_results(f"void original(int *x, int *y, int n) {{ {nest} }}", 20)
    assert kernel.outer_loops == outer_loops


@pytest.mark.parametrize(
    ("nest", "outer_loops"),
    [
        ("for (int r = 0; r < k; r++) for (int i = 0; i < n; i++) y[r * k + i] = x[i * n + r];", 1),
        ("while (k--) for (int i = 0; i < n; i++) *y++ = x[i];", 1),
        ("for (int a = 0; a < k; a++) for (int r = 0; r < k; r++) for (int i = 0; i < n; i++)"
         " y[(a * k + r) * n + i] += x[i];", 2),
        ("for (int r = 0; r < k; r++) for (int i = 0; i < r; i++) y[r * n + i] = x[i];", 0),
        ("for (int r = 0; r < k; r++) for (int i = 0; i < n; i++) y[x[r] * n + i] = x[r * n + i];", 0),
        ("for (int r = 0; r < k; r++) if (x[r]) for (int i = 0; i < n; i++) y[r * n + i] = x[i];", 0),
        ("for (int r = 0; r < k; r++) { x[r] = 0; for (int i = 0; i < n; i++) y[r * n + i] += 2; }", 0),
    ],
)  # fmt: skip
def test_outer_loops_are_lifted_only_where_they_can_be_followed(nest, outer_loops, harness):
    kernel, clang = lifted(f"void f(int *y, int *x, int k, int n) {{ {nest} }}"), find_clang(CLANG)
    assert kernel.outer_loops == outer_loops
    check_memory(clang, kernel, harness, Path.cwd())


def test_a_loop_over_short_arrays_in_a_struct_is_not_run_past_their_ends():
    loop = "void f(struct s *s, int n) { for (int i = 0; i < n; i++) { s->a[i] = i; s->b[i] = 1; } }"
    with pytest.raises(LiftError, match="shorter"):
        lifted("struct s { int a[8]; float b[8]; };" + loop)


def test_aliasing_is_kept():
    loop = "void f(int *%s y, const int *x, int n) { for (int i = 0; i < n; i++) y[i] = x[i] + 1; }"
    assert "restrict" not in lifted(loop % "").signature
    assert "restrict" in lifted(loop % "restrict").signature


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = table[x[i]];",
        "y[i] = table[(x[i] * 5 + k) >> 1] + table[-(x[i] & 63)];",
        "y[n - 1 - i] = x[i * k] + x[i - 40];",
        "y[i * 3] = 1000 / x[i] << (x[i + 1] & 7);",
    ],
)
def test_buffers_hold_every_access(body, harness):
    kernel = lifted(
        f"void f(int *y, int *x, short *table, int k, int n) {{ for (int i = 0; i < n; i++) {body} }}"
    )
    clang = find_clang(CLANG)
    check_memory(clang, kernel, harness, Path.cwd())
    halved = tuple(replace(buffer, count=buffer.count // 3) for buffer in kernel.buffers)
    with pytest.raises(KernelError, match="on made-up data"):
        check_memory(clang, replace(kernel, buffers=halved), harness, Path.cwd())


def test_a_loop_that_cannot_be_lifted_has_a_reason():
    write("src/a.c", "void f(int *restrict y, int **x, int n) { for (int i = 0; i < n; i++) y[i] = *x[i]; }")
    harvest = Harvest(find_clang(CLANG), Path("src"), Builds(None, ()))
    assert harvest.jobs(harvest.units[0], [("-O3",)], spread=False) == []
    assert harvest.skipped == {"it follows pointers that change as it runs": 1}


@x86_only
def test_measuring_a_project_stores_no_source():
    text = """#include <vector>
struct Secret { short left, right; };
int secret_energy(const std::vector<Secret> &frames) {
  int total = 0;
  for (const Secret &frame : frames) total += frame.left * frame.right + 12345;
  return total;
}
"""
    shutil.copy(write("project/a.cpp", text), "project/copy.cpp")
    command = ("measure", "project", "-o", "m.jsonl", "--march", "none", "--max-lanes", 4)
    assert "Lifted 2 loops, which give 1 distinct kernel" in neurovec(*command).stderr
    assert "Resuming: 1 of 1" in neurovec(*command).stderr
    (row,) = store.load(Path("m.jsonl"))
    assert (row.kernel.name, row.kernel.family, row.skipped) == ("a.cpp:5", "project", None)
    assert "timed" in {outcome.status for outcome in row.outcomes.values()}
    stored = store.encode(row).decode()
    assert "ecret" not in stored and "12345" not in stored
    (example,) = examples.examples(find_clang(CLANG), [row])
    assert example.description.counts["reduction plain"] == 1
