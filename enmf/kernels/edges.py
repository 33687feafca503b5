"""Products along a list of edges. One compiled form serves every width of table."""

from typing import Any

import numpy as np

from enmf.kernels.compiling import kernel
from enmf.kernels.simd import at, dot, half, load, store, zeros
from enmf.support.arrays import Floats, Ints

STRIP = 16


@kernel
def edge_sums(
    strip: Any,
    receivers: Ints,
    senders: Ints,
    weights: Floats,
    table: Floats,
    out: Floats,
    first: int,
    last: int,
) -> None:
    """Fill the rows of `out` from `first` to `last`; other threads fill the others."""
    width = table.shape[1]
    whole, fours, four = width - width % STRIP, width - width % 4, half(half(strip))
    out[first:last] = 0
    for j in range(len(receivers)):
        to, source, weight = receivers[j], senders[j], at(weights, j)
        if first <= to < last and 0 <= source < len(table) and weight != 0:
            for f in range(0, whole, STRIP):
                store(out, to, f, load(strip, out, to, f) + weight * load(strip, table, source, f))
            for f in range(whole, fours, 4):
                store(out, to, f, load(four, out, to, f) + weight * load(four, table, source, f))
            for f in range(fours, width):
                out[np.uintp(to), np.uintp(f)] += weight * table[np.uintp(source), np.uintp(f)]


@kernel
def edge_scores(
    strip: Any,
    rows: Ints,
    columns: Ints,
    left: Floats,
    right: Floats,
    out: Floats,
    first: int,
    last: int,
) -> None:
    width = left.shape[1]
    whole = width - width % STRIP
    for j in range(first, last):
        row, column, score = rows[j], columns[j], np.float32(0)
        if 0 <= row < len(left) and 0 <= column < len(right):
            total = zeros(strip)
            for f in range(0, whole, STRIP):
                total += load(strip, left, row, f) * load(strip, right, column, f)
            score = dot(total, zeros(strip) + 1)
            for f in range(whole, width):
                score += left[row, f] * right[column, f]
        out[j] = score
