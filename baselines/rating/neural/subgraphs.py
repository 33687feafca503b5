"""The subgraphs around user-item pairs, joined into one graph for a network to run on."""

from typing import Any, NamedTuple

import numpy as np

from baselines.rating.neural.levels import Levels
from enmf.kernels.subgraphs import cut_out
from enmf.kernels.threads import readonly
from enmf.ops.edges import padded_list
from enmf.support.arrays import Ints
from enmf.support.memory import require_memory

ROLES = 4


class Subgraphs(NamedTuple):
    """Of n pairs, pair t has its user at node t and its item at node n + t. -1 is padding."""

    roles: Any  # For each node: 0 a pair's user, 1 its item, 2 another user, 3 another item.
    slots: Any  # For each directed edge, its receiver * the number of levels + its level,
    senders: Any  # and its sender.


def enclosing(levels: Levels, users: Ints, items: Ints, most: int, salt: int) -> Subgraphs:
    """For each pair: the two, up to `most` of the user's other items and of the item's other
    users, and all ratings among them but the pair's own. The draw depends on the pair and `salt`.
    """
    seen, count = levels.scale.cells, len(users)
    most = min(most, max(seen.shape))
    heights = np.minimum(seen.column_counts[items], most) + 1
    widths = np.minimum(seen.counts[users], most) + 1
    room = int(np.minimum(heights * widths, len(seen)).sum())
    require_memory(12 * room, f"a batch of subgraphs with {most:,} neighbours a side")
    roles, edges = np.empty((heights + widths).sum(), np.int32), np.empty((room + 1, 3), np.int32)
    roles[:count], roles[count : 2 * count] = 0, 1

    keys = users.astype(np.uint64) * np.uint64(seen.shape[1]) + items.astype(np.uint64)
    seeds = (keys + np.uint64(salt % 2**63)) * np.uint64(0x9E3779B97F4A7C15)
    graph = seen.indptr, seen.columns, seen.T.indptr, seen.T.columns
    pairs = readonly(users, np.int32), readonly(items, np.int32)
    node_count, edge_count = cut_out(*graph, *pairs, seeds, most, roles, edges)

    ends, kinds = edges[:edge_count, :2].T, levels.codes[edges[:edge_count, 2]]
    slots, senders = (ends * len(levels.values) + kinds).ravel(), ends[::-1].ravel()
    return Subgraphs(*map(padded_list, (roles[:node_count], slots, senders)))
