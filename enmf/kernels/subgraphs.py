"""Cuts the neighbourhoods of user-item pairs out of the rating graph."""

from typing import Any, NamedTuple

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.kernels.relational import Blocks, Edges
from enmf.support.arrays import Array, Ints

USER, ITEM, OTHER_USER, OTHER_ITEM = range(4)


class RatingGraph(NamedTuple):
    indptr: Ints
    columns: Ints
    levels: Ints  # Of each cell.
    item_indptr: Ints
    raters: Ints
    loop: int  # The kind of a node's edge to itself.


@helper
def _next(state: Any) -> Any:
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


@helper
def _sample(candidates: Ints, without: int, most: int, state: Any, out: Ints) -> int:
    """Write up to `most` of the candidates, drawn evenly in one pass, and return how many."""
    left = len(candidates) - np.count_nonzero(candidates == without)
    taken = 0
    for candidate in candidates:
        if candidate != without:
            state = _next(state)
            if (state >> np.uint64(11)) * 2.0**-53 * left < most - taken:
                out[taken] = candidate
                taken += 1
            left -= 1
    return taken


@helper
def _write(edges: Edges, place: int, receiver: int, sender: int, kind: int) -> None:
    edge = np.uintp(place)
    edges.receivers[edge], edges.senders[edge], edges.kinds[edge] = receiver, sender, kind


@kernel
def cut_out(
    graph: RatingGraph,
    users: Ints,
    items: Ints,
    seeds: Array,
    most: int,
    dropout: float,
    roles: Ints,
    edges: Edges,
    blocks: Blocks,
) -> None:
    """Write each pair's subgraph, whose first two nodes are the pair, and where it ends.

    Ratings are written always, and kept by counting them, which is faster than a branch. So
    `edges` needs a spare place.
    """
    node_of_item = np.full(len(graph.item_indptr) - 1, -1, np.int32)
    near_users, near_items = np.empty(most + 1, np.int32), np.empty(most + 1, np.int32)
    found = np.empty(most + 2, np.int32)
    floor = np.uint64(dropout * 2.0**24)
    node_count = edge_count = 0
    for t in range(len(users)):
        user, item, top, state = users[t], items[t], node_count, _next(seeds[t] >> np.uint64(1))
        near_users[0], near_items[0] = user, item
        rated = graph.columns[graph.indptr[user] : graph.indptr[user + 1]]
        item_count = 1 + _sample(rated, item, most, seeds[t], near_items[1:])
        rated_by = graph.raters[graph.item_indptr[item] : graph.item_indptr[item + 1]]
        user_count = 1 + _sample(rated_by, user, most, ~seeds[t], near_users[1:])

        roles[top], roles[top + 1], node_of_item[item] = USER, ITEM, top + 1
        node_count += 2
        for other in near_items[1:item_count]:
            node_of_item[other], roles[node_count] = node_count, OTHER_ITEM
            node_count += 1
        for place in range(user_count):
            node, size = top, 0
            if place > 0:
                node, roles[node_count] = node_count, OTHER_USER
                node_count += 1
            for cell in range(graph.indptr[near_users[place]], graph.indptr[near_users[place] + 1]):
                found[np.uintp(size)] = cell
                size += node_of_item[np.uintp(graph.columns[np.uintp(cell)])] >= 0
            for cell in found[:size]:
                end = node_of_item[np.uintp(graph.columns[np.uintp(cell)])]
                if place > 0 or end != top + 1:
                    level, state = graph.levels[np.uintp(cell)], _next(state)
                    _write(edges, edge_count, node, end, level)
                    edge_count += state >> np.uint64(40) >= floor
                    _write(edges, edge_count, end, node, level)
                    edge_count += state << np.uint64(24) >> np.uint64(40) >= floor
        for node in range(top, node_count):
            _write(edges, edge_count, node, node, graph.loop)
            edge_count += 1
        for other in near_items[:item_count]:
            node_of_item[other] = -1
        blocks.nodes[t + 1], blocks.edges[t + 1] = node_count, edge_count
