"""The hybrid's signals for a block of users, and the exact search for their best items.

A signal has up to four columns, which weigh a user's events differently. They are the lanes of
one vector, so a history and a table are read once for all of them.
"""

from typing import Any

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.kernels.dense import STRIP, four_rows_times, row_times
from enmf.kernels.simd import dot, lanes_at_least, load, lowest_bit, prefetch, store, zeros
from enmf.kernels.top_k import Excluded, replace_worst, sort_heap
from enmf.support.arrays import Array, Floats, Ints

COLUMNS = 4
PANEL = 64
"""Rows of scores are padded with -inf to a multiple of this."""

NEGLIGIBLE = 16.0
"""An event whose weight is under exp(-NEGLIGIBLE) counts as 0: tiny floats are slow."""

Events = tuple[Ints, Ints, Floats]  # Where each user's begin, their items, and their traits.
Table = tuple[Ints, Ints, Floats, Floats, Floats, int]  # CSR, rates, squared columns, reach.
Wanted = tuple[Ints, Ints]  # Where each user's wanted items begin, and those items.
Scratch = tuple[Floats, Array, Ints]  # For each item: sums and a mark, left at 0; and a list.


@kernel
def latest_events(
    histories: tuple[Ints, Ints, Ints], clock: tuple[int, float], limits: Any, users: Ints
) -> Events:
    """`Histories.events`. The histories are starts, items and times, which may be empty."""
    (own_starts, own_items, times), (end, unit), (most, window) = histories, clock, limits
    starts = np.zeros(len(users) + 1, np.int64)
    for at, user in enumerate(users):
        starts[at + 1] = starts[at] + min(own_starts[user + 1] - own_starts[user], most)
    items, traits = np.empty(starts[-1], np.int32), np.zeros((starts[-1], 5), np.float32)
    for at, user in enumerate(users):
        latest, count, moments = own_starts[user], starts[at + 1] - starts[at], 1
        for step in range(count):
            place, event = latest + step, starts[at] + step
            items[event], traits[event, 0] = own_items[place], step
            if len(times):
                traits[event, 1] = (times[latest] - times[place]) / unit
                traits[event, 2] = (max(times[latest], end) - times[place]) / unit
                moments += step > 0 and times[place] != times[place - 1]
        traits[starts[at] : starts[at + 1], 3] = np.log(min(max(count, 1), window))
        traits[starts[at] : starts[at + 1], 4] = np.log(moments)
    return starts, items, traits


@helper
def _weight(traits: Floats, event: int, rates: Floats, column: int) -> Any:
    decay = np.float32(0)
    for trait in range(traits.shape[1]):
        decay += traits[event, trait] * rates[column, trait]
    return np.exp(-decay) if decay < NEGLIGIBLE else np.float32(0)


@helper
def _add(width: Any, table: Floats, row: int, column: int, vector: Any) -> None:
    store(table, row, column, load(width, table, row, column) + vector)


@helper
def _add_rows(
    four: Any, table: Table, events: Events, user: int, scratch: Scratch, spare: Floats
) -> Any:
    """Add the table's row for each of a user's events to the sums. Returns the items touched."""
    (indptr, columns, values, rates, squared, reach), (starts, items, traits) = table, events
    sums, marks, touched = scratch
    first, last = starts[user], min(starts[user + 1], starts[user] + reach)
    terms, count = 0, np.uintp(0)
    for event in range(first, last):
        terms += indptr[items[event] + 1] - indptr[items[event]]
    # With more terms than items, it is quicker to call every item touched.
    crowded = terms > len(marks)
    for event in range(first, last):
        for column in range(len(rates)):
            spare[0, column] = _weight(traits, event, rates, column)
        weights = load(four, spare, 0, 0)
        of_square = weights * load(four, squared, 0, 0)
        of_value = weights - of_square
        begin, end = np.uintp(indptr[items[event]]), np.uintp(indptr[items[event] + 1])
        for j in range(begin, end):
            _add(
                four, sums, np.uint32(columns[j]), 0, values[j] * (of_value + values[j] * of_square)
            )
        if not crowded:
            for j in range(begin, end):
                item = touched[count] = np.uint32(columns[j])
                count += np.uintp(marks[item] ^ 1)
                marks[item] = 1
    if crowded:
        for place in range(len(marks)):
            touched[place] = place
    return len(marks) if crowded else np.intp(count)


