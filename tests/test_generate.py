from pathlib import Path

from neurovec.loop_gen import corpus
from neurovec.loop_gen.families import FAMILIES
from neurovec.measure import kernel_folder
from tests.support import CLANG, annotate, neurovec, run


def test_a_seed_fixes_the_kernels():
    first, again, other = ([kernel.source for kernel in corpus.generate(60, seed)] for seed in (1, 1, 2))
    assert first == again
    assert set(first).isdisjoint(other)


def test_kernels_differ_in_more_than_names():
    from neurovec.embeddings.paths import path_contexts
    from neurovec.frontend.syntax import parse

    trees = [parse(kernel.source.encode(), "c").children[-1] for kernel in corpus.generate(300, 0)]
    assert len({tuple(path_contexts(tree, tree)[0]) for tree in trees}) > 290


def test_every_family_compiles_and_has_one_innermost_loop():
    neurovec("generate", "-n", 2 * len(FAMILIES), "-o", "kernels")
    kernels = kernel_folder.load(Path("kernels"))
    assert {kernel.family for kernel in kernels} == FAMILIES.keys()
    sources = sorted(Path("kernels").glob("*.c"))
    run(CLANG, "-fsyntax-only", "-std=c11", "-pedantic-errors", *sources)
    loops = annotate("kernels", "--check", "--", "-O0")["loops"]
    assert sorted(Path(loop["path"]) for loop in loops) == sources


def test_an_unknown_family_is_named():
    assert "no family is named 'absent'" in neurovec("generate", "--family", "absent", status=2).stderr
