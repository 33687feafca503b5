import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import enmf
from enmf import InputError
from enmf.evaluation.significance import paired_p_value
from enmf.interactions.holdout import hold_out
from enmf.selection.recipe import Recipe
from tests.selection.toy import Toy, toy_split
from tests.small import DIM, small_log


def fitted(name, train, **settings):
    model = enmf.create(name, **settings)
    model.fit(train, verbose=0)
    return model


def test_the_table_equals_a_comparison_by_hand():
    rest, test = small_log().split_last()
    train, valid = rest.split_last()
    models = {"popular": "mostpopular", "ls": enmf.LeastSquaresENMF(dim=DIM)}
    table = enmf.compare(models, (train, test, valid), metrics=["ndcg@10"], runs=2, seed=5)

    def per_user(model):
        return enmf.evaluate(model, test, exclude=valid).per_user["ndcg@10"]

    runs = [per_user(fitted("enmf-ls", train, dim=DIM, seed=seed)) for seed in (5, 6)]
    paired = stats.ttest_rel(per_user(fitted("mostpopular", train)), sum(runs) / 2)
    popular, ls = table.to_dict("records")
    assert ls["mean"] == pytest.approx(np.mean(runs))
    assert ls["std"] == pytest.approx(np.std(np.mean(runs, axis=1), ddof=1))
    assert (popular["reference"], popular["p_value"]) == ("ls", pytest.approx(paired.pvalue))
    assert popular["lead"] + popular["lead_margin"] == pytest.approx(
        paired.confidence_interval()[1]
    )
    high = stats.ttest_1samp(sum(runs) / 2, 0).confidence_interval().high
    assert ls["mean"] + ls["margin"] == pytest.approx(high)
    assert np.isnan(ls["p_value"])
    assert not models["ls"].built


def test_rating_models_get_a_new_split_each_run_and_the_lowest_error_is_best():
    log = small_log()
    table = enmf.compare(["globalmean", "biases"], log, runs=2, holdout="random")
    table = table.set_index(["model", "metric"])
    halves = [hold_out(log, "random", seed=seed, ratings=True)[:2] for seed in (0, 1)]
    errors = [np.abs(test.ratings - train.ratings.mean()).mean() for train, test in halves]
    assert table.loc[("globalmean", "mae"), "mean"] == pytest.approx(np.mean(errors), rel=1e-5)
    assert set(table["reference"]) == {"biases"}
    assert 0 < table.loc[("globalmean", "rmse"), "p_value"] < 0.05


def test_a_failed_model_is_reported_and_the_others_are_kept(tmp_path):
    models = {"../bad": Toy(limit=0, epochs=1), "good": Toy(x=0.3, epochs=4), "far": Toy(epochs=1)}
    table = enmf.compare(
        models, [toy_split()] * 2, metrics=["hr@10"], reference="far", logdir=tmp_path / "logs"
    )
    bad, good, _ = table.to_dict("records")
    assert "diverged" in bad["error"]
    assert np.isnan(bad["mean"])
    assert (good["mean"], good["runs"], good["reference"], good["p_value"]) == (1, 2, "far", 0)
    assert [path.name for path in tmp_path.iterdir()] == ["logs"]
    assert list(tmp_path.glob("logs/good/run-1/events.*"))


def test_a_compiled_optimizer_is_copied():
    model = enmf.ENMF(dim=DIM)
    model.compile(keras.optimizers.SGD(0.25))
    copy = Recipe.of(model).make().optimizer
    assert copy is not model.optimizer
    assert (type(copy), float(copy.learning_rate)) == (keras.optimizers.SGD, 0.25)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": []}, "no models"),
        ({"models": [Toy, Toy]}, "same name"),
        ({"models": ["enmf-x"]}, "no model"),
        ({"reference": "other"}, "reference must be one of Toy"),
        ({"runs": 0}, "runs must be"),
        ({"runs": 3, "data": [toy_split()] * 2}, "2 splits"),
        ({"periods": 2}, "already split"),
        ({"data": toy_split()[0]}, "nothing can be held out"),
        ({"data": toy_split()[:1]}, "a split is"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        enmf.compare(**{"models": [Toy], "data": toy_split(), **options})


@given(st.integers(0, 10**6), st.integers(2, 40), st.integers(1, 4))
def test_p_values_pair_users_and_gain_nothing_from_repeated_runs(seed, users, runs):
    first, second = map(pd.Series, np.random.default_rng(seed).random((2, users)))
    p_value = paired_p_value([first] * runs, [second[::-1]] * runs)
    assert p_value == pytest.approx(stats.ttest_rel(first, second).pvalue)
    assert paired_p_value([first], [first]) == 1
