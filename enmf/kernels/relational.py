"""A relational graph layer on many small graphs, one at a time so that each stays in the cache."""

from typing import Any, NamedTuple

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.kernels.dense import CHUNK, four_rows_times, next_four, strip_columns
from enmf.kernels.simd import at, load, store, zeros
from enmf.support.arrays import Floats


class Edges(NamedTuple):
    """Directed edges, each of a kind. -1 is padding."""

    receivers: Any
    senders: Any
    kinds: Any


class Blocks(NamedTuple):
    """Where each graph's nodes and edges start, and where the last one's end."""

    nodes: Any
    edges: Any


@helper
def _read(edges: Edges, weights: Floats, j: int, top: int, kinds: int) -> tuple[Any, ...]:
    edge = np.uintp(j)
    slot = (edges.receivers[edge] - top) * kinds + edges.kinds[edge]
    return np.uintp(slot), np.uintp(edges.senders[edge] - top), at(weights, j)


@helper
def _add_up(
    width: Any, edges: Edges, weights: Floats, span: Any, nodes: Floats, top: int, sums: Floats
) -> None:
    """For one graph's nodes: what each receives, with the kinds side by side."""
    dim, (first, last) = nodes.shape[1], span
    slots, kinds, own = sums.reshape(-1, dim), sums.shape[1] // dim, nodes[top : top + len(sums)]
    for slot in range(len(slots)):
        store(slots, slot, 0, zeros(width))
    for start in range(first, last, 4):
        # Four are read before any is added, so that no read waits for an earlier store's address.
        j = next_four(start, last)
        a, b = _read(edges, weights, j[0], top, kinds), _read(edges, weights, j[1], top, kinds)
        c, d = _read(edges, weights, j[2], top, kinds), _read(edges, weights, j[3], top, kinds)
        for k in range(4):
            slot, sender, weight = (a, b, c, d)[k]
            if start + k < last and slot < np.uintp(len(slots)) and sender < np.uintp(len(own)):
                message = weight * load(width, own, sender, 0)
                store(slots, slot, 0, load(width, slots, slot, 0) + message)


@helper
def _multiply(strip: Any, sums: Floats, matrices: Floats, out: Floats) -> None:
    dim = out.shape[1]
    for start in range(0, len(sums), 4):
        rows = next_four(start, len(sums))
        for column in range(0, dim, strip_columns(dim)):
            products = four_rows_times(strip, sums, rows, matrices, 0, column)
            for k in range(4):
                store(out, rows[k], column, products[k])


@helper
def _add_crossed(strip: Any, left: Floats, sums: Floats, total: Floats) -> None:
    """`total += left.T @ sums`."""
    dim = left.shape[1]
    for top in range(0, len(sums), CHUNK):
        part = left[top : top + CHUNK].T
        for column in range(0, sums.shape[1], strip_columns(dim)):
            for start in range(0, dim, 4):
                rows = next_four(start, dim)
                products = four_rows_times(strip, part, rows, sums, top, column)
                for k in range(min(4, dim - start)):
                    old = load(strip, total, start + k, column)
                    store(total, start + k, column, old + products[k])


@kernel
def convolve(
    width: Any,
    strip: Any,
    edges: Edges,
    blocks: Blocks,
    weights: Floats,
    nodes: Floats,
    matrices: Floats,
    out: Floats,
    crossed: Floats,
    total: Floats,
    scratch: Floats,
    first: int,
    last: int,
) -> None:
    """`out = sums @ matrices` for a range of graphs. If `crossed` has rows, `total` gets
    `crossed.T @ sums` too.
    """
    for graph in range(first, last):
        top, end = blocks.nodes[graph], blocks.nodes[graph + 1]
        span, sums = (blocks.edges[graph], blocks.edges[graph + 1]), scratch[: end - top]
        _add_up(width, edges, weights, span, nodes, top, sums)
        _multiply(strip, sums, matrices, out[top:end])
        if len(crossed):
            _add_crossed(strip, crossed[top:end], sums, total)
