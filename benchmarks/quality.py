"""Accuracy beside the tuned peers: tuned, with no settings, at large d, and for new users."""

from pathlib import Path

import numpy as np
import pandas as pd

import enmf
from benchmarks.datasets import METRIC, REAL, load_split
from benchmarks.harness import markdown
from benchmarks.peers import PEERS
from benchmarks.settings import MODELS, tuned
from data.splits import Split
from enmf.evaluation.metrics import PER_USER

_SEEDS = 5

_METHOD = f"""Test {METRIC} at d = 64, as the mean of {_SEEDS} seeds (one for `ENMF()`).
The first three have their best settings on validation data. "Lead" is enmf-ls minus the better
peer, with its paired standard error over users. Percentages are against the better peer.
"New users" is the {METRIC} of users who are left out of training (three tenths, one at a time)
and served by `recommend_for`, as a share of what they get when they are trained on.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    splits = {name: load_split(name, data_dir) for name in REAL}
    table = pd.DataFrame([_compare(name, split) for name, split in splits.items()])
    return f"{markdown(table)}\n{_METHOD}\n{_wide(splits['gowalla'])}"


def _per_user(model: enmf.Recommender, split: Split) -> pd.Series:
    model.fit(split.final_train, verbose=0)
    return enmf.evaluate(model, split.test, metrics=[METRIC]).per_user[METRIC]


def _compare(name: str, split: Split) -> dict[str, str]:
    def mean(models: list[enmf.Recommender]) -> pd.Series:
        return sum(_per_user(model, split) for model in models) / len(models)

    scores = {m: mean([tuned(m, name, seed=seed) for seed in range(_SEEDS)]) for m in MODELS}
    best = max((scores[peer] for peer in PEERS), key=np.mean)
    lead = scores["enmf-ls"] - best
    row = {"Data": name} | {model: f"{score.mean():.4f}" for model, score in scores.items()}
    row["Lead"] = f"{lead.mean():+.4f} ± {lead.sem():.4f}"
    untuned = {
        "`LeastSquaresENMF()`": mean([enmf.LeastSquaresENMF(seed=seed) for seed in range(_SEEDS)]),
        "`ENMF()`": mean([enmf.ENMF()]),
    }
    for label, score in untuned.items():
        row[label] = f"{score.mean():.4f} ({score.mean() / best.mean() - 1:+.1%})"
    return row | {"New users": f"{_newcomers(split, untuned['`LeastSquaresENMF()`']):.1%}"}


def _newcomers(split: Split, when_trained: pd.Series) -> float:
    """Each of three tenths of the users is left out in turn."""
    log, test = split.final_train, split.test.to_frame()[["user", "item"]].assign(hit=True)
    served, trained = 0.0, 0.0
    for tenth in range(3):
        new = log.user_codes % 10 == tenth
        model = enmf.LeastSquaresENMF()
        model.fit(log.take(~new), verbose=0)
        lists = model.recommend_for(log.take(new), k=100).merge(test, "left")
        hits = lists.pivot(index="user", columns="rank", values="hit").notna()
        hits = hits[hits.index.isin(when_trained.index)]
        relevant = test["user"].value_counts()[hits.index].to_numpy()
        served += float(PER_USER["ndcg"](hits.to_numpy(), relevant, 100).sum())
        trained += when_trained[hits.index].sum()
    return served / trained


def _wide(split: Split) -> str:
    model = tuned("enmf-ls", "gowalla-wide")
    model.fit(split.final_train, verbose=0)
    result = enmf.evaluate(model, split.test, metrics=["recall@20", "ndcg@20"])
    return (
        f"Gowalla's published split with d = {model.dim} and settings chosen on a tenth of the "
        f"training file: Recall@20 {result['recall@20']:.4f}, NDCG@20 {result['ndcg@20']:.4f}.\n"
    )
