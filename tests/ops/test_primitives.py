"""Each primitive, in each of its forms, against a dense NumPy version."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from enmf import ops
from enmf.kernels import dense as dense_kernels
from enmf.kernels import row_problems, threads
from tests.forms import every_form

seeds = st.integers(0, 2**31)
few = settings(max_examples=5)


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    """Even tiny problems are split, so that the joins between threads are tested."""
    monkeypatch.setattr(threads, "thread_count", lambda work: 3)


def draw(seed, dims=(8, 19)):
    rng = np.random.default_rng(seed)
    shape, dim = (int(rng.integers(1, 12)), int(rng.integers(1, 200))), rng.choice(dims)
    mask = rng.random(shape) < rng.choice([0.05, 0.6])
    mask[0, 0] = True
    left, right = (rng.normal(size=(n, dim)).astype(np.float32) / 2 for n in shape)
    return rng, mask, ops.Cells.from_pairs(*np.nonzero(mask), shape), left, right


def dense(mask, values):
    matrix = np.zeros(mask.shape)
    matrix[mask] = values
    return matrix


def value_and_gradients(form, function, up, *arrays):
    def run(*tensors):
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            value = function(*tensors)
        gradients = tape.gradient(value, tensors, tf.constant(up, tf.float32))
        return [value, *map(tf.convert_to_tensor, gradients)]

    return form(run)(*map(tf.constant, arrays))


def assert_all_close(found, expected):
    for a, b in zip(found, expected, strict=True):
        assert_allclose(a, b, rtol=2e-3, atol=2e-4)


@given(seeds)
def test_cells_match_scipy(seed):
    rng, mask, cells, _, _ = draw(seed)
    rows, columns = rng.permutation(np.argwhere(mask)).T
    grouped, order = ops.Cells.group(rows, columns, mask.shape)
    assert_array_equal([rows[order], columns[order]], np.nonzero(mask))
    assert_array_equal(grouped.indptr, cells.indptr)
    assert_array_equal(ops.Cells.group(*np.nonzero(mask), mask.shape)[0].indptr, cells.indptr)
    values = rng.random(len(cells), np.float32)
    by_row = np.argsort(rows, kind="stable")
    presorted, order = ops.Cells.group(rows[by_row], columns[by_row], mask.shape)
    assert_array_equal(columns[by_row][order], cells.columns)
    assert_array_equal(presorted.T.columns, np.nonzero(mask.T)[1])
    assert_array_equal(presorted.transpose_values(values), dense(mask, values).T[mask.T])
    assert_array_equal(
        cells.T.matrix(cells.transpose_values(values)).toarray(), dense(mask, values).T
    )
    some = rng.integers(0, len(mask), 5)
    assert_array_equal(cells.take_rows(some).matrix().toarray(), mask[some])
    assert_array_equal(cells.where(values > 0.5).matrix().toarray(), dense(mask, values) > 0.5)
    found = cells.find(*np.indices(mask.shape).reshape(2, -1)).reshape(mask.shape)
    assert_array_equal(found, dense(mask, np.arange(len(cells)) + 1) - 1)


@every_form
@few
@given(seed=seeds)
def test_gram(form, seed):
    rng, _, _, _, table = draw(seed, dims=(8, 19, 128))
    weights, up = rng.random(len(table)), rng.normal(size=[table.shape[1]] * 2)
    found = value_and_gradients(form, lambda t: ops.gram(t, weights), up, table)
    weighted = weights[:, None] * table
    assert_all_close(found, [weighted.T @ table, weighted @ (up + up.T)])


@every_form
@few
@given(seed=seeds)
def test_cell_scores(form, seed):
    rng, mask, cells, left, right = draw(seed)
    up = rng.normal(size=len(cells))
    found = value_and_gradients(form, lambda a, b: ops.cell_scores(cells, a, b), up, left, right)
    pulled = dense(mask, up)
    assert_all_close(found, [(left @ right.T)[mask], pulled @ right, pulled.T @ left])


@every_form
@few
@given(seed=seeds)
def test_sparse_dense(form, seed):
    rng, mask, cells, up, table = draw(seed)
    values = rng.normal(size=len(cells)).astype(np.float32)
    scales = rng.uniform(0.5, 2, len(mask))

    def product(values, table):
        return ops.sparse_dense(cells, values, table, scales)

    found = value_and_gradients(form, product, up, values, table)
    matrix, scaled_up = scales[:, None] * dense(mask, values), scales[:, None] * up
    assert_all_close(found, [matrix @ table, (scaled_up @ table.T)[mask], matrix.T @ up])


def draw_problems(seed):
    """Row problems with every term, and each row's dense matrix, right side and constant."""
    rng, mask, cells, start, table = draw(seed)
    (rows, columns), dim = mask.shape, table.shape[1]
    weights, targets = rng.uniform(0.5, 2, len(cells)), rng.normal(size=len(cells))
    scales, gram_weights, offsets = rng.random(rows), rng.random(columns), rng.normal(size=columns)
    ridge, pull, boost = rng.uniform(0.1, 1, rows), rng.normal(size=(rows, dim)), 0.3
    gram = table.T @ (gram_weights[:, None] * table)
    terms = weights, targets, offsets, gram, scales, gram_weights, ridge, boost, pull
    problems = ops.RowProblems(cells, tf.constant(table), *terms)
    all_weights = np.where(mask, dense(mask, weights), np.outer(scales, gram_weights))
    all_targets = np.where(mask, dense(mask, targets) - offsets, 0)
    matrices = np.einsum("rv,vf,vg->rfg", all_weights, table, table)
    matrices += np.eye(dim) * (boost * matrices + ridge[:, None, None])
    sides = (all_weights * all_targets) @ table + pull

    def objective(x):
        quadratic = np.einsum("rf,rfg,rg->", x, matrices, x)
        return quadratic - 2 * np.sum(sides * x) + np.sum(all_weights * all_targets**2)

    return problems, start, matrices, np.linalg.solve(matrices, sides[..., None])[..., 0], objective


