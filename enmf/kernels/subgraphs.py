"""Cuts the neighbourhoods of user-item pairs out of the rating graph."""

from typing import Any

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.support.arrays import Array, Ints

OTHER_USER, OTHER_ITEM = 2, 3


@helper
def _sample(candidates: Ints, without: int, most: int, state: Any, out: Ints) -> int:
    """Write up to `most` of the candidates, drawn evenly in one pass, and return how many."""
    left = len(candidates) - np.count_nonzero(candidates == without)
    taken = 0
    for candidate in candidates:
        if candidate != without:
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            if (state >> np.uint64(11)) * 2.0**-53 * left < most - taken:
                out[taken] = candidate
                taken += 1
            left -= 1
    return taken


@kernel
def cut_out(
    indptr: Ints,
    columns: Ints,
    item_indptr: Ints,
    raters: Ints,
    users: Ints,
    items: Ints,
    seeds: Array,
    most: int,
    roles: Ints,
    edges: Ints,
) -> tuple[int, int]:
    """Write the other nodes' roles, and each edge as its user node, its item node and its cell.

    Of n pairs, pair t has its user at node t and its item at node n + t. Returns the numbers of
    nodes and of edges.
    """
    count = len(users)
    node_count, edge_count = 2 * count, 0
    node_of_item = np.full(len(item_indptr) - 1, -1, np.int32)
    near_users, near_items = np.empty(most + 1, np.int32), np.empty(most + 1, np.int32)
    for t in range(count):
        user, item = users[t], items[t]
        near_users[0], near_items[0] = user, item
        rated = columns[indptr[user] : indptr[user + 1]]
        item_count = 1 + _sample(rated, item, most, seeds[t], near_items[1:])
        rated_by = raters[item_indptr[item] : item_indptr[item + 1]]
        user_count = 1 + _sample(rated_by, user, most, ~seeds[t], near_users[1:])

        node_of_item[item] = count + t
        for other in near_items[1:item_count]:
            node_of_item[other], roles[node_count] = node_count, OTHER_ITEM
            node_count += 1
        for place in range(user_count):
            node = t
            if place > 0:
                node, roles[node_count] = node_count, OTHER_USER
                node_count += 1
            hidden = count + t if place == 0 else -1
            for cell in range(indptr[near_users[place]], indptr[near_users[place] + 1]):
                # Always writing, into a spare last row, is faster than a branch.
                end = node_of_item[np.uintp(columns[np.uintp(cell)])]
                edge = np.uintp(edge_count)
                edges[edge, 0], edges[edge, 1], edges[edge, 2] = node, end, cell
                edge_count += (end >= 0) & (end != hidden)
        for other in near_items[:item_count]:
            node_of_item[other] = -1
    return node_count, edge_count
