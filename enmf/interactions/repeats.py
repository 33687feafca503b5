"""Merging the events of one user-item pair into one interaction."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from enmf.arrays import Array, Floats, Ints

if TYPE_CHECKING:
    from enmf.interactions.log import Interactions


@dataclass(frozen=True, eq=False)
class Events:
    """The timed events behind a log with repeated pairs, which `split_at` cuts before merging."""

    rows: Ints  # Of each event's pair, in the merged log.
    ratings: Floats | None
    times: Ints
    weights: Floats | None

    def of_rows(self, rows: Ints, total: int) -> "Events":
        """The events behind the given rows of a log of `total` rows."""
        new_rows = np.full(total, -1, np.int32)
        new_rows[rows] = np.arange(len(rows), dtype=np.int32)
        new_rows = new_rows[self.rows]
        kept = np.flatnonzero(new_rows >= 0)
        return Events(
            new_rows[kept], pick(self.ratings, kept), self.times[kept], pick(self.weights, kept)
        )


def pick(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values[rows]


def last_of_each(groups: Ints, size: int, order: Array | None) -> Ints:
    """For each group, its row that is last by `order` and then by position; -1 if it has none."""
    if order is None:
        rows = np.arange(len(groups), dtype=np.int32)
    else:
        latest = np.full(size, order.min(initial=0))
        np.maximum.at(latest, groups, order)
        rows = np.flatnonzero(order == latest[groups]).astype(np.int32)
        groups = groups[rows]
    last = np.full(size, -1, np.int32)
    np.maximum.at(last, groups, rows)
    return last


def merged(raw: "Interactions") -> "Interactions":
    """One row per pair: its latest event, with the sum of its events' weights."""
    repeated = _repeated_rows(raw)
    if repeated is None:
        return raw
    rows, pairs = repeated
    last = rows[last_of_each(pairs, int(pairs[-1]) + 1, pick(raw.times, rows))]
    kept = np.ones(len(raw), bool)
    kept[rows] = False
    kept[last] = True
    new_rows = np.cumsum(kept, dtype=np.int32) - 1
    new_rows[rows] = new_rows[last[pairs]]

    weights = None
    if raw.weights is not None:
        weights = raw.weights[kept]
        sums = np.bincount(pairs, raw.weights[rows])
        weights[new_rows[last]] = np.minimum(sums, np.finfo(np.float32).max)
    return replace(
        raw,
        user_codes=raw.user_codes[kept],
        item_codes=raw.item_codes[kept],
        ratings=pick(raw.ratings, kept),
        times=pick(raw.times, kept),
        weights=weights,
        events=None if raw.times is None else Events(new_rows, raw.ratings, raw.times, raw.weights),
    )


def unmerged(log: "Interactions") -> "Interactions":
    """One row per event, as the log was before `merged`."""
    events = log.events
    if events is None:
        return log
    return replace(
        log,
        user_codes=log.user_codes[events.rows],
        item_codes=log.item_codes[events.rows],
        ratings=events.ratings,
        times=events.times,
        weights=events.weights,
        events=None,
    )


def _repeated_rows(raw: "Interactions") -> tuple[Ints, Ints] | None:
    """The rows whose pair occurs more than once, by pair and then by row; and pair numbers."""
    keys = _pair_keys(raw)
    keys.sort()
    follows = keys[1:] == keys[:-1]
    if not follows.any():
        return None
    del keys
    shared = np.append(follows, False) | np.append(False, follows)
    rows = np.argsort(_pair_keys(raw))[shared]
    pairs = np.cumsum(~np.append(False, follows)[shared]) - 1
    # A second plain sort, of these rows alone, is quicker than making the first one stable.
    rows += pairs * len(raw)
    rows.sort()
    rows %= len(raw)
    return rows, pairs


def _pair_keys(raw: "Interactions") -> Ints:
    users, items = raw.shape
    keys: Ints = raw.user_codes.astype(np.int32 if users * items < 2**31 else np.int64)
    keys *= items
    keys += raw.item_codes
    return keys
