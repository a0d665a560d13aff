"""Save and load the model that chooses rewrites. Loading one runs no code."""

import json
from pathlib import Path

import numpy as np

from neurovec import cards, records
from neurovec.agents.inference import Bandit
from neurovec.agents.rewrite_model import RewriteModel
from neurovec.embeddings.rewrites import NestVocabulary
from neurovec.model_card import RewriteCard


def save_rewrite_model(model: RewriteModel, folder: Path) -> None:
    bandit = model.bandit
    networks = {"policy": bandit.policy} | {f"critic{n}": critic for n, critic in enumerate(bandit.critics)}
    names = np.frombuffer(json.dumps(records.to_fields(model.vocabulary)).encode(), np.uint8)
    card = RewriteCard(sorted(model.coverage), bandit.min_confidence, bandit.max_risk, model.about)
    cards.save(folder, cards.flattened(networks), card, exact={"names": names})


def load_rewrite_model(folder: Path) -> RewriteModel:
    with cards.opened(folder, RewriteCard, "a model of rewrites") as (arrays, card):
        vocabulary = records.convert(json.loads(arrays.pop("names").tobytes()), NestVocabulary)
        parts = cards.by_part(arrays)
        bandit = Bandit(parts.pop("policy"), list(parts.values()), card.min_confidence, card.max_risk)
        return RewriteModel(bandit, vocabulary, card.chooses_for, card.about)
