"""Which rows a split holds out, and which rows a minimum-count filter keeps."""

import numbers

import numpy as np

from enmf.errors import InputError, Option
from enmf.interactions.repeats import last_of_each, pick
from enmf.interactions.rows import Rows, mask_of
from enmf.support.arrays import Array, Ints, Mask

_RANDOM_SHARE = 0.1
_BY_CHANCE, _BY_ROW = Option("by", "random"), Option("by", "row")


def times_of(log: Rows) -> Ints:
    if log.times is None:
        raise InputError("this log has no times; use split_random, or split_last with ", _BY_CHANCE)
    return log.times


def targets(log: Rows) -> Mask | None:
    """The rows that a list should foretell; None for all."""
    if log.consumed is None or log.liked is None:
        return log.liked if log.consumed is None else log.consumed
    return log.liked & log.consumed


def last_targets(log: Rows) -> Ints:
    """The time of each user's last target; the least int64 if there is none."""
    users, times = log.user_codes, times_of(log)
    if (rows := targets(log)) is not None:
        users, times = users[rows], times[rows]
    last = np.full(len(log.users), np.iinfo(np.int64).min)
    np.maximum.at(last, users, times)
    return last


def last_baskets(events: Rows) -> Ints:
    """The time of each user's last target, if they liked something before it; else never."""
    starts = last_targets(events)
    earlier = times_of(events) < starts[events.user_codes]
    users = events.user_codes[earlier if events.liked is None else earlier & events.liked]
    return np.where(mask_of(users, len(events.users)), starts, np.iinfo(np.int64).max)


def random_rows_of_users(log: Rows, seed: int) -> Mask:
    """About a tenth of each user's rows: at least one target, and never every liked row."""
    draws = _generator(seed).random(len(log), np.float32)
    held: Mask = draws > 1 - _RANDOM_SHARE
    held[_last_among(log, targets(log), draws)] = True
    held[_last_among(log, log.liked, np.negative(draws, out=draws))] = False
    return held


def _last_among(log: Rows, among: Mask | None, order: Array | None) -> Ints:
    """The row that is last by `order` among these, of each user who has one."""
    rows = None if among is None else np.flatnonzero(among)
    users = log.user_codes if rows is None else log.user_codes[rows]
    last = last_of_each(users, len(log.users), order if rows is None else pick(order, rows))
    return last[last >= 0] if rows is None else rows[last[last >= 0]]


def last_rows(log: Rows, by: str, seed: int) -> Mask:
    """The last target of each user who has two or more liked rows."""
    order: Array | None
    if by == "time":
        if log.times is None:
            raise InputError("this log has no times; split it with ", _BY_CHANCE, " or ", _BY_ROW)
        order = log.times
    elif by == "random":
        order = _generator(seed).random(len(log))
    elif by == "row":
        order = None
    else:
        raise InputError(f"by must be 'time', 'basket', 'row' or 'random', not {by!r}")

    liked = log.user_codes if log.liked is None else log.user_codes[log.liked]
    last = _last_among(log, targets(log), order)
    return mask_of(last[np.bincount(liked)[log.user_codes[last]] > 1], len(log))


def random_rows(total: int, share: float, seed: int) -> Mask:
    """The given share of `total` rows, rounded so that neither side is empty."""
    if not isinstance(share, numbers.Real) or not 0 < share < 1:
        raise InputError(f"the share to hold out must lie between 0 and 1, not {share!r}")
    if total < 2:
        raise InputError(f"a random split needs two or more interactions; this log has {total}")
    count = min(max(round(share * total), 1), total - 1)
    return mask_of(_generator(seed).choice(total, count, replace=False, shuffle=False), total)


def frequent_rows(log: Rows, min_user: int, min_item: int, repeat: bool) -> Mask:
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
            options = Option("min_user", min_user), " and ", Option("min_item", min_item)
            raise InputError(*options, " leave no interaction")
        if not repeat or np.count_nonzero(kept) == before:
            return kept


def _generator(seed: int) -> np.random.Generator:
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}")
    return np.random.default_rng(seed)
