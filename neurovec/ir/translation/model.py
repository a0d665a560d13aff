"""Define the translation model, with its beam search and its files."""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from neurovec import cards
from neurovec.embeddings.ir_vocabulary import FIRST_WORD, Vocabulary, language_token
from neurovec.embeddings.transformer import END, PADDING, Shape, Transformer, padded
from neurovec.ir.choices import Level
from neurovec.ir.translation.function import Function
from neurovec.ir.translation.pairs import Notation

DEFAULT_MODEL = Path(__file__).parent.parent.parent / "models" / "translate"
_WHAT = "a model from `neurovec ir train translate`"
_CHECKS_FOR_A_BEAM = 4

Rows = tuple[Sequence[int], Sequence[int]]
"""A source and a target. Each starts with the target's language, and the target ends with END."""


class Prediction(NamedTuple):
    target: str
    module: str
    """The module has placeholders for names."""
    is_valid: bool


@dataclass(frozen=True)
class _Card:
    shape: Shape
    limit: int
    is_preprocessed: bool
    about: Mapping[str, Any]


class Translator(nn.Module):
    def __init__(self, vocabulary: Vocabulary, shape: Shape, notation: Notation, limit: int) -> None:
        """Build a model for functions of up to `limit` C tokens."""
        super().__init__()
        self.vocabulary, self.notation, self.limit = vocabulary, notation, limit
        self.transformer = Transformer(vocabulary.size, shape, translates=True)
        self.fingerprints: frozenset[int] = frozenset()
        """These identify the functions that it learnt from."""
        self.about: Mapping[str, Any] = {}

    def rows(self, levels: Sequence[Level], sources: Sequence[str], targets: Sequence[str]) -> list[Rows]:
        starts, encode = [language_token(f"<O{level}>") for level in levels], self.vocabulary.encode
        triples = zip(starts, encode(sources), encode(targets), strict=True)
        return [([start, *source], [start, *target, END]) for start, source, target in triples]

    def guesses(self, batch: Sequence[Rows]) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the logits for each target token given the true ones before it, and the tokens."""
        transformer, room = self.transformer, self.transformer.shape.max_length
        sources, targets = (
            padded(side, transformer.bias.device)[:, :room] for side in zip(*batch, strict=True)
        )
        states = transformer.decode(targets[:, :-1], transformer.encode(sources), sources)
        is_real = targets[:, 1:] != PADDING
        return transformer.logits(states[is_real]), targets[:, 1:][is_real]

    @torch.no_grad()
    def translate(
        self, function: Function, level: Level, width: int, accepts: Callable[[str], bool]
    ) -> Prediction:
        """Return the likeliest module that is accepted, or the likeliest of all if none is."""
        source = self.rows([level], [self.notation.source(function, level)], [""])[0][0]
        first = None
        for _, row in zip(range(_CHECKS_FOR_A_BEAM * width), self._finished(source, width), strict=False):
            module = self.notation.module(function, level, target := self.vocabulary.decode(row))
            if accepts(module):
                return Prediction(target, module, True)
            first = first or Prediction(target, module, False)
        return first or Prediction("", "", False)

    def _finished(self, source: Sequence[int], width: int) -> Iterator[list[int]]:
        """Run a beam search, and yield each finished row once no unfinished one is ahead of it.

        Rows are ranked by their likelihood for each token. By the whole, `ret i32 0` can beat a real attempt.
        """
        transformer, room = self.transformer, self.transformer.shape.max_length
        sources = padded([source[:room]], transformer.bias.device)
        states, prefixes, scores = transformer.encode(sources), sources[:, :1], sources.new_zeros(1).float()
        seen, done = list[torch.Tensor](), list[tuple[float, list[int]]]()
        while len(prefixes) and prefixes.shape[1] < room:
            last, seen = transformer.decode_last(prefixes, states, seen)
            totals = scores[:, None] + transformer.logits(last).log_softmax(1)
            totals[:, :END] = totals[:, END + 1 : FIRST_WORD] = -torch.inf
            scores, places = totals.flatten().topk(width)
            parents, tokens = places // totals.shape[1], places % totals.shape[1]
            length = prefixes.shape[1]
            for score, parent in zip(scores[tokens == END].tolist(), parents[tokens == END], strict=True):
                heapq.heappush(done, (-score / length, prefixes[parent, 1:].tolist()))
            scores, parents, tokens = (column[tokens != END] for column in (scores, parents, tokens))
            prefixes = torch.cat([prefixes[parents], tokens[:, None]], 1)
            seen = [cached[parents] for cached in seen]
            while done and len(scores) and -done[0][0] >= scores[0] / length:
                yield heapq.heappop(done)[1]
        yield from (row for _, row in sorted(done))

    def save(self, folder: Path) -> None:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        arrays["vocabulary"] = np.frombuffer(self.vocabulary.description, np.uint8)
        arrays["fingerprints"] = np.array(sorted(self.fingerprints), np.uint32)
        card = _Card(self.transformer.shape, self.limit, self.notation.is_preprocessed, self.about)
        cards.save(folder, arrays, card)

    @classmethod
    def load(cls, folder: Path) -> "Translator":
        with cards.opened(folder, _Card, _WHAT) as (arrays, card):
            vocabulary = Vocabulary(arrays.pop("vocabulary").tobytes())
            model = cls(vocabulary, card.shape, Notation(card.is_preprocessed), card.limit)
            model.fingerprints, model.about = frozenset(arrays.pop("fingerprints").tolist()), card.about
            model.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
            return model.eval()
