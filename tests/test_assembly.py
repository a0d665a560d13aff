"""Reading a loop's machine code from clang's assembly."""

from pathlib import Path

import pytest

from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import probe
from tests.support import CLANGS, write, x86_only

SOURCE = """static inline int thrice(int x) { return x * 3; }
void two_loops(int *restrict y, const int *restrict x, const int *restrict at, int n) {
#pragma clang loop vectorize_width(%d) interleave_count(%d)
  for (int i = 0; i < n; i++) y[i] = thrice(x[i]);
#pragma clang loop vectorize_width(8) interleave_count(1)
  for (int i = 0; i < n; i++) y[i] += x[at[i]];
}
"""


@x86_only
@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize(("width", "count"), [(8, 4), (64, 2)])
def test_each_loop_has_its_own_lanes_and_instructions(clang, width, count):
    path = write("dépôt/a b.c", SOURCE % (width, count)).resolve()
    unit = Unit(path, Path.cwd(), "c", ("-O2", "-march=skylake"))
    assembly = probe(find_clang(clang), unit, {}, reads_code=True).assembly
    scale, gather = (assembly.machine_code("two_loops", path, (line, 3), (line, 80)) for line in (4, 6))
    assert scale.lanes % (width * count) == 0  # The unroller may multiply them.
    assert scale.instructions["vmovdqu yw"] == scale.lanes // 8
    assert scale.tails[-1][0] == 1
    assert not any("gather" in kind for kind in scale.instructions)
    assert gather.instructions["vpgatherdd yr"] == gather.lanes // 8
    assert assembly.machine_code("two_loops", path, (20, 1), (30, 1)) is None


@pytest.mark.parametrize("clang", [CLANGS[0], CLANGS[-1]])
@pytest.mark.parametrize(("cpu", "multiply"), [("arm64", "mul"), ("x86_64", "pmulld x")])
def test_mach_o_is_read_as_elf_is(clang, cpu, multiply):
    text = (SOURCE % (8, 1)).replace("x * 3", "x * x + 77777")
    path = write("a.c", text + text.partition("\n")[2].replace("two_loops", "twin")).resolve()
    found = []
    for system in ("apple-macos13", "linux-gnu"):
        flags = ("-O2", "-fno-unroll-loops", f"--target={cpu}-{system}", *["-msse4.1"] * (cpu == "x86_64"))
        assembly = probe(find_clang(clang), Unit(path, Path.cwd(), "c", flags), {}, reads_code=True).assembly
        code = assembly.machine_code("two_loops", path, (4, 3), (4, 80))
        products = sum(count for kind, count in code.instructions.items() if kind in (multiply, "mla"))
        found.append((code.lanes, products, code.tails[-1][0]))
        assert assembly.digest("two_loops") == assembly.digest("twin") != assembly.digest("absent")
    assert found == [(8, 2, 1)] * 2
