"""DeepWalk along a meta-path."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from baselines.rating.meta_path.meta_paths import MetaPath
from enmf.support.arrays import Floats, Ints

_WALKS_PER_NODE, _LENGTH, _WINDOW = 10, 5, 3


def random_walks(path: MetaPath, rng: np.random.Generator) -> Ints:
    """A row a walk, from every node that has a link.

    A step goes to a midpoint of the path and back, so the nodes' own graph, which is nearly
    complete for a path through cities, is never listed.
    """
    nodes: list[Ints] = [np.repeat(np.flatnonzero(path.half.sum(axis=1) > 0), _WALKS_PER_NODE)]
    for _ in range(_LENGTH - 1):
        nodes.append(_step(path.back, _step(path.half, nodes[-1], rng), rng))
    return np.stack(nodes, axis=1)


def embed(walks: Ints, count: int, dim: int, rng: np.random.Generator) -> Floats:
    """A vector for each of `count` nodes: of length 1 on average, and 0 if it meets no other.

    Skip-gram factorises the pointwise mutual information of nodes that meet within a window
    (Levy and Goldberg, 2014). This takes the SVD of that matrix's positive part instead.
    """
    gaps = range(1, _WINDOW + 1)
    first = np.concatenate([walks[:, :-gap].ravel() for gap in gaps])
    second = np.concatenate([walks[:, gap:].ravel() for gap in gaps])
    met = sparse.csr_array(((first != second).astype(np.float32), (first, second)), (count, count))
    met = met + met.T
    totals = met.sum(axis=1)
    expected = np.repeat(totals, np.diff(met.indptr)) * totals[met.indices] / totals.sum()
    met.data = np.maximum(np.log(met.data / expected), 0)
    vectors = np.zeros((count, dim), np.float32)
    if met.data.any():
        seed = int(rng.integers(2**31))
        with threadpool_limits(1, "blas"):  # On thin matrices LAPACK's threads mostly wait.
            left, values, _ = randomized_svd(met, min(dim, count), n_iter=1, random_state=seed)
        vectors[:, : len(values)] = left * np.sqrt(values / values.sum() * np.count_nonzero(totals))
    return vectors


def _step(matrix: sparse.csr_array, rows: Ints, rng: np.random.Generator) -> Ints:
    """A column for each of `rows`, drawn in proportion to the row's values."""
    before = np.append(0, np.cumsum(matrix.data, dtype=float))
    first, end = matrix.indptr[rows], matrix.indptr[rows + 1]
    drawn = before[first] + rng.random(len(rows)) * (before[end] - before[first])
    return matrix.indices[np.minimum(np.searchsorted(before, drawn, side="right"), end) - 1]
