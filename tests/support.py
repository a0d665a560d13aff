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

ROOT = Path(__file__).parent.parent
CASES = Path(__file__).parent / "cases"
CLANGS = [name for name in ("clang-14", "clang-19", "clang-22") if shutil.which(name)] or ["clang"]
CLANG = "clang-19" if "clang-19" in CLANGS else CLANGS[-1]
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


def neurovec(*arguments, status=0, **options):
    """The commonest commands run in a fork. With `env` or another option, Python starts afresh."""
    if options or not arguments or arguments[0] not in ("annotate", "strip", "explain", "stats", "rewrite"):
        return run(sys.executable, "-m", "neurovec", *arguments, status=status, **options)
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        request = {
            "arguments": list(map(str, arguments)),
            "folder": str(Path.cwd()),
            "environment": dict(os.environ),
            "stdout": stdout.name,
            "stderr": stderr.name,
        }
        server = _fork_server()
        print(json.dumps(request), file=server.stdin, flush=True)
        returncode = int(server.stdout.readline())
        texts = (Path(file.name).read_text("utf-8", "surrogateescape") for file in (stdout, stderr))
        return _checked(subprocess.CompletedProcess(arguments, returncode, *texts), status)


@functools.cache
def _fork_server():
    command = [sys.executable, "-m", "tests.fork_server"]
    server = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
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
    run(compiler, *flags, source, "-lm", "-o", "program")
    done = run("./program", status=None)
    return done.returncode, done.stdout


def active_hints(compiler, source, *flags):
    return run(compiler, "-E", *flags, source).stdout.count(PRAGMA.decode())
