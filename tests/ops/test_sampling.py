"""Negative sampling, and the samples' scores in each form against NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from enmf import ops
from enmf.kernels import threads
from enmf.ops.sampling import Samples, draw_samples, sampled_scores
from tests.forms import every_form
from tests.ops.test_primitives import few, seeds, three_threads  # noqa: F401
from tests.small import DIM


def draw(seed):
    """A pattern whose rows range from empty to full."""
    rng = np.random.default_rng(seed)
    shape = int(rng.integers(1, 30)), int(rng.integers(1, 20))
    mask = rng.random(shape) < rng.choice([0, 0.2, 0.9, 1], (shape[0], 1))
    mask[0, 0] = True
    return rng, mask, ops.Cells.from_pairs(*np.nonzero(mask), shape)


@given(seeds, st.integers(1, 40), st.integers(1, 3))
def test_an_epoch_has_each_cell_once_and_only_gaps_as_negatives(seed, count, negatives):
    rng, mask, cells = draw(seed)
    batches = draw_samples(cells, count, negatives, rng)
    assert len(batches) == count
    assert all(np.all(np.diff(batch.rows) >= 0) for batch in batches)
    rows, columns = (np.concatenate(part, axis=-1) for part in zip(*batches, strict=True))
    real = columns[0] >= 0
    assert_array_equal(sorted(zip(rows[real], columns[0, real], strict=True)), np.argwhere(mask))
    for drawn in columns[1:]:
        assert_array_equal(drawn >= 0, real & ~mask.all(axis=1)[rows])
        assert not mask[rows, drawn][drawn >= 0].any()


@pytest.mark.parametrize("observed", [[3], [0, 1, 4, 5, 6, 8, 11]])
def test_negatives_are_uniform(observed):
    cells = ops.Cells.from_pairs(np.zeros(len(observed), int), np.array(observed), (1, 12))
    [batch] = draw_samples(cells, 1, 5000, np.random.default_rng(0))
    counts = np.bincount(batch.columns[1:].ravel(), minlength=12)
    assert chisquare(np.delete(counts, observed)).pvalue > 0.001


def test_draws_follow_the_seed_and_not_the_threads(monkeypatch):
    def columns(seed):
        return [b.columns for b in draw_samples(draw(3)[2], 2, 2, np.random.default_rng(seed))]

    first = columns(0)
    monkeypatch.setattr(threads, "thread_count", lambda work: 1)
    assert_array_equal(columns(0), first)
    assert not np.array_equal(columns(1), first)


@every_form
@few
@given(seed=seeds)
def test_sampled_scores(form, seed):
    rng, mask, cells = draw(seed)
    samples = draw_samples(cells, 2, 2, rng)[0]
    left, right = (rng.normal(size=(n, DIM)).astype(np.float32) for n in mask.shape)
    up = rng.normal(size=samples.columns.shape).astype(np.float32)

    def run(left, right):
        with tf.GradientTape() as tape:
            tape.watch([left, right])
            scores, squares = sampled_scores(left, right, samples)
            total = tf.reduce_sum(up * scores) + 0.3 * squares
        return scores, squares, *map(tf.convert_to_tensor, tape.gradient(total, [left, right]))

    scores, squares, gradients = 0 * up, 0, (0 * left, 0 * right)
    for place, j in np.argwhere(samples.columns >= 0):
        row, column = samples.rows[j], samples.columns[place, j]
        p, q = left[row], right[column]
        scores[place, j] = p @ q
        squares += q @ q + (place == 0) * p @ p
        gradients[0][row] += up[place, j] * q + (place == 0) * 0.6 * p
        gradients[1][column] += up[place, j] * p + 0.6 * q
    found = form(run)(tf.constant(left), tf.constant(right))
    for a, b in zip(found, [scores, squares, *gradients], strict=True):
        assert_allclose(a, b, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("rows", "columns"), [([1, 0], [0, 0]), ([0, 2], [0, 0]), ([0, 1], [0, 2])]
)
def test_samples_that_the_kernel_cannot_trust_are_refused(rows, columns):
    table = tf.ones([2, DIM])
    with pytest.raises(IndexError):
        sampled_scores(table, table, Samples(rows, [columns]))
