"""The item-by-item primitives against dense NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import enmf
from enmf import ops
from enmf.kernels.wide_products import nearest_columns, sparse_sparse, sparse_wide
from enmf.ops.item_item import ridge_inverse
from tests.forms import every_form
from tests.ops.test_primitives import dense, draw, seeds, three_threads  # noqa: F401


@given(seeds)
def test_products(seed):
    rng, mask, cells, _, _ = draw(seed)
    values = rng.normal(size=len(cells))
    assert_allclose(sparse_sparse(cells.T, cells), mask.T @ (1.0 * mask))
    assert_allclose(sparse_sparse(cells.T, cells, values), mask.T @ dense(mask, values), atol=1e-5)
    table = rng.normal(size=(mask.shape[1], rng.integers(1, 200))).astype(np.float32)
    assert_allclose(sparse_wide(cells, table), mask @ table, atol=1e-4)


@given(seeds, st.integers(1, 30), st.sampled_from([0.0, 5.0]))
def test_nearest_columns(seed, k, shrinkage):
    _, mask, cells, _, _ = draw(seed)
    counts = np.maximum(mask.sum(axis=0), 1)
    full = mask.T @ (1.0 * mask) / (np.sqrt(np.outer(counts, counts)) + shrinkage)
    np.fill_diagonal(full, 0)
    k = min(k, len(full))
    nearest, similarities = nearest_columns(cells, k, shrinkage)
    assert_allclose(np.sort(similarities), np.sort(full)[:, -k:], rtol=1e-5)
    for own, kept in enumerate(similarities > 0):
        assert len(set(nearest[own, kept])) == kept.sum()
        assert_allclose(similarities[own, kept], full[own, nearest[own, kept]], rtol=1e-5)


@every_form
@pytest.mark.parametrize("shape", [(1, 1), (70, 9), (9, 70), (280, 300)])
def test_ridge_inverse(form, shape):
    mask = np.random.default_rng(0).random(shape) < 0.2
    cells = ops.Cells.from_pairs(*np.nonzero(mask), shape)
    expected = np.linalg.inv(mask.T @ (1.0 * mask) + 3 * np.eye(shape[1]))
    assert_allclose(form(lambda: ridge_inverse(cells, 3.0))(), expected, atol=2e-5)


def test_a_singular_matrix_is_reported():
    cells = ops.Cells.from_pairs(*np.nonzero(np.ones((4, 3))), (4, 3))
    with pytest.raises(enmf.InputError, match="too small"):
        ridge_inverse(cells, 1e-20)
