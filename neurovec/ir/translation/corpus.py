"""Gather real functions, and compile a corpus, in worker processes."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurovec.errors import NeurovecError, SourceError
from neurovec.ir.translation import sources
from neurovec.ir.translation.function import Function
from neurovec.ir.translation.pairs import CHUNK, Notation, Pair, pairs_of
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Builds
from neurovec.workers import Track, worker_pool


@dataclass(frozen=True)
class CorpusBuilder:
    clang: Clang
    jobs: int
    track: Track

    def real(self, paths: Sequence[Path], builds: Builds, limit: int) -> list[Function]:
        """Collect the distinct functions that are within the length limit."""
        errors: list[SourceError] = []
        files = [path for path in collect(paths, (), errors) if path.suffix == ".c"]
        if missing := [error for error in errors if any(error.path == path.absolute() for path in paths)]:
            raise missing[0]
        units = [unit for path in files for unit in builds.of(path).units(path)[:1]]
        with worker_pool(self.jobs) as pool:
            found = pool.map(
                functools.partial(sources.for_corpus, self.clang, limit=limit), units, chunksize=8
            )
            texts = dict.fromkeys(
                text for in_unit in self.track(found, "Reading C", len(units)) for text in in_unit
            )
        if not texts:
            raise NeurovecError(f"no C function of up to {limit} tokens was found there, for x86-64")
        return distinct(map(Function, texts))

    def pairs(self, functions: Sequence[Function], notation: Notation) -> list[Pair]:
        chunks = [
            [function.text for function in functions[at : at + CHUNK]]
            for at in range(0, len(functions), CHUNK)
        ]
        with worker_pool(self.jobs) as pool:
            found = pool.map(functools.partial(pairs_of, self.clang, notation), chunks)
            return [pair for in_chunk in self.track(found, "Compiling", len(chunks)) for pair in in_chunk]


def distinct(functions: Iterable[Function]) -> list[Function]:
    return list({function.fingerprint: function for function in functions}.values())
