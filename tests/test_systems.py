"""Other installations of clang, other CPUs, and other Pythons."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from neurovec.cpu import cpu_family
from neurovec.errors import NeurovecError
from neurovec.model_store import load_model, save_model
from neurovec.toolchain.clang import Clang, find_clang
from tests.support import CLANG, CLANGS, LOOP, annotate, hinted, neurovec, run, write, x86_only
from tests.wrapper.support import script

ZEN_3, ZEN_4 = (f"AMD EPYC (family 25, model {model})" for model in (1, 17))
needs_llvm_19 = pytest.mark.skipif(not shutil.which("llvm-profdata-19"), reason="needs llvm-19")


@needs_llvm_19
@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_a_tool_of_another_version_beside_ccache_is_passed_over():
    Path("bin").mkdir()
    Path("links").mkdir()
    Path("links/clang-19").symlink_to(Path(shutil.copy(shutil.which("ccache"), "bin")).absolute())
    script("bin/llvm-profdata", "echo LLVM version 14.0.6")
    clang = replace(find_clang("clang-19"), path=str(Path("links/clang-19").absolute()))
    for installed in (clang, replace(clang, resource_dir=Path("lib/clang/19").absolute())):
        assert Path(installed.tool("llvm-profdata")).samefile(shutil.which("llvm-profdata-19"))


@needs_llvm_19
def test_a_missing_tool_names_a_clang_that_has_it():
    with pytest.raises(NeurovecError, match=r"apt install llvm-13\); .* --cc clang-\d\d$"):
        Clang("clang-13", "13.0.1", Path("lib/clang/13")).tool("llvm-profdata")


def test_doctor_reads_the_standard_headers_of_each_language():
    shim = script("shim", f'exec {CLANG} -nostdinc++ -Qunused-arguments "$@"')
    rows = {x.split()[1]: x for x in neurovec("doctor", "--cc", shim, status=2).stdout.splitlines()}
    assert rows["C"].startswith("ok") and "'algorithm' file not found" in rows["C++"]


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "arm64-apple-macos13"])
def test_libclang_finds_the_headers_that_are_installed_beside_clang(target):
    real = Path(shutil.which(CLANG)).resolve()
    write("llvm/include/c++/v1/beside", "#include <in_sysroot.h>\ntypedef base number;\n")
    write("root/usr/include/in_sysroot.h", "typedef int base;\n")
    Path("llvm/bin").mkdir()
    Path("llvm/lib").symlink_to(real.parent.parent / "lib")
    clang = Path(shutil.copy(real, "llvm/bin/clang")).absolute()
    write("llvm/bin/clang.cfg", f"--target={target} -stdlib=libc++ --sysroot=<CFGDIR>/../../root")
    source = write("a.cpp", "#include <beside>\n" + LOOP.replace("int *", "number *"))
    assert hinted(annotate(source, "--cc", clang)) == [("a.cpp", 3)]


def test_each_of_amds_designs_has_its_own_name():
    designs = {
        23: ((1, 8, 24), (49, 113, 144)),
        25: ((1, 33, 68, 80), (17, 24, 97, 116, 160)),
        26: ((2, 17, 68),),
    }
    names = [
        {cpu_family(f"AMD EPYC (family {family}, model {model})") for model in models}
        for family, own in designs.items()
        for models in own
    ]
    assert all(len(own) == 1 for own in names) and len(set().union(*names)) == len(names)


def test_a_model_knows_the_design_that_it_was_measured_on():
    model = load_model(None)
    assert model.knows(cpu_family(ZEN_3), "AVX2") and not model.knows(cpu_family(ZEN_4), "AVX2")
    # As version 0.1.0 saved one from a Zen 4, under the family's name.
    save_model(replace(model, about={"measured_on": [{"cpu": ZEN_4}]}), Path("model"))
    assert load_model(Path("model")).knows(cpu_family(ZEN_4), "AVX2")


@x86_only
def test_the_api_works_from_a_plain_script_whatever_pythons_start_method():
    write("a.c"), write("b.c")
    program = f"""import multiprocessing
multiprocessing.set_start_method("forkserver", force=True)  # The default from Python 3.14 on.
from neurovec import api
print([len(loop.hints) for loop in api.annotate(".", hint="16,1", jobs=2, cc="{CLANGS[0]}").loops])
"""
    assert run(sys.executable, write("script.py", program)).stdout == "[1, 1]\n"


@pytest.mark.parametrize(
    ("name", "status"), [(r"C:\venv\Scripts\neurovec-cc", 2), ("-m", 2), ("script.py", 0)]
)
def test_on_windows_it_asks_for_wsl(name, status):
    program = f"""import sys
sys.platform, sys.argv[0] = "win32", {name!r}
try:
    import neurovec.api
except ImportError as error:
    print(error, file=sys.stderr)
"""
    assert "needs WSL" in run(sys.executable, "-c", program, status=status).stderr
