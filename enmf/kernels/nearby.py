"""Counts of which items stand near each other in users' histories."""

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.support.arrays import Floats, Ints


@helper
def _cut(bits: Ints, keep: int) -> int:
    """The `keep`-th largest of some positive floats, by bisection: their bits sort as they do."""
    cut = np.int32(0)
    for bit in range(30, -1, -1):
        trial, above = np.int32(cut | 1 << bit), np.int32(0)
        for j in range(len(bits)):
            above = np.int32(above + (bits[j] >= trial))
        if above >= keep:
            cut = trial
        if above == keep:
            break
    return int(cut)


@kernel
def strongest_nearby(
    histories: tuple[Ints, Ints],
    occurrences: tuple[Ints, Ints, Ints],
    window: tuple[int, Floats],
    user_weights: Floats,
    item_scales: Floats,
    out: tuple[Ints, Ints, Floats, Ints],
    first: int,
    last: int,
) -> None:
    """For each item, add up the other items in a window round each of its events.

    The window is its first offset and a weight for each place. An item's strongest sums fill its
    places in `out` (starts, columns, values), and the last array of `out` gets their number.
    """
    (indptr, items), (starts, owners, places), (offset, weights) = histories, occurrences, window
    room, columns, values, filled = out
    sums = np.zeros(len(item_scales), np.float32)
    touched, found = np.empty(len(sums) + 1, np.uint32), np.empty(len(sums), np.float32)
    bits = found.view(np.int32)
    for own in range(first, last):
        count = np.uintp(0)
        sums[own] = 1  # So it never counts as newly touched.
        # With many more terms than items, it is quicker to look for the touched ones afterwards.
        crowded = (starts[own + 1] - starts[own]) * len(weights) > 2 * len(sums)
        for event in range(starts[own], starts[own + 1]):
            user, zero = owners[event], places[event] + offset
            begin, end = max(zero, indptr[user]), min(zero + len(weights), indptr[user + 1])
            others, shares = items[begin : max(begin, end)], weights[begin - zero :]
            share = user_weights[user]
            for j in range(len(others)):
                other = np.uint32(others[j])
                if not crowded:
                    touched[count] = other
                    count += np.uintp(sums[other] == 0)
                sums[other] += share * shares[j]
        sums[own] = 0
        if crowded:
            for item in range(len(sums)):
                touched[count] = item
                count += np.uintp(sums[item] > 0)
        for j in range(count):
            found[j], sums[touched[j]] = sums[touched[j]] * item_scales[touched[j]], 0
        keep = room[own + 1] - room[own]
        cut = _cut(bits[:count], keep) if count > keep else 0
        ties = keep
        for j in range(count):
            ties -= bits[j] > cut
        place = room[own]
        for j in range(count):
            if bits[j] > cut or (bits[j] == cut and ties > 0):
                ties -= bits[j] == cut
                columns[place], values[place] = touched[j], found[j]
                place += 1
        filled[own] = place - room[own]