@kernel
def table_values(
    four: Any, table: Table, events: Events, scratch: Scratch, wanted: Wanted, out: Floats
) -> None:
    """`out[j, column]` is the signal's value for the wanted item j."""
    (sums, marks, touched), spare = scratch, np.zeros((1, COLUMNS), np.float32)
    starts, items = wanted
    for user in range(len(starts) - 1):
        count = _add_rows(four, table, events, user, scratch, spare)
        for j in range(starts[user], starts[user + 1]):
            for column in range(out.shape[1]):
                out[j, column] = sums[items[j], column]
        for item in touched[:count]:
            store(sums, item, 0, zeros(four))
            marks[item] = 0


@kernel
def add_table(
    four: Any, table: Table, events: Events, scratch: Scratch, curves: Floats, scores: Floats
) -> None:
    """Add each column's `slope * x + lift * x / (x + knee)`; those are the rows of `curves`."""
    (sums, marks, touched), spare = scratch, np.zeros((1, COLUMNS), np.float32)
    slopes, lifts, knees = (
        load(four, curves, 0, 0),
        load(four, curves, 1, 0),
        load(four, curves, 2, 0),
    )
    for user in range(len(scores)):
        for item in touched[: _add_rows(four, table, events, user, scratch, spare)]:
            x = load(four, sums, item, 0)
            scores[user, item] += dot(x, slopes + lifts / (x + knees))
            store(sums, item, 0, zeros(four))
            marks[item] = 0


@kernel
def weighted_sums(width: Any, vectors: Array, rates: Floats, events: Events, out: Floats) -> None:
    """`out[column, user]` adds up the vectors of the user's events, as the column weighs them."""
    starts, items, traits = events
    for user in range(len(starts) - 1):
        for column in range(len(rates)):
            total = zeros(width)
            for event in range(starts[user], starts[user + 1]):
                weight = _weight(traits, event, rates, column)
                if weight > 0:
                    total += weight * load(width, vectors, items[event], 0)
            store(out[column], user, 0, total)


@kernel
def products(width: Any, users: Floats, vectors: Array, wanted: Wanted, out: Floats) -> None:
    """`out[j, column]` is the product of `users[column, user]` and the user's wanted item j."""
    starts, items = wanted
    for user in range(len(starts) - 1):
        for j in range(starts[user], starts[user + 1]):
            prefetch(width, vectors, items[min(j + 8, len(items) - 1)], 0)
            vector = load(width, vectors, items[j], 0)
            for column in range(len(users)):
                out[j, column] = dot(load(width, users[column], user, 0), vector)


@kernel
def add_products(whole: Any, strip: Any, users: Floats, panels: Array, scores: Floats) -> None:
    """Add every user's product with every item. A panel has `PANEL` items, one in each lane.

    Each product is summed in one order, whichever of the two loops takes it.
    """
    count, dim = users.shape
    fours = count - count % 4
    for panel in range(len(panels) // dim):
        top, first = panel * dim, panel * PANEL
        for user in range(0, fours, 4):
            rows = user, user + 1, user + 2, user + 3
            for lane in range(0, PANEL, STRIP):
                a, b, c, d = four_rows_times(strip, users, rows, panels, top, lane)
                _add(strip, scores, user, first + lane, a)
                _add(strip, scores, user + 1, first + lane, b)
                _add(strip, scores, user + 2, first + lane, c)
                _add(strip, scores, user + 3, first + lane, d)
        for user in range(fours, count):
            _add(
                whole,
                scores,
                user,
                first,
                row_times(whole, users, user, panels, top, 0),
            )


@kernel
def best_of_padded_rows(
    width: Any,
    block: Floats,
    excluded: Excluded,
    tie_ranks: tuple[Ints, Ints],
    items: Ints,
    scores: Floats,
) -> None:
    """`top_k.best_of_rows` for rows of whole panels, which it may overwrite."""
    (indptr, columns, rows), (ranks, item_of_rank) = excluded, tie_ranks
    lowest = np.finfo(np.float32).min  # Above the -inf of an item that may not be listed.
    for user in range(len(block)):
        for item in columns[indptr[rows[user]] : indptr[rows[user] + 1]]:
            block[user, item] = -np.inf
        scores[user], items[user] = -np.inf, -1
        for start in range(0, block.shape[1], PANEL):
            hits = lanes_at_least(load(width, block, user, start), max(scores[user, 0], lowest))
            while hits:
                item = start + lowest_bit(hits)
                hits &= hits - 1
                score, floor = block[user, item], scores[user, 0]
                if score > floor or (score == floor and ranks[item] > items[user, 0]):
                    replace_worst(scores, items, user, items.shape[1], score, ranks[item])
        sort_heap(scores, items, user, item_of_rank)
