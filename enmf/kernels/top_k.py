"""Exact top-k by inner product, without ever storing the scores.

Items are sorted by length and packed into panels, one item a lane. A user's scores for a panel
stay in registers, and only those that beat the user's k-th best so far reach the heap. A user
is done once `|user| * |longest item left|` is below that k-th best (Cauchy-Schwarz).
"""

from typing import Any, NamedTuple

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.kernels.dense import STRIP, four_rows_times, next_four, row_times
from enmf.kernels.simd import lanes_at_least, load, lowest_bit, store
from enmf.support.arrays import Floats, Ints, Mask

LANES = STRIP
"""Items in a panel: four users' scores for them must fit in the registers."""

_USERS_PER_BLOCK = 128
_ROUNDING_MARGIN = np.float32(1.001)


Excluded = tuple[Ints, Ints, Ints]
"""A CSR pattern's indptr and columns, and for each list its row there."""


class Panels(NamedTuple):
    vectors: Floats  # (panels * dim, LANES)
    longest: Floats  # Per panel, the length of its first item.
    tie_ranks: Ints  # Per slot; of two equal scores the higher rank wins.
    slot_of_item: Ints
    item_of_tie_rank: Ints


@helper
def replace_worst(scores: Floats, ties: Ints, user: int, size: int, score: float, tie: int) -> None:
    """Put a candidate in place of the root of the user's min-heap."""
    hole = 0
    while 2 * hole + 1 < size:
        left, right = 2 * hole + 1, min(2 * hole + 2, size - 1)
        a, b = scores[user, left], scores[user, right]
        child = left + ((b < a) | ((b == a) & (ties[user, right] < ties[user, left])))
        worst = min(a, b)
        if score < worst or (score == worst and tie < ties[user, child]):
            break
        scores[user, hole], ties[user, hole] = worst, ties[user, child]
        hole = child
    scores[user, hole], ties[user, hole] = score, tie


@helper
def sort_heap(scores: Floats, ties: Ints, user: int, item_of_tie_rank: Ints) -> None:
    """Turn the user's heap into their list: best first, and with items in place of tie ranks."""
    for size in range(ties.shape[1] - 1, -1, -1):  # The worst moves to the end.
        worst_score, worst_tie = scores[user, 0], ties[user, 0]
        replace_worst(scores, ties, user, size, scores[user, size], ties[user, size])
        scores[user, size] = worst_score
        ties[user, size] = item_of_tie_rank[worst_tie] if worst_tie >= 0 else -1


@kernel
def top_k(
    width: Any,
    panel_arrays: tuple[Any, ...],
    users: Floats,
    rows: Ints,
    excluded: Excluded,
    open_slots: Ints,
    items: Ints,
    scores: Floats,
    first: int,
    last: int,
) -> None:
    """Fill `items[i]` and `scores[i]` for the user in `rows[i]`; unfilled places get -1.

    `open_slots` has a word for each panel, with a bit set for each item that may be listed.
    """
    # Numba is slow to accept a named tuple from Python, which matters for a single user.
    panels, (indptr, columns, excluded_rows) = Panels(*panel_arrays), excluded
    dim, k = users.shape[1], items.shape[1]
    block = min(_USERS_PER_BLOCK, last - first + 1)
    eligible = np.empty((block, len(open_slots)), np.int64)
    lengths, active = np.empty(block, np.float32), np.empty(block, np.int64)
    found = np.empty((4, LANES), np.float32)
    for base in range(first, last, block):
        count = min(block, last - base)
        for i in range(count):
            row, square = rows[base + i], np.float32(0)
            for f in range(dim):
                square += users[row, f] * users[row, f]
            lengths[i], active[i] = np.sqrt(square) * _ROUNDING_MARGIN, i
            for place in range(k):
                scores[base + i, place], items[base + i, place] = -np.inf, -1
            for panel in range(len(open_slots)):
                eligible[i, panel] = open_slots[panel]
            for j in range(indptr[excluded_rows[base + i]], indptr[excluded_rows[base + i] + 1]):
                slot = np.uintp(panels.slot_of_item[columns[j]])
                eligible[i, slot // LANES] &= ~(1 << np.intp(slot % LANES))

        remaining = count
        for panel in range(len(open_slots)):
            if open_slots[panel] == 0:
                continue
            kept = 0
            for place in range(remaining):
                i = active[kept] = active[place]
                kept += lengths[i] * panels.longest[panel] >= scores[base + i, 0]
            if (remaining := kept) == 0:
                break
            for start in range(0, remaining, 4):
                a, b, c, d = next_four(start, remaining)
                if a == b:
                    row = rows[base + active[a]]
                    store(found, 0, 0, row_times(width, users, row, panels.vectors, panel * dim, 0))
                else:
                    four = (
                        rows[base + active[a]],
                        rows[base + active[b]],
                        rows[base + active[c]],
                        rows[base + active[d]],
                    )
                    products = four_rows_times(width, users, four, panels.vectors, panel * dim, 0)
                    store(found, 0, 0, products[0])
                    store(found, 1, 0, products[1])
                    store(found, 2, 0, products[2])
                    store(found, 3, 0, products[3])
                for member in range(d - a + 1):
                    user = base + active[start + member]
                    hits = lanes_at_least(load(width, found, member, 0), scores[user, 0])
                    hits &= eligible[user - base, panel]
                    while hits:
                        lane = lowest_bit(hits)
                        hits &= hits - 1
                        score, tie = found[member, lane], panels.tie_ranks[panel * LANES + lane]
                        floor = scores[user, 0]
                        if score > floor or (score == floor and tie > items[user, 0]):
                            replace_worst(scores, items, user, k, score, tie)

        for user in range(base, base + count):
            sort_heap(scores, items, user, panels.item_of_tie_rank)


@kernel
def best_of_rows(
    block: Floats,
    excluded: Excluded,
    allowed: Mask,
    tie_ranks: tuple[Ints, Ints],
    items: Ints,
    scores: Floats,
    first: int,
    last: int,
) -> None:
    """`top_k` for a block that holds every score. An item that scores -inf is never listed."""
    (indptr, columns, rows), (ranks, item_of_rank) = excluded, tie_ranks
    eligible, k = allowed.copy(), items.shape[1]
    for user in range(first, last):
        own = columns[indptr[rows[user]] : indptr[rows[user] + 1]]
        for item in own:
            eligible[item] = False
        for place in range(k):
            scores[user, place], items[user, place] = -np.inf, -1
        floor = scores[user, 0]
        for item in range(np.uintp(len(eligible))):
            score = block[user, item]
            if score < floor or not eligible[item] or score == -np.inf:
                continue
            if score > floor or ranks[item] > items[user, 0]:
                replace_worst(scores, items, user, k, score, ranks[item])
                floor = scores[user, 0]
        for item in own:
            eligible[item] = allowed[item]
        sort_heap(scores, items, user, item_of_rank)
