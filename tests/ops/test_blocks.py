"""The TensorFlow forms against the kernels, on matrices that need many blocks."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from enmf import ops
from enmf.ops import blocks
from tests.forms import eager_tensorflow, xla
from tests.small import DIM

BLOCK, COLUMNS = 24, 70


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_FLOATS_ON_A_CPU", 0)
    monkeypatch.setattr(blocks, "_FEWEST_CELLS", BLOCK)


def all_primitives(counts):
    rng = np.random.default_rng(counts)
    mask = rng.permuted(np.arange(COLUMNS) < np.array(counts, int)[:, None], axis=1)
    cells = ops.Cells.from_pairs(*np.nonzero(mask), mask.shape)
    left, right = (tf.constant(rng.normal(size=(n, DIM)) / 2, tf.float32) for n in mask.shape)
    values, scales = rng.uniform(1, 2, len(cells)), rng.random(COLUMNS)
    missing = {"gram": ops.gram(right, scales), "gram_weights": scales}
    ridge = rng.uniform(0.5, 1, len(counts))
    problems = ops.RowProblems(cells, right, values, values, scales, ridge=ridge, **missing)
    return lambda: [
        *ops.solve_rows(problems, left),
        *ops.improve_rows(problems, left, 2, 1.4),
        ops.sparse_dense(cells, values, right),
        ops.cell_scores(cells, left, right),
    ]


def assert_forms_agree(form, counts):
    compute = all_primitives(counts)
    for found, expected in zip(form(compute)(), compute(), strict=True):
        assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


@settings(max_examples=3)
@given(st.lists(st.integers(0, BLOCK + 1), max_size=8))
def test_any_rows_beside_an_empty_one_and_one_longer_than_a_block(counts):
    assert_forms_agree(eager_tensorflow, [0, *counts, COLUMNS])


@pytest.mark.parametrize("counts", [[0, 3, COLUMNS, 4, 2, 20, 2 * BLOCK, 3, 1, 17, 3], [0, 0]])
def test_under_xla(counts):
    assert_forms_agree(xla, counts)


def test_a_matrix_without_rows():
    assert_forms_agree(eager_tensorflow, [])


@given(st.lists(st.integers(0, 300), min_size=1), st.integers(1, 100), st.integers(1, 9))
def test_blocks_hold_every_row_and_are_bounded(counts, size, vectors_per_row):
    counts = np.array(counts)
    groups = blocks.groups(counts, size, vectors_per_row)
    rows = np.concatenate([np.unique(group.blocks) for group in groups])
    assert_array_equal(np.sort(rows), np.arange(len(counts)))
    for group in groups:
        height = group.blocks.shape[1]
        assert group.length <= size
        assert height == 1 or height * (group.length + vectors_per_row) <= size
        assert group.in_pieces or counts[group.blocks].max() <= group.length
