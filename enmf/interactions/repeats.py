"""Merging the events of one user-item pair into one interaction."""

from dataclasses import replace
from typing import Any

import numpy as np

from enmf.errors import InputError
from enmf.interactions.rows import Repeats, Rows, picked
from enmf.support.arrays import Array, Floats, Ints, Mask

_SIEVE = 16  # Places for each repeated key, so that few other keys get through.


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


def merged[Log: Rows](raw: Log, *, reuse: bool = False) -> Log:
    """One row per pair: its latest event, with its latest rating and the sum of its weights.

    `reuse` lets it overwrite the arrays of `raw`, so that a large log is not held twice.
    """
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

    totals, repeats = _totals(raw, rows, pairs), None
    del repeated, rows, pairs, superseded, order
    new_rows = np.cumsum(kept, dtype=np.int32)  # Counted from 1.
    if raw.times is not None:
        changed = picked({name: raw.values[name] for name in totals}, latest)
        places = new_rows[earlier]
        repeats = Repeats(new_rows[latest] - 1, places, picked(raw.values, earlier), changed)
    last = new_rows[last] - 1
    del new_rows, earlier, latest
    log = _compacted(raw, kept) if reuse and kept.mean() > 0.9 else raw.take(kept)
    for name, values in totals.items():
        getattr(log, name)[last] = values
    return replace(log, repeats=repeats)


def unmerged[Log: Rows](log: Log) -> Log:
    """One row per event, as the log was before `merged`."""
    repeats = log.repeats
    if repeats is None:
        return log
    codes = {"user_codes": log.user_codes, "item_codes": log.item_codes}
    columns: dict[str, Any] = {}
    for name, column in (codes | log.values).items():
        if name in repeats.latest:
            column = column.copy()
            column[repeats.rows] = repeats.latest[name]
        earlier = repeats.earlier[name] if name in repeats.earlier else column[repeats.rows]
        columns[name] = np.insert(column, repeats.places, earlier)
    return replace(log, **columns, repeats=None)


def joined[Log: Rows](first: Log, second: Log) -> Log:
    """Both logs' events, merged."""
    return merged(stacked(first, second))


def stacked[Log: Rows](first: Log, second: Log) -> Log:
    """The first log's events, and then the second's. Where settings differ, the first's hold."""
    users, items = first.users.extended(second.users), first.items.extended(second.items)
    parts = [unmerged(log).reindexed(users, items) for log in (first, second)]
    per_second = max(log.ticks_per_second for log in parts)
    for at, log in enumerate(parts):
        if log.consumed is None and parts[1 - at].consumed is not None:
            parts[at] = log = replace(log, consumed=np.ones(len(log), bool))
        if log.times is not None and log.ticks_per_second < per_second:
            parts[at] = replace(log, times=log.times * (per_second // log.ticks_per_second))
    if lacking := parts[0].values.keys() ^ parts[1].values.keys():
        raise InputError(f"only one of the two logs has {min(lacking)}, so they cannot be joined")
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(log, name) for log in parts])
        for name in ("user_codes", "item_codes", *parts[0].values)
    }
    return replace(parts[0], **columns, ticks_per_second=per_second)


def _compacted[Log: Rows](raw: Log, kept: Mask) -> Log:
    columns: dict[str, Any] = {"user_codes": raw.user_codes, "item_codes": raw.item_codes}
    columns |= raw.values
    size = np.count_nonzero(kept)
    for column in columns.values():
        column[:size] = column[kept]
    return replace(raw, **{name: column[:size] for name, column in columns.items()})


def _totals(raw: Rows, rows: Ints, pairs: Ints) -> dict[str, Array]:
    """For each repeated pair, the values that are not simply those of its latest event."""
    totals: dict[str, Array] = {}
    if raw.weights is not None:
        totals["weights"] = _net(raw.weights[rows], pairs)
    if raw.consumed is not None:
        totals["consumed"] = np.bincount(pairs, raw.consumed[rows]) > 0
    if raw.ratings is not None and raw.rated is not None:
        rated = raw.rated[rows]
        given = rows[rated]
        last = last_of_each(pairs[rated], int(pairs[-1]) + 1, pick(raw.times, given))
        totals["ratings"] = np.append(raw.ratings[given], np.float32("nan"))[last]
    return totals


def _net(weights: Floats, pairs: Ints) -> Floats:
    sums, most = np.bincount(pairs, weights), np.finfo(np.float32)
    if weights.min() < 0:  # Of 0.1 + 0.2 - 0.3, nothing is left but rounding.
        sums[np.abs(sums) < most.eps * np.bincount(pairs, np.abs(weights))] = 0
    return sums.clip(most.min, most.max)


def _repeated_rows(raw: Rows) -> tuple[Ints, Ints] | None:
    """The rows whose pair occurs more than once, by pair and then by row; and pair numbers."""
    keys = _pair_keys(raw)
    keys.sort()
    follows = keys[1:] == keys[:-1]
    if not follows.any():
        return None
    few = keys[1:][follows] if _SIEVE * np.count_nonzero(follows) < len(raw) else None
    del keys
    rows: Ints
    if few is None:
        rows = np.argsort(_pair_keys(raw))
    else:
        rows, follows = _sifted(raw, few)
    shared = np.append(follows, False) | np.append(False, follows)
    rows = rows[shared]
    pairs = np.cumsum(~np.append(False, follows)[shared]) - 1
    # A second plain sort, of these rows alone, is quicker than making the first one stable.
    rows += pairs * len(raw)
    rows.sort()
    rows %= len(raw)
    return rows, pairs


def _sifted(raw: Rows, repeated: Ints) -> tuple[Ints, Mask]:
    """The rows that may have one of these keys, by key, and whether each has the key before it.

    Ranking all the rows would take longer than parsing them.
    """
    sieve = np.zeros(_SIEVE * len(repeated) + 1, bool)
    sieve[repeated % len(sieve)] = True
    keys = _pair_keys(raw)
    rows = np.flatnonzero(sieve[np.remainder(keys, len(sieve), out=keys)])
    keys = raw.user_codes[rows].astype(np.int64) * len(raw.items) + raw.item_codes[rows]
    order = np.argsort(keys)
    return rows[order], np.diff(keys[order]) == 0


def _pair_keys(raw: Rows) -> Ints:
    users, items = raw.shape
    keys: Ints = raw.user_codes.astype(np.int32 if users * items < 2**31 else np.int64)
    keys *= items
    keys += raw.item_codes
    return keys
