"""Signals at random moments, full and read-only disks, rivals, and sources past the limits."""

import contextlib
import json
import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from neurovec import limits
from neurovec.files import write_together
from neurovec.frontend import libclang
from neurovec.measure import store
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import find_target
from tests.support import CLANG, LOOP, PRAGMA, annotate, hinted, interruptible, neurovec, recorded, run, write
from tests.test_tune import COLUMNS, MAIN, MAKEFILE, TUNE, let_polly_win
from tests.wrapper.support import CC, clang_that

NEUROVEC = [sys.executable, "-m", "neurovec"]
ANNOTATE = [*NEUROVEC, "annotate", "--hint", "16,1", "-j2", "src"]
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
MANY = "".join(LOOP.replace("scale", f"scale{number}") for number in range(8))


def sources():
    return {path.name: path.read_bytes() for path in Path("src").glob("*.c")}


def project():
    shutil.rmtree("src", ignore_errors=True)
    for name in "abcd":
        write(f"src/{name}.c", MANY)
    return sources()


def descendants():
    """Those that this test started, found by a folder that no other process names."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            found += [process] * (process.environ().get("TMPDIR") == os.environ["TMPDIR"])
    return found


@pytest.fixture
def disturb(request, tmp_path_factory, monkeypatch):
    """Runs a command to its end, and then again and again with a signal. It yields after each."""
    # Ray's sockets need a short path.
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path_factory.mktemp("t")))
    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)  # Earlier tests' torch has set it.
    soak = request.config.getoption("soak")
    chance = random.Random(None if soak else 0)

    def runs(command, reset):
        reset()
        start = time.monotonic()
        run(*command)
        seconds = time.monotonic() - start
        assert not list(scratch.iterdir())
        yield None
        for number in SIGNALS * max(1, soak):
            shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
            reset()
            with interruptible(list(map(str, command)), start_new_session=True) as process:
                time.sleep(delay := seconds * chance.uniform(0.25, 1))
                (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
                errors = process.communicate(timeout=120)[1]
            print(f"{number.name} after {delay:.2f} of {seconds:.2f} s\n{errors}")
            _, alive = psutil.wait_procs(descendants(), timeout=90 if number == signal.SIGKILL else 2)
            assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
            if number != signal.SIGKILL:
                assert ", in main\n" not in errors  # Python itself answers a Ctrl-C in its imports.
                assert not [*scratch.iterdir(), *Path().rglob(".neurovec-*")]
            yield number
            for path in (*scratch.iterdir(), *Path().rglob(".neurovec-*")):
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    yield runs
    for process in descendants():
        process.kill()


@pytest.fixture
def only_in_a_soak(request):
    if not request.config.getoption("soak"):
        pytest.skip("it takes minutes; its own tests interrupt this command at one moment")


def test_annotate_leaves_each_source_whole_whenever_it_is_ended(disturb):
    plain, runs = project(), disturb(ANNOTATE, project)
    next(runs)
    finished = sources()
    for _ in runs:
        assert all(text in (plain[name], finished[name]) for name, text in sources().items())
        neurovec(*ANNOTATE[len(NEUROVEC) :])
        assert sources() == finished != plain


def test_the_wrapper_makes_the_same_object_after_it_was_ended(disturb, monkeypatch):
    monkeypatch.setenv("NEUROVEC_HINT", "16,1")
    command, objects = [CC, "-O2", "-c", "src/a.c"], set()
    for _ in disturb(command, project):
        run(*command)
        objects.add(Path("a.o").read_bytes())
    assert len(objects) == 1


def test_measure_keeps_what_it_had_finished(only_in_a_soak, disturb):
    neurovec("generate", "-n", 6, "--family", "conversion")
    command, output = [*NEUROVEC, "measure", "kernels", "--max-lanes", 8, "-o", "m.jsonl"], Path("m.jsonl")
    for _ in disturb(command, lambda: output.unlink(missing_ok=True)):
        before = store.load(output) if output.exists() else []
        run(*command)
        assert len(after := store.load(output)) == 6 and after[: len(before)] == before


def test_train_leaves_no_temporary_file(disturb):
    next(disturb([*NEUROVEC, "train", recorded(30), "--epochs", 1, "--steps", 0], lambda: None))
    assert not list(Path(os.environ["TMPDIR"]).iterdir())


def test_train_ends_with_the_same_model(only_in_a_soak, disturb):
    command, cards = [*NEUROVEC, "train", recorded(60), "--epochs", 3, "--steps", 0], set()
    for _ in disturb(command, lambda: shutil.rmtree("model", ignore_errors=True)):
        run(*command)
        cards.add(json.loads(Path("model/card.json").read_text())["weights_sha256"])
    assert len(cards) == 1


def test_tune_leaves_the_sources_and_goes_on(only_in_a_soak, disturb, monkeypatch):
    let_polly_win(monkeypatch)
    files = {
        write("sweep.c", COLUMNS): COLUMNS,
        write("main.c", MAIN): MAIN,
        write("Makefile", MAKEFILE): MAKEFILE,
    }
    command = [*NEUROVEC, *TUNE, "make"]
    for number in disturb(command, lambda: Path("neurovec-plan.json").unlink(missing_ok=True)):
        assert files == {path: path.read_text() for path in files}
        assert not number or "Polly for sweep" in run(*command).stdout


def test_an_interrupt_is_not_lost_as_libclang_calls_back():
    clang, unit = find_clang(CLANG), Unit(write("a.c").resolve(), Path.cwd(), "c", ())
    tree = libclang.parse(clang, unit, find_target(clang, "c", ()), {})

    def interrupt(frame, event, _):
        if event == "call" and frame.f_code.co_name == "call":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(interrupt)
        libclang.children(tree.cursor)


def test_annotate_compiles_nothing_twice_until_a_header_changes():
    write("a.c", '#include "a.h"\n' + LOOP.replace("int *y", "Item *y")), write("a.h", "typedef int Item;\n")
    counting = clang_that("echo >> compiles", "*-foptimization-record-file*")
    first = annotate("a.c", env=counting)
    assert annotate("a.c", env=counting)["loops"][0]["llvm"] == first["loops"][0]["llvm"]
    assert Path("compiles").read_text() == "\n" * 2
    write("a.h", "typedef volatile int Item;\n")
    assert not hinted(annotate("a.c", env=counting))
    write("a.h", "typedef short Item;\n")
    assert annotate("a.c", env=counting)["loops"][0]["llvm"] != first["loops"][0]["llvm"]


def test_several_runs_at_once_agree():
    project()
    rivals = [subprocess.Popen(ANNOTATE, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [rival.wait() for rival in rivals] == [0] * 3
    assert {text.count(PRAGMA) for text in sources().values()} == {8} and len(os.listdir("src")) == 4  # noqa: PTH208


def test_a_file_that_is_saved_in_mid_run_keeps_the_edit():
    source = write("a.c")
    editing = clang_that("echo '// new' >> a.c", "*hints-allow-reordering*")
    assert (
        "edited during the run"
        in neurovec("annotate", "--hint", "16,1", source, env=editing, status=2).stderr
    )
    assert source.read_text() == LOOP + "// new\n"


def test_a_compiler_that_is_killed_costs_no_hint():
    annotate(source := write("a.c"))
    before, killed = source.read_bytes(), clang_that("kill -9 $$", "*hints-allow-reordering*")
    assert "SIGKILL" in neurovec("annotate", "--hint", "16,1", source, env=killed, status=2).stderr
    assert source.read_bytes() == before


def on_a_small_disk(prepare, command, status=2):
    """`disk` is a file system of 64 kB with a copy of `src`. What it holds at the end is left in `after`."""
    Path("disk").mkdir(exist_ok=True)
    mount = "mount -t tmpfs -o size=64k none disk"
    if not shutil.which("unshare") or run("unshare", "-rm", "sh", "-c", mount, status=None).returncode:
        pytest.skip("needs a mount namespace")
    steps = [mount, "cp src/* disk", prepare, shlex.join(map(str, command)), "status=$?", "cp -r disk after"]
    return run("unshare", "-rm", "sh", "-c", "\n".join([*steps, "exit $status"]), status=status).stderr


FILL = "cat /dev/zero > disk/filler 2>/dev/null"


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (FILL, "can't write it: No space left"),
        ("mount -o remount,ro,bind disk", "read-only"),
        (f"{FILL}; truncate -s -4096 disk/filler; export TMPDIR=$PWD/disk", "TMPDIR"),
    ],
)
def test_a_full_or_read_only_disk_loses_no_source(prepare, cause):
    plain = project()
    assert cause in on_a_small_disk(prepare, [*ANNOTATE[:-2], "-j1", "disk"])
    assert {x.name: x.read_bytes() for x in Path("after").iterdir() if x.name != "filler"} == plain


def test_the_wrapper_builds_on_a_full_disk_and_remembers_no_outcome_from_it(monkeypatch):
    project(), monkeypatch.setenv("NEUROVEC_HINT", "16,1"), monkeypatch.setenv("NEUROVEC_LOG", "log")
    prepare = f"{FILL}; truncate -s -4096 disk/filler; export TMPDIR=$PWD/disk"
    command = [CC, "-O2", "-fstack-usage", "-c", "src/a.c"]  # It needs a probe of its own, and so the disk.
    assert not on_a_small_disk(prepare, command, status=0)
    run(*command)
    assert Path("log").read_text().startswith("plain (error: ") and "hinted: " in Path("log").read_text()


def test_a_full_disk_loses_no_model():
    write_together(Path("src"), old := {"weights": b"old", "card": b"old"})
    code = "import pathlib, sys; from neurovec.files import write_together\n"
    code += "try: write_together(pathlib.Path('disk'), {'weights': b'new', 'card': bytes(99999)})\n"
    assert "disk" in on_a_small_disk("", [sys.executable, "-c", code + "except OSError as e: sys.exit(e)"], 1)
    assert {path.name: path.read_bytes() for path in Path("after").iterdir()} == old


def test_each_limit_is_named_and_costs_one_file():
    body = LOOP.partition("\n")[2]
    write("src/deep.c", "void f(int *y, int n) {\n" + "while (n--)\n" * limits.LOOP_DEPTH + body)
    write("src/fatal.c", LOOP.replace("3", "~" * 200_000 + "3"))
    write("src/line.c", "void f(int *y, int n) {" + " " * limits.LINE_BYTES + body)
    write("src/good.c", "void f(int *y, int n) {\n" + "if (y)\n" * 300 + body)
    with write("src/large.c").open("ab") as stream:
        stream.truncate(limits.FILE_BYTES + 1)
    os.mkfifo("pipe.c")
    report = annotate("src", "pipe.c", "-j2", status=2)
    causes = {error["path"]: error["cause"] for error in report["errors"]}
    assert "limit of 64" in causes.pop("src/deep.c") and "limit of 64 MB" in causes.pop("src/large.c")
    assert "nested too deeply" in causes.pop("src/fatal.c") and causes == {
        "pipe.c": "it is not a regular file"
    }
    assert hinted(report) == [("src/good.c", 302)] and "over 4096 bytes" in report["loops"][1]["reason"]


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_odd_names_reach_no_shell_and_nothing_reaches_the_network():
    names = ["-$(touch x) `touch y`.c", "@<script>'\"&.c"]
    for name in names:
        write(f"src/{name}")
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=execve,socket", "-A", "-o", "trace"]
    run(*trace, *NEUROVEC, "explain", "src", "--html", "page.html")
    run(*trace, CC, "-O2", "-c", f"src/{names[0]}", "-o", "a.o")
    run(*trace, *ANNOTATE)
    calls, page = Path("trace").read_text(), Path("page.html").read_text()
    programs = {Path(program).resolve() for program in re.findall(r'execve\("([^"]+)"', calls)}
    assert programs == {Path(program).resolve() for program in (sys.executable, CC, shutil.which(CLANG))}
    assert "AF_INET" not in calls and all(PRAGMA in text for text in sources().values())
    assert (
        "&lt;script&gt;" in page
        and "@<script>" not in page
        and not re.search(r"(src|href)=.?(https?:)?//", page)
    )
