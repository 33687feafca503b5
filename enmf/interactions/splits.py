"""Which rows a split holds out, and which rows a minimum-count filter keeps."""

import numbers
from typing import TYPE_CHECKING

import numpy as np

from enmf.errors import InputError
from enmf.interactions.repeats import last_of_each, pick
from enmf.support.arrays import Array, Mask

if TYPE_CHECKING:
    from enmf.interactions.log import Interactions


def last_rows(log: "Interactions", by: str, seed: int) -> Mask:
    """The last liked row of each user who has two or more."""
    order: Array | None
    if by == "time":
        if log.times is None:
            raise InputError("this log has no times; split it with by='random' or by='row'")
        order = log.times
    elif by == "random":
        order = _generator(seed).random(len(log))
    elif by == "row":
        order = None
    else:
        raise InputError(f"by must be 'time', 'row' or 'random', not {by!r}")

    rows = None if log.liked is None else np.flatnonzero(log.liked)
    users = log.user_codes if rows is None else log.user_codes[rows]
    last = last_of_each(users, len(log.users), order if rows is None else pick(order, rows))
    last = last[np.bincount(users, minlength=len(log.users)) > 1]
    return mask_of(last if rows is None else rows[last], len(log))


def random_rows(total: int, share: float, seed: int) -> Mask:
    """The given share of `total` rows, rounded so that neither side is empty."""
    if not isinstance(share, numbers.Real) or not 0 < share < 1:
        raise InputError(f"the share to hold out must lie between 0 and 1, not {share!r}")
    if total < 2:
        raise InputError(f"a random split needs two or more interactions; this log has {total}")
    count = min(max(round(share * total), 1), total - 1)
    return mask_of(_generator(seed).choice(total, count, replace=False, shuffle=False), total)


def mask_of(rows: Array, total: int) -> Mask:
    mask = np.zeros(total, bool)
    mask[rows] = True
    return mask


def frequent_rows(log: "Interactions", min_user: int, min_item: int, repeat: bool) -> Mask:
    """The rows left after dropping rare items and then rare users."""
    if not all(isinstance(least, numbers.Integral) for least in (min_user, min_item)):
        raise InputError(f"min_user and min_item must be whole numbers: {min_user!r}, {min_item!r}")
    kept = np.ones(len(log), bool)
    while True:
        before = np.count_nonzero(kept)
        for codes, least in ((log.item_codes, min_item), (log.user_codes, min_user)):
            if least > 1:
                kept &= (np.bincount(codes[kept], minlength=max(log.shape)) >= least)[codes]
        if not kept.any():
            raise InputError(f"min_user={min_user} and min_item={min_item} leave no interaction")
        if not repeat or np.count_nonzero(kept) == before:
            return kept


def _generator(seed: int) -> np.random.Generator:
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}")
    return np.random.default_rng(seed)
