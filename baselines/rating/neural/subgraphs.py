"""The subgraphs around user-item pairs, joined into one graph for a network to run on."""

from typing import Any, NamedTuple

import numpy as np

from baselines.rating.neural.levels import Levels
from enmf.kernels.relational import Blocks, Edges
from enmf.kernels.subgraphs import ITEM, RatingGraph, cut_out
from enmf.kernels.threads import readonly
from enmf.ops.edges import padded_list
from enmf.support.arrays import Ints
from enmf.support.memory import require_memory

ROLES = 4


class Subgraphs(NamedTuple):
    """An edge's kind is its level; one kind more joins each node to itself. -1 is padding."""

    roles: Any  # For each node: 0 a pair's user, 1 its item, 2 another user, 3 another item.
    edges: Edges
    blocks: Blocks
    targets: Any  # The nodes of the first pair's user and item, then the second's, and so on.
    to_targets: Edges  # Those that reach a target, with its place in `targets` as the receiver.


def enclosing(
    levels: Levels, users: Ints, items: Ints, most: int, salt: int, dropout: float = 0.0
) -> Subgraphs:
    """For each pair: the two, up to `most` of the user's other items and of the item's other
    users, and all ratings among them but the pair's own. The draw depends on the pair and `salt`.

    `dropout` is the chance that a rating's edge is left out, for each direction apart.
    """
    seen = levels.scale.cells
    most = min(most, max(seen.shape))
    heights = np.minimum(seen.column_counts[items], most) + 1
    widths = np.minimum(seen.counts[users], most) + 1
    room = int((2 * np.minimum(heights * widths, len(seen)) + heights + widths).sum())
    require_memory(12 * room, f"a batch of subgraphs with {most:,} neighbours a side")
    roles = np.empty((heights + widths).sum(), np.int32)
    edges = Edges(*np.empty((3, room + 1), np.int32))
    blocks = Blocks(*np.zeros((2, len(users) + 1), np.int32))

    keys = users.astype(np.uint64) * np.uint64(seen.shape[1]) + items.astype(np.uint64)
    seeds = (keys + np.uint64(salt % 2**63)) * np.uint64(0x9E3779B97F4A7C15)
    by_user, by_item = (seen.indptr, seen.columns, levels.codes), (seen.T.indptr, seen.T.columns)
    graph = RatingGraph(*by_user, *by_item, loop=len(levels.values))
    pairs = readonly(users, np.int32), readonly(items, np.int32)
    cut_out(graph, *pairs, seeds, most, float(dropout), roles, edges, blocks)

    roles, edges = roles[: blocks.nodes[-1]], Edges(*(one[: blocks.edges[-1]] for one in edges))
    targets = np.flatnonzero(roles <= ITEM).astype(np.int32)
    kept = np.flatnonzero(edges.receivers <= np.repeat(targets[1::2], np.diff(blocks.edges)))
    places = np.searchsorted(targets, edges.receivers[kept])
    to_targets = Edges(*map(padded_list, (places, edges.senders[kept], edges.kinds[kept])))
    return Subgraphs(
        padded_list(roles), Edges(*map(padded_list, edges)), blocks, targets, to_targets
    )