@every_form
@few
@given(seed=seeds)
def test_a_row_solve_equals_a_dense_solve(form, seed):
    problems, noise, matrices, best, objective = draw_problems(seed)
    exact, drawn = form(lambda: (ops.solve_rows(problems), ops.solve_rows(problems, noise)))()
    assert_all_close(exact, [best, objective(best)])
    upper = np.linalg.cholesky(matrices, upper=True)
    sample = best + np.linalg.solve(upper, noise[..., None])[..., 0]
    assert_all_close(drawn, [sample, objective(sample)])


@every_form
@few
@given(seed=seeds)
def test_conjugate_gradients_descend_and_converge(form, seed):
    problems, start, _, best, objective = draw_problems(seed)
    short, long = form(
        lambda: (ops.improve_rows(problems, start, 2, 1.5), ops.improve_rows(problems, start, 24))
    )()
    assert_all_close(long, [best, objective(best)])
    assert_allclose(short.objective, objective(short.rows.numpy()), rtol=2e-3, atol=1e-3)
    assert short.objective < objective(start)
    assert_all_close(short, ops.tensorflow_only()(ops.improve_rows)(problems, start, 2, 1.5))


def test_steps_on_a_table_too_large_for_the_cache_agree_to_three_digits(monkeypatch):
    problems, start, *_ = draw_problems(1)
    exact = ops.improve_rows(problems, start, 2)
    monkeypatch.setattr(row_problems, "_BYTES_IN_CACHE", 0)
    rounded = ops.improve_rows(problems, start, 2)
    assert np.array_equal(rounded.rows, exact.rows) != dense_kernels.HAS_HALVES
    assert_allclose(rounded.rows, exact.rows, atol=1e-3)
    assert_allclose(rounded.objective, exact.objective, rtol=1e-3)


def test_a_copy_in_whole_cache_lines_changes_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    cells = ops.Cells.from_pairs(*np.nonzero(rng.random((30, 9)) < 0.6), (30, 9))
    table = rng.normal(size=(9, 8)).astype(np.float32)
    problems = ops.RowProblems(cells, tf.constant(table), offsets=rng.normal(size=9), ridge=1.0)
    plain = [*ops.solve_rows(problems), ops.sparse_dense(cells, 1.0, table)]
    monkeypatch.setattr(dense_kernels, "NEAR_FLOATS", 0)
    assert dense_kernels.in_whole_lines(threads.readonly(table), len(cells)).shape == (9, 16)
    assert_all_close([*ops.solve_rows(problems), ops.sparse_dense(cells, 1.0, table)], plain)


@settings(max_examples=60)
@given(seeds, st.integers(1, 220), st.booleans(), st.booleans())
def test_both_forms_of_top_k_equal_a_sort(seed, k, restrict, ties):
    rng, mask, excluded, users, items = draw(seed)
    # Small integers add up exactly, so that all three see the same ties.
    users, items = (np.round(t * (2 if ties else 300)) for t in (users, items))
    items *= rng.integers(0, 4, (len(items), 1))
    allowed = rng.random(len(items)) < 0.5 if restrict else None
    rows, candidates = rng.integers(0, len(users), 9), ops.Candidates(k, excluded, allowed)
    searched = ops.ItemIndex(items).search(users, rows, candidates)
    blocked = ops.top_k_in_blocks(lambda block: users[block] @ items.T, rows, candidates)
    assert_array_equal(searched, blocked)
    for row, listed, scores in zip(rows, *searched, strict=True):
        eligible = ~mask[row] & (True if allowed is None else allowed)
        best = np.sort(items[eligible] @ users[row])[::-1][:k]
        listed = listed[listed >= 0]
        assert eligible[listed].all()
        assert len(set(listed)) == len(best)
        assert_array_equal(items[listed] @ users[row], best)
        assert_array_equal(scores[: len(best)], best)


def test_padded_sizes_are_few_and_tight():
    sizes = {size: ops.padded_size(size) for size in range(1000, 64_000, 7)}
    assert all(size <= padded <= 1.5 * size for size, padded in sizes.items())
    assert len(set(sizes.values())) == 13
