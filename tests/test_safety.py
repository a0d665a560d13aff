"""An annotated file computes the same bits, and builds wherever the original did."""

import re
import shutil
from pathlib import Path

import pytest

from neurovec import api
from neurovec.analysis import risks
from neurovec.edit.stored import pragma
from neurovec.transform.base import Draft
from neurovec.transform.hint import Hint
from tests.support import (
    CASES,
    CLANG,
    CLANGS,
    HAS_AVX2,
    LOOP,
    SUM,
    active_hints,
    annotate,
    behaviour,
    hinted,
    neurovec,
    run,
    write,
    x86_only,
)

HAZARDS = sorted((CASES / "hazards").iterdir())
STRICT = ("-Wall", "-Wextra", "-Wundef", "-Wunused-macros", "-pedantic", "-Werror")


@x86_only
@pytest.mark.parametrize("case", HAZARDS, ids=lambda path: path.stem)
def test_a_hint_that_changes_results_is_refused(case):
    text = case.read_text()
    marker = re.search(r"/\* hint (\S+) \*/", text)
    unchecked = Hint.from_arguments(marker[1].split(",")).apply(Draft(subject=None))
    careless = write(f"careless{case.suffix}", text.replace(marker[0], pragma(unchecked.clauses)))
    target = ("-O3", "-march=x86-64-v3") if case.stem.endswith("_fma") else ("-O3",)
    if target[1:] and not HAS_AVX2:
        pytest.skip("needs AVX2")
    flags = (*target, "-w", "-DLATER")
    expected = {clang: behaviour(clang, case, *flags) for clang in CLANGS}
    harmed = any(behaviour(clang, careless, *flags) != expected[clang] for clang in CLANGS)
    if len(CLANGS) < 3 and not harmed:
        pytest.skip("the installed clangs don't have this fault")
    assert harmed

    source = write(case.name, text)
    report = annotate(source, "--cc", CLANGS[-1], "--", *target, hint=marker[1])
    line = text.count("\n", 0, marker.start()) + 2
    assert [loop["hints"] for loop in report["loops"] if loop["line"] == line] == [[]]
    assert source.read_text() == text or {x: behaviour(x, source, *flags) for x in CLANGS} == expected


@x86_only
@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize("hint", ["8,2", "1,16", "4,16"])
def test_a_dependence_that_the_rules_miss_is_found_by_asking_llvm(clang, hint, monkeypatch):
    monkeypatch.setattr(risks, "_overlap", lambda _: None)
    bodies = "y[i + 8] = y[i] + 1", "y[i] /= y[i] + 3"
    write(
        "a.c", "".join(LOOP.replace("scale", f"f{at}").replace("y[i] *= 3", x) for at, x in enumerate(bodies))
    )
    unsafe, safe = api.annotate("a.c", hint=hint, cc=clang, jobs=1).loops
    assert safe.hints and not unsafe.hints


@pytest.mark.parametrize("compiler", [*CLANGS, "gcc"])
def test_same_output_and_no_warning_at_every_level(compiler):
    source = Path(shutil.copy(CASES / "places.c", "."))
    assert len(hinted(annotate(source, hint="16,2"))) == 9
    expected = behaviour(compiler, CASES / "places.c")
    for level in ("-O0", "-O1", "-O2", "-O3", "-Os", "-Oz"):
        assert behaviour(compiler, source, level, "-std=c89", *STRICT) == expected


@pytest.fixture(scope="module")
def two_hinted_loops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hinted")
    source = write(folder / "a.c", LOOP + LOOP.replace("scale(int", "scale_floats(float"))
    assert len(hinted(annotate(source, "--cc", CLANG, env={"XDG_CACHE_HOME": str(folder)}))) == 2
    return source.read_text()


@pytest.mark.parametrize("compiler", CLANGS)
@pytest.mark.parametrize(
    "flags",
    [
        "-fsanitize=undefined",
        "-fsanitize=address",
        "-fsanitize=signed-integer-overflow -fsanitize-trap=all",
        "-fsanitize=unsigned-integer-overflow",
        "-fsanitize=bounds",
        "-ftrapv",
        "-ffp-model=strict -Wno-unsupported-floating-point-opt",
        "--coverage",
        "-fno-vectorize",
        "-save-temps -Wno-pedantic",
    ],
)
def test_no_warning_under_flags_that_keep_a_loop_scalar(compiler, flags, two_hinted_loops):
    source = write("a.c", two_hinted_loops)
    assert run(compiler, "-O2", *STRICT, *flags.split(), "-c", source).stderr == ""


@pytest.mark.skipif(not shutil.which("ld.lld-19"), reason="needs lld 19")
@pytest.mark.parametrize("flags", ["-flto", "-flto=thin", "-flto -fsanitize=undefined", "-flto -Os"])
def test_no_warning_with_lto(flags):
    source = Path(shutil.copy(CASES / "places.c", "."))
    assert hinted(annotate(source))
    link = ("-fuse-ld=lld-19", "-Wl,--fatal-warnings")
    built = behaviour("clang-19", source, "-O2", *STRICT, *link, *flags.split())
    assert built == behaviour("clang-19", CASES / "places.c")


@x86_only
def test_a_hint_is_active_only_where_it_was_chosen():
    source = write("a.c")
    annotate(source, "--", "-O2", "-march=x86-64-v3")
    assert active_hints(CLANG, source, "-O3", "-march=haswell") == 1
    for other in ("-march=x86-64", "-march=x86-64-v4", "--target=aarch64-linux-gnu", "-Os", "-DNEUROVEC_OFF"):
        target = [] if other.startswith("--target") else ["-march=x86-64-v3"]
        assert active_hints(CLANG, source, "-O2", *target, other) == 0
    assert active_hints("gcc", source, "-O3", "-march=x86-64-v3") == 0


def test_reordering_needs_permission():
    source = write("a.c", SUM)
    assert "--fp-reorder would unlock 1 more" in neurovec("annotate", "--hint", "8,1", source).stderr
    assert source.read_text() == SUM
    (loop,) = annotate(source, "--fp-reorder")["loops"]
    assert loop["hints"][0]["reorders_fp"]
    assert "with floating-point reordering" in source.read_text()


def test_a_hint_for_fast_math_is_off_without_it():
    source = write("a.c", SUM)
    assert hinted(annotate(source, "--", "-O3", "-ffast-math"))
    assert active_hints(CLANG, source, "-O3", "-ffast-math") == 1
    assert active_hints(CLANG, source, "-O3") == 0


@x86_only
@pytest.mark.parametrize("directive", ["float_control(precise, off)", "clang fp reassociate(on)"])
def test_a_floating_point_pragma_in_a_header_counts(directive):
    write("fast.h", f"#pragma {directive}\n")
    source = write("a.c", '#include "fast.h"\n' + LOOP + LOOP.replace("scale(int", "scale_floats(float"))
    assert hinted(annotate(source)) == [("a.c", 3)]


def test_a_floating_point_hint_is_off_under_later_fast_math():
    source = write("a.c", LOOP.replace("int *y", "float *y"))
    assert hinted(annotate(source))
    assert active_hints(CLANG, source, "-O3") == 1
    assert active_hints(CLANG, source, "-O3", "-ffast-math") == 0


@x86_only
def test_a_pragma_takes_fast_math_back():
    source = write("a.c", "#pragma float_control(precise, on)\n" + SUM)
    assert not hinted(annotate(source, "--", "-O2", "-ffast-math"))
