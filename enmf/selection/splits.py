"""The data that a search or a comparison holds out when it is given none."""

import logging
import numbers
from typing import Any

import numpy as np

from enmf.errors import InputError
from enmf.evaluation.metrics import OF_ERRORS
from enmf.interactions import Interactions, holdout

logger = logging.getLogger("enmf")

_RATINGS_HELD_OUT = 0.1


def hold_out(log: Interactions, metric: str, seed: int) -> tuple[Interactions, Interactions]:
    """(The rest, the held rows), in the way that suits the metric."""
    if metric in OF_ERRORS:
        rest, held = log.split_random(_RATINGS_HELD_OUT, seed)
        how = f"a random {_RATINGS_HELD_OUT:.0%} of the ratings"
    else:
        rest, held, _, how, _ = holdout.hold_out(log, "last", seed=seed)
    logger.info("Holding out %s", how)
    return rest, held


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
