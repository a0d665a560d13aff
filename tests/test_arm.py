"""Rewrites for AArch64, cross-compiled. Where qemu-user and arm64's libraries are installed, they are run."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support import CASES, CC, CLANG, run, run_compiler, write, x86_only
from tests.test_nest_differential import everyday

LIBRARIES = Path("/usr/aarch64-linux-gnu")
FOR_ARM = ("--target=aarch64-linux-gnu", "-O2")
CAN_RUN = shutil.which("qemu-aarch64") and shutil.which("ld.lld-19") and (LIBRARIES / "include").is_dir()
emulated = pytest.mark.skipif(not CAN_RUN, reason="needs qemu-user, lld 19 and arm64's libraries")
pytestmark = x86_only


def rewritten(*flags, **environment):
    """The lines of the nests that the wrapper rewrites."""
    (log := Path("log")).write_text("")
    command = (CC, CLANG, *FOR_ARM, *flags, "-S", CASES / "fused_sums.c")
    run_compiler(*command, env=environment | {"NEUROVEC_LOG": str(log)})
    return [int(line) for line in re.findall(r":(\d+): schedule", log.read_text())]


def output(source="fused_sums.s"):
    run(CLANG, *FOR_ARM, "-fuse-ld=lld-19", source, "-o", "program")
    return run("qemu-aarch64", "-L", LIBRARIES, "./program").stdout


def test_clear_gains_are_taken_but_no_sum_that_llvm_would_unfuse():
    assert rewritten() == [18, 29]
    assert not CAN_RUN or output() == output(CASES / "fused_sums.c")
    assert rewritten("-ffp-contract=off") == [9, 18, 29]


def test_a_copy_shows_llvm_no_sum_to_unfuse():
    assert 18 in rewritten(NEUROVEC_HINT="interchange(k)")
    copies = re.findall(r"(?ms)^neurovec_\w+:.*?cfi_endproc", Path("fused_sums.s").read_text())
    assert "fmadd" in "".join(copies) and "fmul\tv" not in "".join(copies)
    assert not CAN_RUN or output() == output(CASES / "fused_sums.c")


@emulated
def test_without_that_rule_the_bits_change():
    assert 9 in rewritten(NEUROVEC_FP_REORDER="1")
    assert output() != output(CASES / "fused_sums.c")


@pytest.mark.parametrize(
    ("hint", "statement", "safe", "unsafe"),
    [
        ("lanes(j,4,1)", "for (int k = 0; k < n; k++) y[j] += %s", "i[j] + (float)j / n", "l[k * n + j]"),
        ("lanes(j,4,1)", "for (int k = 0; k < n; k++) i[j] += %s", "(int)y[k]", "(int)d[k * n + j]"),
        ("8,1", "y[j] = %s", "l[j] & 0xffff", "l[j]"),
    ],
)
def test_conversions_that_vectors_make_in_two_steps_are_left_alone(hint, statement, safe, unsafe):
    """In NEON 2**60 + 2**36 + 1 becomes the float 2**60, and the double 1e10 wraps as it becomes an int."""
    loop = f"(long n) {{\n  for (long j = 0; j < n; j++) {statement};\n}}\n"
    arrays = "long l[4096]; double d[4096]; int i[64]; float y[64];\n"
    source = write("a.c", f"{arrays}void f{loop % safe}void g{loop % unsafe}")
    run_compiler(CC, CLANG, *FOR_ARM, "-S", source, env={"NEUROVEC_HINT": hint, "NEUROVEC_LOG": "log"})
    assert re.findall(r":(\d+): (?:schedule|hint)", Path("log").read_text()) == ["3"]


@emulated
def test_random_rewrites_change_no_result():
    found, transforms = everyday("--nests=20", "--language=c", "--target=NEON")
    assert found["faults"] == 0 and found["compared"] >= 10 and "lanes" in transforms
