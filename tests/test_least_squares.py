"""LeastSquaresENMF, and the exact solves that every form of ENMF offers."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import enmf
from enmf.interactions import demo, generate
from tests.small import DIM, small_log
from tests.test_enmf import cell_weights, random_log

seeds = st.integers(0, 2**31)
OBJECTIVE = {"negative_weight": 0.3, "popularity_exponent": 0.5, "dropout": 0.25}


@settings(max_examples=8)
@given(seeds, st.sampled_from([0, 2]))
def test_the_objective_is_the_mean_of_enmfs_loss_over_all_dropout_masks(seed, solver_steps):
    log, _ = random_log(np.random.default_rng(seed), weighted=True)
    model = enmf.LeastSquaresENMF(dim=3, solver_steps=solver_steps, **OBJECTIVE)
    objective = model.fit(log, epochs=2, verbose=0).history["loss"][-1]

    neural = enmf.ENMF(dim=3, batching="alternating", **OBJECTIVE)
    neural.fit(log, epochs=0, verbose=0)
    neural.set_weights([*model.get_weights(), np.ones(3)])
    for side, count in zip(("user", "item"), log.shape, strict=True):
        batch, mean = neural.batch_of(side, np.arange(count)), 0
        for kept in map(np.float32, itertools.product([0, 1], repeat=3)):
            chance = np.prod(np.where(kept, 0.75, 0.25))
            mean += chance * neural.batch_loss(batch._replace(mask=kept / 0.75))
        assert_allclose(objective, mean, rtol=1e-3)


@settings(max_examples=10)
@given(seeds, st.sampled_from([0, 2]))
def test_sweeps_never_raise_the_objective(seed, solver_steps):
    log, _ = random_log(np.random.default_rng(seed), weighted=True)
    model = enmf.LeastSquaresENMF(dim=DIM, solver_steps=solver_steps, **OBJECTIVE)
    losses = model.fit(log, epochs=8, verbose=0).history["loss"]
    assert np.diff(losses).max() <= 1e-5 * losses[0]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("solver_steps", [0, 2])
def test_the_xla_form_learns_the_same(solver_steps):
    predictions = []
    for jit_compile in (False, True):
        model = enmf.LeastSquaresENMF(dim=DIM, solver_steps=solver_steps)
        model.compile(jit_compile=jit_compile)
        model.fit(small_log(), epochs=3, verbose=0)
        assert model.run_eagerly is not jit_compile
        predictions.append(model.predict(small_log().to_frame()))
    assert_allclose(*predictions, atol=1e-3)


@pytest.mark.parametrize("name", ["enmf-ls", "enmf-a"])
def test_a_new_user_gets_the_dense_solution_and_explanations_add_up_to_it(name):
    log, c_plus = random_log(np.random.default_rng(3), weighted=True)
    model = enmf.create(name, dim=3, **OBJECTIVE)
    model.fit(log, epochs=20, verbose=0)
    q, weights = model.factor_arrays()[1].astype(float), cell_weights(c_plus, 0.3, 0.5)[0]
    matrix = q.T @ (weights[:, None] * q)
    expected = q @ np.linalg.solve(matrix + np.diag(np.diag(matrix)) / 3, c_plus[0] @ q)

    history = log.to_frame().query("user == 0").assign(user="guest")
    lists = model.recommend_for(history, k=100, exclude_seen=False)
    assert_allclose(lists["score"], expected[lists["item"]], atol=1e-4)
    assert len(lists) == len(q)
    for item in range(len(q)):
        parts = model.explain(0, item)
        assert sorted(parts["item"]) == sorted(history["item"])
        assert parts["contribution"].is_monotonic_decreasing
        assert parts["contribution"].sum() == pytest.approx(expected[item], abs=1e-4)


def test_a_newcomers_list_does_not_depend_on_who_else_is_asked():
    frame = small_log().to_frame().assign(weight=lambda rows: 1 + rows["time"] % 1000)
    model = enmf.LeastSquaresENMF(dim=DIM, solver_steps=0)
    model.fit(frame, epochs=60, verbose=0)
    alone = model.recommend_for(frame[frame["user"] == "user-3"])
    together = model.recommend_for(frame).query("user == 'user-3'")
    assert_allclose(alone["score"], together["score"], rtol=1e-4)
    assert_allclose(alone["score"], model.recommend("user-3")["score"], atol=5e-3)


def test_unknown_items_in_a_history_are_skipped_and_counted(caplog):
    model = enmf.LeastSquaresENMF(dim=DIM)
    model.fit(demo(), verbose=0)
    lists = model.recommend_for({"a": ["green tea", "?"], "b": "green tea", "c": ["?"], "d": []}, 3)
    assert "Skipped 2 of 4" in caplog.text
    a, b, c, d = (rows["item"].tolist() for _, rows in lists.groupby("user"))
    assert a == b != c == d == model.recommend("nobody", 3, on_unknown="popular")["item"].tolist()
    assert "green tea" not in a


def test_similarity_ignores_the_scale_of_a_factor():
    model = enmf.LeastSquaresENMF(dim=DIM)
    model.fit(demo(), verbose=0)
    items, users = model.similar_items("green tea", k=5), model.similar_users("shopper-1", k=5)
    assert items.columns.tolist() == ["item", "similar", "score", "rank"]
    assert items["similar"].str.endswith(" tea").sum() >= 4
    assert "green tea" not in set(items["similar"])
    p, q = model.get_weights()
    model.set_weights([p * np.arange(1, DIM + 1), q / np.arange(1, DIM + 1)])
    pd.testing.assert_frame_equal(model.similar_items("green tea", k=5), items, atol=1e-5)
    pd.testing.assert_frame_equal(model.similar_users("shopper-1", k=5), users, atol=1e-5)
    rest = model.similar_items("green tea", k=3, exclude=items[:2])
    assert rest["similar"].tolist() == items["similar"][2:].tolist()


@pytest.mark.parametrize("name", ["enmf-ls", "enmf-u", "enmf-i", "enmf-a"])
def test_defaults_beat_popularity_on_generated_data(name):
    train, test = demo().split_last()
    popular, model = enmf.create("mostpopular"), enmf.create(name)
    for one in (popular, model):
        one.fit(train, verbose=0)
    assert model.evaluate(test)[2] > 1.5 * popular.evaluate(test)[2]


def test_play_counts_help_and_meaningless_ones_cost_little():
    rng = np.random.default_rng(0)
    train, test = generate(1500, 300, 30_000, side=False).split_random(0.2)
    chosen = train.to_frame()[["user", "item"]]
    chosen["weight"] = np.exp(rng.exponential(2, len(chosen))).clip(1, 350_000).round()
    accidents = pd.DataFrame(rng.integers(0, [1500, 300], (30_000, 2)), columns=["user", "item"])
    with_accidents = pd.concat([chosen, accidents.assign(weight=1)])

    def gain(frame):
        ndcg = []
        for weight in ("weight", False):
            model = enmf.LeastSquaresENMF(dim=DIM)
            model.fit(enmf.Interactions.from_frame(frame, weight=weight), verbose=0)
            ndcg.append(model.evaluate(test)[2])
        return ndcg[0] / ndcg[1]

    assert gain(with_accidents) > 1
    assert gain(chosen) > 0.97  # These counts say nothing about taste.
