"""The splits on which the papers' tables are computed."""

from typing import NamedTuple

from enmf.errors import InputError
from enmf.interactions import Interactions


class Split(NamedTuple):
    """Three disjoint parts of a log, which share its IDs and side information.

    Settings are chosen by training on `train` and scoring `validation`. The model that is scored
    on `test` trains on `final_train`.
    """

    train: Interactions
    validation: Interactions
    test: Interactions


def ranking_split(name: str, log: Interactions, split: str = "paper", seed: int = 0) -> Split:
    if split not in ("paper", "time"):
        raise InputError(f"split must be 'paper' or 'time', not {split!r}")
    by = "time" if split == "time" else "row" if name == "ml-1m" else "random"
    rest, test = log.split_last(by, seed)
    return Split(*rest.split_last(by, seed + 1), test)


def rating_split(log: Interactions, test_share: float = 0.1, seed: int = 0) -> Split:
    rest, test = log.split_random(test_share, seed)
    return Split(*rest.split_random(0.1, seed + 1), test)
