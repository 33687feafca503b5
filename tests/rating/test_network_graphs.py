"""Nearest neighbours and Laplacians, against dense arithmetic."""

import numpy as np
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from baselines.rating import graphs
from tests.small import DIM

quick = settings(max_examples=25, deadline=None, derandomize=True)


@quick
@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 14))
def test_nearest_keeps_each_rows_largest_positive_values(seed, count, k):
    full = np.random.default_rng(seed).integers(-1, 4, (count, count)).astype(np.float32)
    kept = graphs.nearest(lambda rows: full[rows], count, k).toarray()
    others = np.maximum(full, 0) * (1 - np.eye(count))
    assert np.all((kept == 0) | (kept == others))
    assert_allclose(np.sort(kept)[:, -k:], np.sort(others)[:, -k:])
    assert np.count_nonzero(kept, axis=1).max() <= k


def test_ties_make_no_hubs():
    graph = graphs.nearest(lambda rows: np.ones((len(rows), 2000), np.float32), 2000, 5)
    assert graph.sum(axis=1).tolist() == [5] * 2000
    assert graph.sum(axis=0).max() < 20


def test_the_attribute_graph_joins_the_nearest_rows_that_have_features():
    features = np.random.default_rng(0).random((30, 3), np.float32)
    features[0] = 0
    chosen = np.argsort(cdist(features[1:], features[1:]))[:, 1:5]
    expected = np.zeros((30, 30))
    np.put_along_axis(expected[1:, 1:], chosen, 1, axis=1)
    graph = graphs.attribute_graph(sparse.csr_array(features), 4)
    assert_allclose(graph.toarray(), np.maximum(expected, expected.T))


def test_a_laplacians_quadratic_form_is_the_sum_over_edges():
    rng = np.random.default_rng(0)
    edges = np.triu(rng.random((9, 9), np.float32) * (rng.random((9, 9)) < 0.4), 1)
    graph = graphs.Graph(graphs.laplacian(graphs.symmetrised(sparse.csr_array(edges))))
    table = tf.Variable(rng.standard_normal((9, DIM), np.float32))
    with tf.GradientTape(persistent=True) as tape:
        fast = graph.quadratic_form(table)
        literal = tf.reduce_sum(edges[:, :, None] * (table[:, None] - table[None]) ** 2)
    assert_allclose(fast, literal, rtol=1e-5)
    assert_allclose(tape.gradient(fast, table), tape.gradient(literal, table), atol=1e-4)
