"""As CC, as a prefix, through links, with ccache, and under each build system."""

import os
import shutil
from pathlib import Path

import pytest

from neurovec.settings import DEFAULT_MODEL
from tests.support import CASES, CLANG, LOOP, ROOT, run, write, x86_only
from tests.wrapper.support import CC, CLANGXX, CXX, compiled, hints, link, log, script

needs_ccache = pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")


def path_with(*folders):
    return {"NEUROVEC_CC": "", "PATH": os.pathsep.join([*map(os.path.abspath, folders), os.environ["PATH"]])}


def test_as_a_prefix():
    write("a.c")
    assert compiled(CC, CLANG, "-O2", "a.c", env={"NEUROVEC_CC": "absent"}) == compiled(CC, "-O2", "a.c")
    assert len(hints()) == 2
    assert compiled(CC, "gcc", "-O2", "a.c") == compiled("gcc", "-O2", "a.c")
    assert "not clang" in log()


def test_through_links_on_the_path():
    for folder in ("first", "second"):
        link(f"{folder}/clang", CC)
        link(f"{folder}/clang++", CC)
    link("real/clang", CLANG)
    link("real/clang++", CLANGXX)
    write("a.c")
    write("b.cpp", LOOP + "int main() { delete new volatile int; }")
    settings = path_with("first", "second", "real")
    run(
        "sh",
        "-c",
        f"clang -O2 -c a.c && clang++ -O2 b.cpp && {CC} clang -O2 -c a.c",
        env=settings,
        timeout=60,
    )
    assert hints() == ["a.c:2", "b.cpp:2", "a.c:2"]


def test_another_shim_that_calls_back_ends():
    link("ours/clang", CC)
    script("theirs/clang", f'exec {Path("ours/clang").absolute()} "$@"')
    link("real/clang", CLANG)
    write("a.c")
    run("ours/clang", "-O2", "-c", "a.c", env=path_with("ours", "theirs", "real"), timeout=60)
    assert hints() == ["a.c:2"]


def test_a_missing_compiler_is_named():
    assert "'absent' was not found" in run(CC, "-c", "a.c", env={"NEUROVEC_CC": "absent"}, status=127).stderr


@needs_ccache
@pytest.mark.parametrize(
    ("order", "sloppiness"),
    [
        ("ccache cc", "include_file_ctime"),
        ("cc ccache", "include_file_ctime"),
        # The sloppier ccache is, the more it serves.
        *(
            (order, "include_file_ctime,time_macros")
            for order in ("ccache cc", "ccache cc clang", "links", "links reversed")
        ),
    ],
)
def test_ccache_never_serves_other_hints(order, sloppiness):
    link("ours/clang", CC)
    link("theirs/clang", "ccache")
    link("real/clang", CLANG)
    command, settings = {
        "ccache cc": (["ccache", CC], {}),
        "cc ccache": ([CC, "ccache", CLANG], {}),
        "ccache cc clang": (["ccache", CC, CLANG], {}),
        "links": (["ours/clang"], path_with("ours", "theirs", "real")),
        "links reversed": (["theirs/clang"], path_with("theirs", "ours", "real")),
    }[order]
    write("a.c", '/* A comment. */ #include "a.h"\n')
    for hint, comment in [
        ("16,1", ""),
        ("32,1", ""),
        ("32,1", "/* neurovec: off */"),
        ("16,1", "int x;"),
        ("16,1", ""),
    ]:
        header = write("a.h", comment + LOOP)
        os.utime(header, (1e9, 1e9))  # ccache doesn't trust a file that has just been written.
        chosen = {"NEUROVEC_HINT": hint, "CCACHE_SLOPPINESS": sloppiness}
        got = compiled(*command, "-O2", "a.c", env=settings | chosen, timeout=60)
        assert got == compiled(CC, "-O2", "a.c", env=chosen)
    if order.startswith("ccache"):
        assert "preprocessed_cache_hit\t1" in run("ccache", "--print-stats").stdout


@needs_ccache
@x86_only
def test_ccache_sees_a_new_model():
    card = shutil.copytree(DEFAULT_MODEL, Path("model")) / "card.json"
    settings = {"NEUROVEC_HINT": "", "NEUROVEC_MODEL": "model"}
    source = ROOT / "examples" / "camera" / "video.c"
    assert compiled("ccache", CC, "-O3", source, env=settings) != compiled(CLANG, "-O3", source)
    card.write_text(card.read_text().replace('"min_confidence": 0.', '"min_confidence": 1.'))
    assert compiled("ccache", CC, "-O3", source, env=settings) == compiled(CLANG, "-O3", source)


@needs_ccache
@pytest.mark.parametrize(
    "settings", [{"CCACHE_PREFIX": str(CC)}, {"CCACHE_DEPEND": "1"}], ids=["prefix", "depend"]
)
def test_it_steps_aside_where_ccache_would_not_ask(settings):
    compiled("ccache", CLANG if "CCACHE_PREFIX" in settings else CC, "-O2", "-MD", write("a.c"), env=settings)
    assert "stale hints" in log()


BUILDS = {
    "make": "make -j2 -f plain.mk check",
    "autoreconf": "autoreconf -i && ./configure && make -j2 check",
    "cmake": "cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=Release && ninja -C out && ctest --test-dir out",
    "ninja": f"CC={CLANG} CXX={CLANGXX} cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=Release"
    f" -DCMAKE_C_COMPILER_LAUNCHER={CC} -DCMAKE_CXX_COMPILER_LAUNCHER={CC} && ninja -C out && out/program",
    "meson": "meson setup out --buildtype=release && meson test -C out",
}


@pytest.mark.parametrize("tool", BUILDS)
def test_build_systems(tool):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    shutil.copytree(CASES / "project", ".", dirs_exist_ok=True)
    run("sh", "-c", BUILDS[tool], env={"CC": str(CC), "CXX": str(CXX)})
    assert sorted(Path(hint).name for hint in hints()) == ["check.cpp:9", "scale.c:2"]
