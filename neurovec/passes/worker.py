"""The process that holds libLLVM. A pass that crashes or hangs ends it, and nothing else."""

import contextlib
import resource
import signal
import sys
import time
from multiprocessing.connection import Connection

from neurovec.errors import NeurovecError
from neurovec.passes.bench import Bench
from neurovec.passes.llvm import Library, LLVMError
from neurovec.passes.measured import ObjectSize

_MEMORY_BYTES = 8 << 30
_NOT_LOADED = (".comment", ".crel", ".debug", ".group", ".llvm", ".note", ".rel", ".strtab", ".symtab")


def serve(connection: Connection) -> None:
    """An answer is a result, and the CPU time so far."""
    llvm, benches = None, dict[int, Bench]()
    while True:
        clang, key, verb, arguments, seconds = connection.recv()
        signal.setitimer(signal.ITIMER_PROF, seconds)
        result: object = None
        try:
            llvm = llvm or Library(clang)
            if verb == "open":
                benches[key] = Bench(llvm, *arguments)
            elif verb == "close":
                benches.pop(key).close()
            elif verb == "object_size":
                result = _object_size(llvm, *arguments)
            else:
                result = getattr(benches[key], verb)(*arguments)
        except (LLVMError, KeyError, ValueError, NeurovecError) as error:
            result = NeurovecError(str(error))
        connection.send((result, time.process_time()))


def _object_size(llvm: Library, contents: bytes) -> ObjectSize:
    sizes = [(name, size) for name, size in llvm.section_sizes(contents) if not name.startswith(_NOT_LOADED)]
    code = sum(size for name, size in sizes if name.startswith((".text", ".ltext")))
    return ObjectSize(code, sum(size for _, size in sizes) - code, llvm.symbols_in_no_section(contents))


def main() -> None:
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
