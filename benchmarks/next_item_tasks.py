"""The tests of what users do next, for the three `next_item` suites."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import enmf
from data import splits
from enmf.interactions import Interactions

_FILES = {
    "Online Retail": "online-retail/online_retail.csv.gz",
    "Beauty": "amazon-beauty/interactions.csv.gz",
    "Sports": "amazon-sports/interactions.csv.gz",
    "ML-1M": "ml-1m-sasrec/interactions.csv.gz",
}


class Task(NamedTuple):
    name: str
    train: Interactions
    test: Interactions
    holdout: str = "auto"
    metric: str = "ndcg@10"
    settings: tuple[tuple[str, Any], ...] = ()

    def fitted(self, name: str, **settings: Any) -> Any:
        declared = enmf.registry.model_class(name).declared
        wanted = {"holdout": self.holdout, **dict(self.settings), **settings}
        model = enmf.create(name, **{key: one for key, one in wanted.items() if key in declared})
        model.fit(self.train.without_idle_ids(), verbose=0)
        return model

    def scores(self, model: Any) -> dict[str, float]:
        """By the name of the test. A log with repeats is tested with and without them."""
        kinds = {self.name: True}
        if self.train.repeats is not None and self.holdout == "auto":
            kinds = {f"{self.name}, all purchases": False, f"{self.name}, new items": True}
        return {
            name: model.evaluate(self.test, metrics=[self.metric], exclude_seen=seen)[1]
            for name, seen in kinds.items()
        }


def by_date(name: str, days: int, data_dir: Path) -> Task:
    [parts] = Interactions.read(data_dir / _FILES[name]).backtest(1, f"{days}d")
    return Task(f"{name}, last {days} days", *parts)


def last_row(name: str, data_dir: Path, *, shuffled: bool = False) -> Task:
    """`shuffled` puts the rows that share a time in a random order, and not in the file's."""
    log = Interactions.read(data_dir / _FILES[name])
    if shuffled:
        log = log.take(np.random.default_rng(0).permutation(len(log)))
    return Task(f"{name}, last row{', ties shuffled' * shuffled}", *log.split_last(), "last")


def gowalla(data_dir: Path, dim: int) -> Task:
    split, name = splits.gowalla_split(data_dir), f"Gowalla, d = {dim}"
    return Task(name, split.final_train, split.test, metric="recall@20", settings=(("dim", dim),))


def all_tasks(data_dir: Path) -> Iterator[Task]:
    yield by_date("Online Retail", 14, data_dir)
    for name in "Beauty", "Sports":
        yield by_date(name, 90, data_dir)
    for name in "Beauty", "Sports", "ML-1M":
        yield last_row(name, data_dir)
    for name in "Beauty", "Sports":
        yield last_row(name, data_dir, shuffled=True)
    yield gowalla(data_dir, 256)
