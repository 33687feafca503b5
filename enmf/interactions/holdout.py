"""The one policy for what to hold out of a log, so that a test foretells what users do next."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from enmf.errors import InputError, Option
from enmf.interactions import periods as calendar
from enmf.interactions import splits
from enmf.interactions.log import Interactions
from enmf.interactions.repeats import unmerged

KINDS = ("auto", "period", "basket", "last", "random")


class Split(NamedTuple):
    """Both parts keep the log's IDs. `test` is empty if nothing can be held out."""

    train: Interactions
    test: Interactions
    kind: str
    """One of `KINDS`, but never "auto"."""
    words: str
    """What was held out, as in "the 14 days from 2024-03-01"."""
    length: int | None = None
    """Of a period, in ticks."""
    first_timers: Interactions | None = None
    """Held-out rows of users without a history, if those were taken out of `test`."""


def hold_out(log: Interactions, by: str = "auto", **options: Any) -> Split:
    """The one split of `hold_outs`.

    >>> from enmf.interactions import demo
    >>> hold_out(demo(), "basket").words
    "each user's last basket"
    """
    (split,) = hold_outs(log, by, **options)
    return split


def hold_outs(
    log: Interactions,
    by: str = "auto",
    *,
    periods: int = 1,
    test_from: Any = None,
    seed: int = 0,
    ratings: bool = False,
) -> Iterator[Split]:
    """A split for each period, oldest first; for the other kinds, one split.

    Args:
        by: "auto" holds out the last period of a log with dates. If too few users come back in
            one, or the times are sequence numbers, it holds out each user's last basket. If no
            order is known, it holds out a random part. "last" is one item of each user.
        periods, test_from: Either of them asks for periods. `test_from` is where the first begins.
        ratings: Test low ratings too, whatever `min_rating` is.
    """
    if by not in KINDS:
        raise InputError(Option("holdout"), f" must be one of {', '.join(KINDS)}, not {by!r}")
    if periods != 1 or test_from is not None:
        if by not in ("auto", "period"):
            given = Option("periods" if test_from is None else "test_from")
            raise InputError(given, " cannot be used with ", Option("holdout", by))
        by = "period"
    if by in ("period", "basket") and log.times is None:
        raise InputError(f"this log has no times, and so no last {by}; see ", Option("time"))
    source = replace(log, min_rating=-np.inf, consumed=None) if ratings else log
    for split in _splits(source, by, periods, test_from, seed):
        if source is not log:
            train, test = (replace(part, min_rating=log.min_rating) for part in split[:2])
            split = split._replace(train=train, test=test)
        yield split


def _splits(log: Interactions, by: str, count: int, start: Any, seed: int) -> Iterator[Split]:
    if by == "period" or (by == "auto" and calendar.has_dates(log)):
        edges, returning = _periods(log, count, start, must_fit=count != 1 or start is not None)
        if edges and (by == "period" or returning >= calendar.LEAST_USERS):
            for begin, end in pairwise(edges):
                words = calendar.describe(begin, end, log)
                yield Split(*log.period(begin, end), "period", words, end - begin)
            return
    yield _by_user(log, by, seed)


def _periods(log: Interactions, count: int, start: Any, must_fit: bool) -> calendar.Periods:
    events = unmerged(log)
    found = calendar.last_periods(events, count, start=start)
    if must_fit:
        calendar.check_filled(events, found.edges)
    return found


def _by_user(log: Interactions, by: str, seed: int) -> Split:
    if by == "period":
        return Split(log, log.take([]), by, "nothing, as the times are too few for a period")
    if by == "last" and log.times is None:
        words = "one random item of each user (no times given)"
        return Split(*log.split_last("random", seed), by, words)
    if by == "last":
        return Split(*log.split_last("time"), by, "the latest item of each user, by time")
    why = " (no times given)" if log.times is None else ""
    if by != "random" and log.times is not None:
        train, test = log.split_last("basket")
        if by == "basket" or _users(test) >= min(calendar.LEAST_USERS, _users(log, least=2) / 4):
            why = " (too few users come back in any last period)"
            why *= by == "auto" and calendar.has_dates(log)
            return Split(train, test, "basket", f"each user's last basket{why}")
        why = " (too few users have rows at two different times)"
    held = splits.random_rows_of_users(log, seed)
    words = f"a random tenth of each user's rows, and at least one{why}"
    return Split(log.take(~held), log.take(held), "random", words)


def _users(log: Interactions, least: int = 1) -> int:
    return int(np.count_nonzero(np.bincount(log.user_codes) >= least))
