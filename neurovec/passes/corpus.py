"""Load a corpus of modules, and process it with a pool of workers."""

import functools
import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from neurovec import cache
from neurovec.errors import NeurovecError, shown
from neurovec.passes.evaluator import Evaluator
from neurovec.passes.inputs import IR_SUFFIXES, Source, find_source
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Builds
from neurovec.workers import Track

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Sample:
    name: str
    ir: bytes = field(repr=False)
    source: Source = field(compare=False)

    @functools.cached_property
    def digest(self) -> bytes:
        return cache.digest(self.ir)


@dataclass(frozen=True)
class WorkerPool:
    clang: Clang
    jobs: int
    track: Track

    def map(self, work: Callable[[Evaluator, T], R], items: Sequence[T], label: str) -> Iterator[R]:
        """Yield the results in order. Each call of `work` has an evaluator to itself."""
        evaluators, idle = [Evaluator(self.clang) for _ in range(self.jobs)], queue.SimpleQueue[Evaluator]()
        for evaluator in evaluators:
            idle.put(evaluator)

        def one(item: T) -> R:
            evaluator = idle.get()
            try:
                return work(evaluator, item)
            finally:
                idle.put(evaluator)

        pool = ThreadPoolExecutor(self.jobs)
        try:
            yield from self.track(pool.map(one, items), label, len(items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for evaluator in evaluators:
                evaluator.close()


def load_corpus(
    paths: Sequence[Path],
    builds: Builds,
    flags: Sequence[str],
    workers: WorkerPool,
    say: Callable[[str], None],
) -> list[Sample]:
    """Compile the files to IR, leaving out duplicates and files that don't compile."""
    named: dict[Path, str] = {}
    for path in paths:
        if not path.exists():
            raise NeurovecError(f"{path}: no such file or folder")
        files = (file for file in sorted(path.rglob("*")) if file.suffix in (*IR_SUFFIXES, *SOURCE_LANGUAGES))
        named |= (
            {file: str(file.relative_to(path)) for file in files if file.is_file()}
            if path.is_dir()
            else {path: path.name}
        )

    def read(_: Evaluator, path: Path) -> Sample | None:
        try:
            source = find_source(workers.clang, path, builds, flags)
            return Sample(named[path], source.first_ir(), source)
        except NeurovecError as error:
            say(f"warning: {error}")
            return None

    if len(set(named.values())) < len(named):
        named = {path: str(path) for path in named}
    samples = {sample.ir: sample for sample in workers.map(read, list(named), "Reading") if sample}
    if not samples:
        raise NeurovecError(f"found no C, C++ or LLVM IR that compiles in {', '.join(map(shown, paths))}")
    return list(samples.values())
