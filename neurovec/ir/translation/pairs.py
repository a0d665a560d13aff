"""Build the parallel corpus, which pairs a function with its IR, both as words separated by spaces."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from neurovec import cache
from neurovec.embeddings import ir_preprocess
from neurovec.embeddings.ir_words import words_of
from neurovec.ir.choices import Level
from neurovec.ir.translation import compiler, restore
from neurovec.ir.translation.function import Function
from neurovec.toolchain.clang import Clang

CHUNK = 200


class Pair(NamedTuple):
    text: str
    level: Level
    source: str
    target: str


@dataclass(frozen=True)
class Notation:
    is_preprocessed: bool = True

    def source(self, function: Function, level: Level) -> str:
        return " ".join(function.read(level, self.is_preprocessed)[0])

    def pair(self, function: Function, level: Level, module: str) -> Pair:
        words, constants = function.read(level, self.is_preprocessed)
        if self.is_preprocessed:
            target = ir_preprocess.preprocessed(module, constants)
        else:
            target = ir_preprocess.raw(module)
        return Pair(function.text, level, " ".join(words), " ".join(target))

    def module(self, function: Function, level: Level, target: str) -> str:
        """Turn the model's output into a module, with placeholders for names."""
        if not self.is_preprocessed:
            return restore.from_raw(words_of(target))
        return restore.from_preprocessed(words_of(target), function.read(level)[1])


def pairs_of(clang: Clang, notation: Notation, texts: Sequence[str]) -> list[Pair]:
    """Make a pair at each level for every text that compiles. The pairs are cached."""
    key = cache.key("pairs", clang.version, notation, texts)
    if (stored := cache.load(key)) is not None:
        return msgspec.json.decode(zlib.decompress(stored), type=list[Pair])
    found: list[Pair] = []
    for level in Level:
        modules = compiler.modules(clang, texts, level)
        compiled = [(text, module) for text, module in zip(texts, modules, strict=True) if module]
        found += [notation.pair(Function(text), level, module) for text, module in compiled]
        texts = [text for text, _ in compiled]
    cache.save(key, zlib.compress(msgspec.json.encode(found)))
    return found
