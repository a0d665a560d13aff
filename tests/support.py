"""Running neurovec and the compilers, as a user would."""

import atexit
import functools
import ipaddress
import json
import lzma
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests import installed

ROOT = Path(__file__).parent.parent
CASES = Path(__file__).parent / "cases"
CLANGS, CLANG = installed.CLANGS, installed.CLANG
CC, CXX = (Path(sys.executable).with_name(name) for name in ("neurovec-cc", "neurovec-c++"))
LOOP = "void scale(int *y, int n) {\n  for (int i = 0; i < n; i++)\n    y[i] *= 3;\n}\n"
SUM = """float sum(const float *x, int n) {
  float s = 0;
  for (int i = 0; i < n; i++) s += x[i];
  return s;
}
"""
PRAGMA = b"#pragma clang loop"

IS_X86 = platform.machine() == "x86_64"
HAS_AVX2 = IS_X86 and "avx2" in Path("/proc/cpuinfo").read_text()
x86_only = pytest.mark.skipif(not IS_X86, reason="it rests on LLVM's choices for x86-64")

_FIRST_ENVIRONMENT = dict(os.environ)
_PIPELINE = (
    "islpy",
    "neurovec.api",
    "neurovec.wrapper.analysis",
    "neurovec.wrapper.hinted",
    "neurovec.frontend.tree_reader",
    "neurovec.frontend.dependencies",
    "neurovec.pipeline.describe",
    "neurovec.pipeline.folding",
    "neurovec.pipeline.trial",
    "neurovec.codegen.inline",
)
# Ray may be imported only inside a session. Any optimizer of torch's imports its compiler.
_LEARNING = (*_PIPELINE, "neurovec.train.run", "torch._dynamo", "gensim.models")


def run(*command, status=0, env=None, **options):
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env=os.environ | (env or {}),
        **options,
    )
    return _checked(done, status)


def _checked(done, status):
    assert status is None or done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def neurovec(*arguments, status=0, env=None, **options):
    """It runs in a fork, unless `env` or another option needs Python to start afresh."""
    if options or _changes_start_up(env):
        return run(sys.executable, "-m", "neurovec", *arguments, status=status, env=env, **options)
    is_learning = arguments[:1] in (("train",), ("evaluate",), ("ir",))
    return _forked(_LEARNING if is_learning else _PIPELINE, ("neurovec", *arguments), status, env)


def run_compiler(compiler, *arguments, status=0, env=None, **options):
    """Like `run`, but the wrapper is a fork. A test of the wrapper as a process uses `run`."""
    if options or _changes_start_up(env) or compiler not in (CC, CXX):
        return run(compiler, *arguments, status=status, env=env, **options)
    return _forked(_PIPELINE, (compiler, *arguments), status, env)


def _changes_start_up(env):
    changed = (os.environ | (env or {})).items() - _FIRST_ENVIRONMENT.items()
    return any(name.startswith(("PYTHON", "LC_", "LANG", "LD_")) for name, _ in changed)


def _forked(preloaded, command, status, env):
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        request = {
            "command": list(map(str, command)),
            "folder": str(Path.cwd()),
            "environment": {name: str(value) for name, value in (os.environ | (env or {})).items()},
            "stdout": stdout.name,
            "stderr": stderr.name,
        }
        server = _fork_server(preloaded)
        print(json.dumps(request), file=server.stdin, flush=True)
        returncode = int(server.stdout.readline())
        texts = (Path(file.name).read_text("utf-8", "surrogateescape") for file in (stdout, stderr))
        return _checked(subprocess.CompletedProcess(command, returncode, *texts), status)


@functools.cache
def _fork_server(preloaded):
    command = [sys.executable, "-m", "tests.fork_server", *preloaded]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # A test finds the processes that it started by their TMPDIR, and a server outlives it.
    environment = {name: value for name, value in os.environ.items() if name != "TMPDIR"}
    server = subprocess.Popen(command, cwd=ROOT, env=environment, **pipes, text=True)
    atexit.register(server.communicate)
    return server


def interruptible(command, **options):
    """A job in the background inherits an ignored SIGINT."""

    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, **pipes, text=True, preexec_fn=heed_interrupts, **options)


def run_on_loopback(*command, **options):
    """Where it can, with no other network, and checking every address that is bound or dialled."""
    isolate = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or run(*isolate, "true", status=None).returncode:
        isolate = []
    if not shutil.which("strace"):
        return run(*isolate, *command, **options)
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto,sendmsg", "-o", "trace"]
    done = run(*isolate, *trace, *command, **options)
    found = re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"', Path("trace").read_text())
    assert found and all(ipaddress.ip_address(address).is_loopback for address in found), set(found)
    return done


def recorded(count, cpu="icelake", name="m.jsonl"):
    """A file with the first of the measurements that the default model was made from."""
    with lzma.open(ROOT / "benchmarks" / "data" / f"synthetic-{cpu}.jsonl.xz") as stream:
        return write(name, b"".join(next(stream) for _ in range(count)))


def annotate(*arguments, hint="16,1", **options):
    """The JSON report."""
    policy = ["--hint", hint] if hint else []
    return json.loads(neurovec("annotate", "--format", "json", *policy, *arguments, **options).stdout)


def hinted(report):
    return [(loop["path"], loop["line"]) for loop in report["loops"] if loop["hints"]]


def write(name, text=LOOP):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def behaviour(compiler, source, *flags):
    """The exit status and output of the program that `source` builds."""
    run_compiler(compiler, *flags, source, "-lm", "-o", "program")
    done = run("./program", status=None)
    return done.returncode, done.stdout


def active_hints(compiler, source, *flags):
    return run(compiler, "-E", *flags, source).stdout.count(PRAGMA.decode())
