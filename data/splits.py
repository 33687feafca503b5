"""The splits on which the papers' tables are computed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from data import catalogue
from enmf.errors import InputError

if TYPE_CHECKING:
    from enmf.interactions import Interactions

_VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Split:
    """Three disjoint parts of a log, which unpack as `train, validation, test`.

    Settings are chosen by training on `train` and scoring `validation`. The model that is scored
    on `test` trains on `final_train`: `train`, with `validation` put back if the protocol does so.
    """

    train: Interactions
    validation: Interactions
    test: Interactions
    put_back: bool = True

    @property
    def final_train(self) -> Interactions:
        return self.train.concat(self.validation) if self.put_back else self.train

    def __iter__(self) -> Iterator[Interactions]:
        return iter((self.train, self.validation, self.test))


def ranking_split(name: str, log: Interactions, split: str = "paper", seed: int = 0) -> Split:
    """One test item and one validation item a user, for the ENMF paper's tables.

    "paper" is the split that matches the printed numbers: the user's last row on ML-1M, a random
    item elsewhere. "time" is the one that the paper's text describes: the latest item, with the
    one before it never trained on.
    """
    if split not in ("paper", "time"):
        raise InputError(f"split must be 'paper' or 'time', not {split!r}")
    if split == "time" and log.times is None:
        raise InputError(f"{name} has no times, so it has only split='paper'")
    by = "time" if split == "time" else "row" if name == "ml-1m" else "random"
    rest, test = log.split_last(by, seed)
    return Split(*rest.split_last(by, seed + 1), test, put_back=split == "paper")


def rating_split(log: Interactions, test_share: float = 0.1, seed: int = 0) -> Split:
    """A random share of the ratings for testing, and a tenth of the others for validation."""
    return _with_validation(*log.split_random(test_share, seed), seed)


def u1_split(data_dir: catalogue.Folder = None, seed: int = 0) -> Split:
    """ML-100K's fixed `u1` split; `seed` draws a tenth of its training part for validation."""
    return _with_validation(*_published("ml-100k", data_dir, "u1.test", 20_000, "table"), seed)


def gowalla_split(data_dir: catalogue.Folder, seed: int = 0) -> Split:
    """LightGCN's split of Gowalla; `seed` draws a tenth of its training part for validation."""
    return _with_validation(*_published("gowalla", data_dir, "test.txt", 217_242, "lists"), seed)


def _with_validation(rest: Interactions, test: Interactions, seed: int) -> Split:
    return Split(*rest.split_random(_VALIDATION_SHARE, seed + 1), test)


def _published(
    name: str, data_dir: catalogue.Folder, test_file: str, size: int, format: str
) -> tuple[Interactions, Interactions]:
    """A data set's rows outside and inside a file of test pairs."""
    import numpy as np

    from data.loaders import read_log

    log, path = catalogue.load(name, data_dir), catalogue.locate(name, data_dir) / test_file
    test = read_log(path, format=format).reindexed(log.users, log.items)
    everything, tested = (
        part.user_codes.astype(np.int64) * len(log.items) + part.item_codes for part in (log, test)
    )
    held = np.isin(everything, tested, assume_unique=True)
    if held.sum() != size:
        raise InputError(f"{path} holds {held.sum():,} of the data set's pairs instead of {size:,}")
    return log.take(~held), log.take(held)
