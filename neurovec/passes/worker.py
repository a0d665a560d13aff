"""These jobs run in the worker process that holds libLLVM. A pass that crashes or hangs ends only that."""

import contextlib
import faulthandler
import functools
import os
import resource
import signal
import time
from pathlib import Path
from typing import Any

from neurovec.errors import NeurovecError
from neurovec.passes.llvm import Library
from neurovec.passes.measured import ObjectSize
from neurovec.passes.optimizer import Optimizer
from neurovec.toolchain.clang import Clang

_MEMORY_BYTES = 8 << 30
_NOT_LOADED = (".comment", ".crel", ".debug", ".group", ".llvm", ".note", ".rel", ".strtab", ".symtab")

_library = functools.cache(Library)
_optimizers: dict[int, Optimizer] = {}


def prepare() -> None:
    """Make a crash quiet, and limit the memory that the process may add to what it inherited."""
    faulthandler.disable()
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError):  # The user's own limit may be lower.
        limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + _MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def serve(
    clang: Clang, key: int, method: str, arguments: tuple[Any, ...], seconds: float
) -> tuple[Any, float]:
    """Answer one request within `seconds` of CPU time. Return the result or error, and the time it took."""
    start = time.process_time()
    result: object = None
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        if method == "open":
            _optimizers[key] = Optimizer(_library(clang), *arguments)
        elif method == "close":
            _optimizers.pop(key).close()
        elif method == "object_size":
            result = _object_size(_library(clang), *arguments)
        else:
            result = getattr(_optimizers[key], method)(*arguments)
    except (KeyError, ValueError, NeurovecError) as error:
        result = NeurovecError(str(error))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return result, time.process_time() - start


def _object_size(llvm: Library, contents: bytes) -> ObjectSize:
    sizes = [(name, size) for name, size in llvm.section_sizes(contents) if not name.startswith(_NOT_LOADED)]
    code = sum(size for name, size in sizes if name.startswith((".text", ".ltext")))
    return ObjectSize(code, sum(size for _, size in sizes) - code, llvm.symbols_in_no_section(contents))
