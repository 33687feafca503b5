"""The parts of a log that `train`, `tune` and `compare` work on."""

import logging
import numbers
from typing import Any

import numpy as np

from enmf.errors import InputError
from enmf.interactions import Interactions
from enmf.interactions.holdout import Split
from enmf.interactions.rows import mask_of
from enmf.interactions.splits import targets

logger = logging.getLogger("enmf")


def sealed(split: Split, purpose: str, task: str) -> Split:
    """The split as a model would meet it in use, with a note that says what is held out.

    An ID that first occurs in the test part would tell of the future, so the training part loses
    it. The users without a history are set apart: only attributes could tell them from each other.
    """
    train, test, words = split.train, split.test, split.words
    if task == "ranking" and (wanted := targets(test)) is not None:
        test = test.take(wanted)  # Or a sample of its users might be mostly those who only looked.
    returning = mask_of(train.user_codes, len(train.users))[test.user_codes]
    first_timers = None
    if newcomers := len(np.unique(test.user_codes[~returning])):
        test, first_timers = test.take(returning), test.take(~returning)
        words += f", without its {newcomers:,} first-time user{'s' * (newcomers > 1)}"
    if not len(test):
        return split._replace(test=test)
    logger.info("%s: %s", purpose, words)
    train = train if split.kind == "last" else train.without_idle_ids()
    return split._replace(train=train, test=test, first_timers=first_timers)


def usable(split: Split) -> Split:
    """Raise if nothing was held out."""
    if not len(split.test):
        raise InputError(f"nothing can be held out: no user with a history is in {split.words}")
    return split


def some_users(log: Interactions, count: int | None, seed: int = 0) -> Interactions:
    """The rows of at most `count` users, drawn by `seed` alone."""
    users = np.unique(log.user_codes)
    if count is None or len(users) <= count:
        return log
    drawn = np.random.default_rng(seed).choice(users, count, replace=False)
    return log.take(np.isin(log.user_codes, drawn))


def check_counts(least: int, **counts: Any) -> None:
    """Raise unless each count is None or a whole number of at least `least`."""
    for name, count in counts.items():
        if count is not None and not (isinstance(count, numbers.Integral) and int(count) >= least):
            raise InputError(f"{name} must be a whole number, at least {least}, not {count!r}")
