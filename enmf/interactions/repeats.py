"""Merging the events of one user-item pair into one interaction."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from enmf.support.arrays import Array, Floats, Ints

if TYPE_CHECKING:
    from enmf.interactions.log import Interactions


@dataclass(frozen=True, eq=False)
class Repeats:
    """What merging set aside in a log with times, so that `split_at` can cut the raw events."""

    rows: Ints  # For each superseded event, the row of its pair.
    places: Ints  # For each, the row that it stood before.
    ratings: Floats | None
    times: Ints
    weights: Floats | None
    row_weights: Floats | None  # For each, the weight of its pair's latest event alone.

    def of_rows(self, rows: Array, total: int) -> "Repeats | None":
        """The part that belongs to the given rows of a log of `total` rows."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows % max(total, 1)
        new_rows = np.full(total, -1, np.int32)
        new_rows[rows] = np.arange(len(rows), dtype=np.int32)
        kept = np.flatnonzero(new_rows[self.rows] >= 0)
        if not len(kept):
            return None
        pair_rows = new_rows[self.rows[kept]]
        in_order = (rows[1:] > rows[:-1]).all()
        return Repeats(
            pair_rows,
            np.searchsorted(rows, self.places[kept]) if in_order else pair_rows,
            pick(self.ratings, kept),
            self.times[kept],
            pick(self.weights, kept),
            pick(self.row_weights, kept),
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
    superseded = rows != last[pairs]
    order = np.argsort(rows[superseded])
    earlier, latest = rows[superseded][order], last[pairs[superseded][order]]
    kept = np.ones(len(raw), bool)
    kept[earlier] = False

    repeats = None
    if raw.times is not None:
        repeats = Repeats(
            np.cumsum(kept, dtype=np.int32)[latest] - 1,
            earlier - np.arange(len(earlier)),
            pick(raw.ratings, earlier),
            raw.times[earlier],
            pick(raw.weights, earlier),
            pick(raw.weights, latest),
        )
    if raw.weights is not None:
        weights = raw.weights.copy()
        weights[last] = np.bincount(pairs, weights[rows]).clip(max=np.finfo(np.float32).max)
        raw = replace(raw, weights=weights)
    return replace(raw.take(kept), repeats=repeats)


def unmerged(log: "Interactions") -> "Interactions":
    """One row per event, as the log was before `merged`."""
    repeats = log.repeats
    if repeats is None:
        return log
    if log.weights is not None:
        weights = log.weights.copy()
        weights[repeats.rows] = repeats.row_weights
        log = replace(log, weights=weights)
    earlier: dict[str, Any] = {
        "user_codes": log.user_codes[repeats.rows],
        "item_codes": log.item_codes[repeats.rows],
        "ratings": repeats.ratings,
        "times": repeats.times,
        "weights": repeats.weights,
    }
    columns: dict[str, Any] = {
        name: np.insert(getattr(log, name), repeats.places, values)
        for name, values in earlier.items()
        if values is not None
    }
    return replace(log, **columns, repeats=None)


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
