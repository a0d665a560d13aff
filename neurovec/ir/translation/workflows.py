"""Train a translator on C sources, and score translators on other sources."""

import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch

from neurovec import cache, cards
from neurovec.checkpoint import Checkpoint
from neurovec.errors import NeurovecError, counted
from neurovec.ir.trainer import Trainer
from neurovec.ir.translation import behaviour, scores, training
from neurovec.ir.translation.corpus import CorpusBuilder
from neurovec.ir.translation.model import DEFAULT_MODEL, Translator
from neurovec.toolchain.database import Builds
from neurovec.train.reporter import Reporter


def train(
    paths: Sequence[Path],
    builds: Builds,
    builder: CorpusBuilder,
    output: Path,
    settings: training.Settings,
    seed: int,
    reporter: Reporter,
) -> None:
    """Train on the sources' short functions and on generated ones, and save the model in `output`."""
    if (output / cards.CARD).exists():
        Translator.load(output)  # Any other model there isn't ours to replace.
    output.mkdir(parents=True, exist_ok=True)
    real = builder.real(paths, builds, settings.limit)
    if not (pairs := builder.pairs(training.with_generated(real, settings, seed), settings.notation)):
        raise NeurovecError("none of those functions compiles alone")
    run = cache.key([pair.target for pair in pairs], settings, seed)
    trainer = Trainer(Checkpoint(output, run), reporter.progress, seed)
    sizes = f"{counted(len(real), 'real function')}, and {counted(len(pairs), 'pair')} in all"
    reporter.say(f"Training on the {trainer.device.type.upper()}, with {sizes}.")
    torch.set_flush_denormal(True)  # A confident softmax is full of them, and a CPU is slow with those.
    model = training.trained(pairs, settings, trainer)
    model.about = {"real": len(real), "pairs": len(pairs), "clang": builder.clang.version, "seed": seed}
    in_the_card = "shape", "notation", "limit"
    model.about |= {name: value for name, value in asdict(settings).items() if name not in in_the_card}
    model.save(output)
    trainer.checkpoint.clear()


def evaluate(
    paths: Sequence[Path],
    builds: Builds,
    builder: CorpusBuilder,
    folders: Sequence[Path],
    count: int,
    beam: int,
    reporter: Reporter,
) -> str:
    """Return a table of the models' scores on up to `count` functions that none of them learnt from."""
    named = {str(folder): folder for folder in folders} or {"shipped": DEFAULT_MODEL}
    models = {name: Translator.load(folder) for name, folder in named.items()}
    real = builder.real(paths, builds, min(model.limit for model in models.values()))
    learnt = frozenset[int]().union(*(model.fingerprints for model in models.values()))
    fresh = [function for function in real if function.fingerprint not in learnt]
    total = counted(len(real), "distinct function")
    reporter.say(f"Of {total}, {len(real) - len(fresh)} are like ones in training.")
    if not fresh:
        raise NeurovecError("no function is left to score")
    chosen, scored = random.Random(0).sample(fresh, min(count, len(fresh))), {}
    corpora = {name: builder.pairs(chosen, model.notation) for name, model in models.items()}
    torch.set_num_threads(1)
    with behaviour.checker(builder.clang) as checker:
        pool = ThreadPoolExecutor(builder.jobs)
        try:
            for name, pairs in corpora.items():
                found = pool.map(partial(scores.score_pair, models[name], width=beam, checker=checker), pairs)
                shown = reporter.track(found, f"Translating with {name}", len(pairs))
                scored[name] = models[name], list(shown)
        finally:
            pool.shutdown(cancel_futures=True)
    return scores.markdown(scored)
