"""Apart from the machine code, nobody can tell the wrapper from clang."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from tests.support import CLANG, CLANGS, LOOP, behaviour, run, run_compiler, write
from tests.wrapper.support import CC, clang_that, compiled, hints

NOISY = {
    "below a hint": LOOP + "int f(int unused) { return 0; }\n",
    "on a split line": "void f(int *y, int n) { int u; for (int i = 0; i < n; i++) y[i] *= 3; int v; }\n",
    "hidden by a directive": """void f(int *y, int n) {
  if (n > 9)
    y[0] = 1;
    for (int i = 0; i < n; i++) y[i] *= 3;
}
""",
    "from the driver": LOOP,
}


def seen(done):
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("case", NOISY)
def test_diagnostics_are_plain_clangs(case):
    write("a.c", NOISY[case])
    flags = ["-O2", "-Wall", "-Wextra", "-c", "a.c", *["-lm"] * (case == "from the driver")]
    plain = run(CLANG, *flags)
    plain_object = Path("a.o").read_bytes()
    assert "warning" in plain.stderr
    for _ in ("cold", "warm"):
        assert seen(run(CC, *flags)) == seen(plain)
        assert hints() and Path("a.o").read_bytes() != plain_object
    assert seen(run(CC, *flags, "-Werror", status=1)) == seen(run(CLANG, *flags, "-Werror", status=1))


@pytest.mark.parametrize("text", [LOOP + "int x = ;\n", LOOP], ids=["compile", "link"])
def test_errors_are_plain_clangs(text):
    write("a.c", text)
    assert seen(run(CC, "-O2", "a.c", status=1)) == seen(run(CLANG, "-O2", "a.c", status=1))
    assert list(Path().iterdir()) == [Path("a.c")]


def test_a_terminal_gets_colours():
    def on_terminal(compiler):
        reader, writer = os.openpty()
        command = [compiler, "-O2", "-Wall", "-c", "a.c"]
        subprocess.run(command, stderr=writer, env=os.environ | {"TERM": "xterm", "NO_COLOR": ""}, check=True)
        os.close(writer)
        text = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(reader, 4096):
                text += chunk
        return text

    write("a.c", NOISY["hidden by a directive"])
    assert "\x1b[" not in run(CC, "-O2", "-Wall", "-c", "a.c").stderr
    assert b"\x1b[" in on_terminal(CLANG)
    assert on_terminal(CC) == on_terminal(CLANG) and len(hints()) == 2


@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize("depfile", ["-MD -MP", "-MMD -MF deps -MT target", "-Wp,-MD,deps"])
def test_names_lines_and_depfiles_are_the_same(clang, depfile):
    where = 'printf("%s:%d:%d\\n", __FILE__, __LINE__, __builtin_COLUMN());'
    body = f"(int *y, int n) {{ for (int i = 0; i < n; i++) y[i] *= 3; {where} }}\n"
    write("real/a.h", f"#pragma once\n#include <stdio.h>\nvoid in_header{body}")
    Path("linked").symlink_to("real")
    main = "int main(void) { int y[1] = {0}; in_header(y, 1); in_source(y, 1); }\n"
    write("src/a.c", f'#include "../linked/a.h"\n#include <a.h>\nvoid in_source{body}{main}')

    def everything(compiler):
        before = set(Path().iterdir())
        flags = ["-O2", "-g", "-Ireal", *depfile.split(), "./src//a.c"]
        run_compiler(compiler, *flags, "-c", "-o", "a.o", env={"NEUROVEC_CC": clang})
        run(CLANG, "a.o", "-o", "program")
        output, strings = run("./program").stdout, Path("a.o").read_bytes().split(b"\0")
        made = {path: path.read_bytes() for path in set(Path().iterdir()) - before}
        for path in made:
            path.unlink()
        names = {word for word in strings if word.endswith((b"a.c", b"a.h", b"/work")) or b"/dev/" in word}
        texts = {path: data for path, data in made.items() if path.name not in ("a.o", "program")}
        return output, {name for name in names if name.isascii()}, made.keys(), texts

    assert everything(CC) == everything(clang)
    assert len(hints()) == 2


def test_the_timestamp_is_the_files_own():
    write("a.c", LOOP + "#include <stdio.h>\nint main(void) { puts(__TIMESTAMP__); }\n")
    assert behaviour(CC, "a.c", "-O2") == behaviour(CLANG, "a.c", "-O2")


def test_with_no_hint_the_object_is_identical():
    write("a.c", "void g(int);\nvoid f(int n) { while (n--) g(n); }\n")
    assert compiled(CC, "-O2", "-g", "a.c") == compiled(CLANG, "-O2", "-g", "a.c")


def test_builds_are_reproducible():
    write("a.c")
    cold, warm = compiled(CC, "-O2", "-g", "a.c"), compiled(CC, "-O2", "-g", "a.c")
    shutil.rmtree(os.environ["XDG_CACHE_HOME"])
    assert cold == warm == compiled(CC, "-O2", "-g", "a.c") != compiled(CLANG, "-O2", "-g", "a.c")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("stage", ["*-emit-llvm*", "*-header-include-file*"], ids=["probe", "compile"])
def test_a_signal_ends_the_wrapper_and_its_children(number, stage):
    write("a.c")
    Path("tmp").mkdir()
    settings = clang_that("touch started; exec sleep 600", when=stage) | {
        "TMPDIR": str(Path("tmp").absolute())
    }
    # A test run in the background or under nohup inherits some of these as ignored.
    command = ["env", "--default-signal", CC, "-O2", "-c", "a.c"]
    wrapper = psutil.Popen(command, env=os.environ | settings, stderr=subprocess.PIPE)
    while not Path("started").exists():
        assert wrapper.poll() is None
        time.sleep(0.01)
    children = wrapper.children(recursive=True)
    wrapper.send_signal(number)
    assert wrapper.communicate(timeout=30)[1] == b"" and wrapper.returncode == -number
    assert children and not psutil.wait_procs(children, timeout=10)[1]
    assert not list(Path("tmp").iterdir())


def test_signals_that_python_ignores_are_restored():
    settings = clang_that("grep SigIgn /proc/$$/status; exit", when="*")
    assert run(CC, "--version", env=settings).stdout == run("./odd-clang").stdout


def test_the_locale_is_the_builds_own():
    settings = clang_that("echo ${LC_CTYPE-unset}; exit", when="*")
    assert run("env", "-u", "LANG", "-u", "LC_ALL", "-u", "LC_CTYPE", CC, env=settings).stdout == "unset\n"
