"""The work that a first build is spared."""

from pathlib import Path

import pytest

from tests.support import run_compiler, write, x86_only
from tests.wrapper.support import CC, clang_that, log

pytestmark = x86_only


@pytest.fixture(autouse=True)
def _default_model(_fixed_hint_and_log, monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")


@pytest.mark.parametrize(("trips", "is_tried"), [("4096", True), ("n", False)])
def test_a_small_gain_is_tried_only_at_a_known_trip_count(trips, is_tried):
    text = "void f(double *restrict d, const short *s, long n) { for (int i = 0; i < %s; i++) d[i] = s[i]; }"
    spy = clang_that("touch tried", "*-hints-allow-reordering=*")
    run_compiler(CC, "-O3", "-c", write("a.c", text % trips), env=spy | {"NEUROVEC_REWRITE": "0"})
    assert Path("tried").exists() == is_tried


def test_no_machine_code_is_read_if_no_loop_can_take_a_hint():
    text = """void sums(float *y, const float *x, int n) {
      for (int j = 0; j < n; j++) {
        float s = 0;
        for (int k = 0; k < n; k++) s += x[k * n + j];
        y[j] = s;
      }
    }
    """
    run_compiler(CC, "-O2", "-c", write("a.c", text), env=clang_that("touch read", "*-fverbose-asm*"))
    assert "a.c:2: schedule" in log()
    assert not Path("read").exists()


@pytest.mark.parametrize(("source", "is_read"), [("int", False), ("unsigned char", True)])
def test_machine_code_is_read_only_for_the_kinds_of_loop_that_often_gain(source, is_read):
    text = "int f(const %s *x, int n) { int s = 0; for (int i = 0; i < n; i++) s += x[i] * x[i]; return s; }"
    run_compiler(
        CC, "-O2", "-c", write("a.c", text % source), env=clang_that("touch read", "*-fverbose-asm*")
    )
    assert Path("read").exists() == is_read
