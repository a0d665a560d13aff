from pathlib import Path

from neurovec.frontend.syntax import parse
from neurovec.loop_gen.nests import FAMILIES, generate_nests
from tests.support import CLANG, neurovec, run


def depths(node):
    """The depth of each outermost loop."""
    inner = [depth for child in node.children for depth in depths(child)]
    return [1 + max(inner, default=0)] if node.type in ("for_statement", "while_statement") else inner


def test_a_seed_gives_nests_of_every_family_and_depth_that_compile_together():
    count = 4 * len(FAMILIES)
    neurovec("generate", "--nests", "-n", count, "--seed", 3, "-o", "nests")
    nests = list(generate_nests(count, 3))
    written = {path: path.read_text() for path in Path("nests").glob("*/*")}
    assert written == {Path("nests", nest.family, nest.name + nest.suffix): nest.source for nest in nests}
    assert {nest.family for nest in nests} == FAMILIES.keys()

    def texts(nests):
        return {nest.source.replace(nest.name, "") for nest in nests}

    assert len(texts(nests) | texts(generate_nests(count, 4))) == 2 * count
    trees = [parse(nest.source.encode(), "c" if nest.suffix == ".c" else "c++") for nest in nests]
    assert {tuple(depths(tree)) for tree in trees} == {(1,), (2,), (3,), (4,)}
    for suffix in (".c", ".cpp"):
        Path(f"all{suffix}").write_text("".join(nest.source for nest in nests if nest.suffix == suffix))
    run(CLANG, "-fsyntax-only", "-Wall", "-Werror", "-pedantic", "all.c", "all.cpp")
