"""Cutting a log's events at a time. Only the pairs that span the cut are merged again."""

from dataclasses import replace
from typing import Any

import numpy as np

from enmf.interactions.repeats import merged, unmerged
from enmf.interactions.rows import Repeats, Rows, picked
from enmf.interactions.splits import times_of
from enmf.support.arrays import Ints, Mask


def cut[Log: Rows](log: Log, start: int | Ints) -> tuple[Log, Log]:
    """(The events before `start`, those from then on). It is a tick, or one for each user."""

    def is_late(times: Ints, users: Ints) -> Mask:
        return times >= (start[users] if isinstance(start, np.ndarray) else start)

    if log.repeats is not None and (np.diff(log.repeats.places) < 0).any():
        log = merged(unmerged(log))  # Its rows were reordered.
    late = is_late(times_of(log), log.user_codes)
    if (repeats := log.repeats) is None:
        return log.take(~late), log.take(late)
    events = unmerged(log.take(late))
    held = is_late(times_of(events), events.user_codes)
    spanning, after = merged(events.take(~held)), merged(events.take(held))
    del events
    early = ~is_late(repeats.earlier["times"], log.user_codes[repeats.rows])
    return _spliced(log, repeats, late, early, spanning), after


def _spliced[Log: Rows](log: Log, repeats: Repeats, late: Mask, early: Mask, spanning: Log) -> Log:
    """The rows that are not `late`, and among them `spanning`: the late pairs' `early` events.

    Each row of `spanning` was an event of `repeats`, and goes to the place that this had.
    """
    promoted, still_aside = np.flatnonzero(early & late[repeats.rows]), np.empty(0, int)
    if spanning.repeats is not None:
        aside = spanning.repeats.places + np.arange(len(spanning.repeats.places))
        promoted, still_aside = np.delete(promoted, aside), promoted[aside]
    kept = ~late
    kept_before = np.cumsum(np.append(False, kept), dtype=np.int32)
    slots = kept_before[repeats.places[promoted]]
    columns: dict[str, Any] = {
        name: np.insert(getattr(log, name)[kept], slots, getattr(spanning, name))
        for name in ("user_codes", "item_codes", *log.values)
    }

    stay = early.copy()
    stay[promoted] = False
    if not stay.any():
        return replace(log, **columns, repeats=None)
    places = kept_before[repeats.places[stay]] + np.cumsum(early & ~stay, dtype=np.int32)[stay]
    new_rows = np.empty(len(log), np.int32)
    moved = slots + np.arange(len(slots))
    new_rows[kept] = np.delete(np.arange(len(columns["times"]), dtype=np.int32), moved)
    new_rows[repeats.rows[promoted]] = moved
    latest = {name: values.copy() for name, values in repeats.latest.items()}
    if spanning.repeats is not None:
        for name, values in latest.items():
            values[still_aside] = repeats.earlier[name][promoted[spanning.repeats.rows]]
    rows = new_rows[repeats.rows[stay]]
    left = Repeats(rows, places, picked(repeats.earlier, stay), picked(latest, stay))
    return replace(log, **columns, repeats=left)
