"""LightFM on the hidden items, with a small search on validation data."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightfm import LightFM
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.attributes_tasks import hidden_items
from benchmarks.harness import THREADS, markdown, seconds
from enmf.interactions import Interactions, Vocabulary
from enmf.ranking.cold_start import by_part
from enmf.ranking.factors import Factors
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet

_CHECKS = 5, 10, 15, 20, 30
_TRIALS: list[dict[str, Any]] = [
    {"no_components": 64, "learning_rate": 0.05},
    {"no_components": 64, "learning_rate": 0.1, "user_alpha": 1e-5, "item_alpha": 1e-5},
    {"no_components": 64, "learning_rate": 0.05, "own_vectors": True},
    {"no_components": 128, "learning_rate": 0.05, "user_alpha": 1e-5, "item_alpha": 1e-5},
]
_METHOD = f"""The hidden items of the `attributes` suite, with one run on the test part. The search
is reduced: {len(_TRIALS)} settings of WARP on TF-IDF features, for up to {_CHECKS[-1]} epochs,
on a validation part that hides a fifth of the other items. More epochs might still gain a little.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    rows = [tested(name, data_dir, *_best(name, data_dir)) for name in ("Beauty", "Online Retail")]
    return f"{markdown(pd.DataFrame(rows))}\n{_METHOD}"


def _best(name: str, data_dir: Path) -> tuple[float, int, dict[str, Any]]:
    parts = hidden_items(name, data_dir, validation=True)
    trials = [(ndcg, n, one) for one in _TRIALS for n, ndcg, _ in curve(*parts, _CHECKS, **one)]
    return max(trials, key=lambda trial: trial[0])


def tested(name: str, data_dir: Path, best: float, epochs: int, settings: Any) -> dict[str, str]:
    [(_, ndcg, took)] = curve(*hidden_items(name, data_dir), [epochs], **settings)
    return {
        "Data": name,
        "Settings": f"{settings}, {epochs} epochs",
        "Validation NDCG@20": f"{best:.4f}",
        "Test NDCG@20": f"{ndcg:.4f}",
        "Training": f"{took:.3g} s",
    }


def curve(
    train: Interactions,
    test: Interactions,
    table: pd.DataFrame,
    checks: Any,
    own_vectors: bool = False,
    **settings: Any,
) -> Iterator[tuple[int, float, float]]:
    """The epochs, the hidden items' NDCG@20, and the seconds of training so far.

    With `own_vectors`, each known item has a vector of its own beside those of its features.
    """
    known, items = len(train.items), train.items.extended(Vocabulary(table.iloc[:, 0]))
    texts = table.iloc[:, 1].fillna("").to_numpy()[Vocabulary(table.iloc[:, 0]).codes_of(items)]
    features = TfidfVectorizer(min_df=2, dtype=np.float32).fit_transform(texts)
    if own_vectors:
        features = sparse.hstack([features, sparse.eye(len(items), known, dtype="f")], "csr")
    data = TrainingSet.of(train.reindexed(train.users, items))
    likes = sparse.coo_matrix(data.positives.matrix()[:, :known], dtype=np.float32)
    model, took = LightFM(loss="warp", random_state=0, **settings), 0.0
    for epochs, more in zip(checks, np.diff(checks, prepend=0).tolist(), strict=True):
        options = {"item_features": features[:known], "epochs": more, "num_threads": THREADS}
        took += seconds(partial(model.fit_partial, likes, **options))
        biases, vectors = model.get_item_representations(features)
        users = np.pad(model.user_embeddings, [(0, 0), (0, 1)], constant_values=1)
        scorer = Factors(users, np.column_stack([vectors, biases]))
        returning = test.take(data.users.codes_of(test.users)[test.user_codes] >= 0)
        found = by_part(data, scorer, lambda _: Scorer(), returning, None, ["ndcg@20"])
        yield epochs, found.loc["new items", "ndcg@20"], took
