"""Score translators on functions that they didn't learn from."""

import functools
import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import sacrebleu
import torch

from neurovec.embeddings.ir_words import words_of
from neurovec.ir.choices import Level
from neurovec.ir.translation import compiler
from neurovec.ir.translation.behaviour import Checker, Outcome
from neurovec.ir.translation.function import Function
from neurovec.ir.translation.model import Translator
from neurovec.ir.translation.pairs import Pair
from neurovec.tables import markdown_table

_DEFINITION = re.compile(r"^define.*?(?:^\}|\Z)", re.MULTILINE | re.DOTALL)


class Score(NamedTuple):
    level: Level
    right_tokens: int
    tokens: int
    is_exact: bool
    predicted: str
    expected: str
    """Both texts are the function alone, in LLVM's own notation."""
    is_valid: bool
    outcome: Outcome


@torch.no_grad()
def score_pair(model: Translator, pair: Pair, width: int, checker: Checker) -> Score:
    function, (rows,) = Function(pair.text), model.rows([pair.level], [pair.source], [pair.target])
    logits, tokens = model.guesses([rows])
    found = model.translate(function, pair.level, width, functools.partial(compiler.accepts, checker.clang))
    truth = model.notation.module(function, pair.level, pair.target)
    predicted, expected = (
        " ".join(words_of("".join(_DEFINITION.findall(module)))) for module in (found.module, truth)
    )
    return Score(
        pair.level,
        int((logits.argmax(1) == tokens).sum()),
        len(rows[1]) - 1,
        found.target == pair.target,
        predicted,
        expected,
        found.is_valid,
        checker.check(function, found.module if found.is_valid else None),
    )


def markdown(scores: Mapping[str, tuple[Translator, Sequence[Score]]]) -> str:
    columns = ["Model", "Preprocessed", "Level", "Limit", "Functions", "Token accuracy", "Exact", "BLEU"]
    rows = []
    for name, (model, every) in scores.items():
        for level in Level:
            if not (own := [score for score in every if score.level == level]):
                continue
            tested = [score.outcome is Outcome.SAME for score in own if score.outcome is not Outcome.UNTESTED]
            texts = [score.predicted for score in own], [[score.expected for score in own]]
            rows.append(
                [
                    *(name, "Yes" if model.notation.is_preprocessed else "No", f"-O{level}"),
                    *(f"{model.limit} tokens", str(len(own))),
                    f"{sum(score.right_tokens for score in own) / sum(score.tokens for score in own):.1%}",
                    f"{fmean(score.is_exact for score in own):.1%}",
                    f"{sacrebleu.corpus_bleu(*texts, tokenize='none', force=True).score:.1f}",
                    f"{fmean(score.is_valid for score in own):.1%}",
                    f"{fmean(tested):.1%} of {len(tested)}" if tested else "None could be run",
                ]
            )
    return markdown_table([*columns, "Assembles", "Behaves like the C"], rows)
