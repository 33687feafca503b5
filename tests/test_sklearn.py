import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import enmf
from baselines.rating import BiasedMF
from enmf.sklearn import Regressor
from tests.small import DIM, small_log

ROWS = small_log().to_frame()
X, Y = ROWS[["user", "item"]], ROWS["rating"]
FOLDS = KFold(2, shuffle=True, random_state=0)


def own_predictions(train, test, **settings):
    model = BiasedMF(dim=DIM, **settings)
    model.fit(train[["user", "item", "rating"]], verbose=0)
    return model.predict(test)


@pytest.mark.parametrize("model", ["biasedmf", BiasedMF, BiasedMF(seed=0)])
def test_cross_validation_scores_each_fold_with_a_model_of_its_own(model):
    scoring = "neg_mean_absolute_error"
    scores = cross_val_score(Regressor(model, dim=DIM), X, Y, cv=FOLDS, scoring=scoring)
    for score, (train, test) in zip(scores, FOLDS.split(X), strict=True):
        errors = own_predictions(ROWS.iloc[train], ROWS.iloc[test]) - Y.iloc[test]
        assert -score == pytest.approx(errors.abs().mean(), rel=1e-5)


@pytest.mark.parametrize("name", ["epochs", "model__epochs"])
def test_a_grid_search_reaches_the_models_settings(name):
    search = GridSearchCV(Regressor("biasedmf", dim=DIM), {name: [1, 4]}, cv=FOLDS).fit(X, Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    best = search.best_params_[name]
    np.testing.assert_allclose(search.predict(X), own_predictions(ROWS, X, epochs=best))


def test_clones_and_pickles():
    regressor = Regressor(BiasedMF(dim=DIM), seed=3)
    assert is_regressor(regressor)
    assert regressor.get_params().items() >= {"dim": DIM, "seed": 3}.items()
    expected = pickle.loads(pickle.dumps(regressor)).fit(X, Y).predict(X)
    np.testing.assert_array_equal(regressor.fit(X, Y).predict(X), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(regressor)).predict(X), expected)
    twin = clone(regressor).set_params(seed=4)
    assert regressor.get_params()["seed"] == 3
    with pytest.raises(NotFittedError):
        twin.predict(X)


def test_rows_pair_up_by_position_in_any_form_of_x():
    expected = own_predictions(ROWS, X)
    backwards = Y.set_axis(Y.index[::-1])
    renamed = pd.DataFrame({"rating": 0, "movieId": X["item"], "userId": X["user"]})
    for pairs in (renamed, X.to_numpy(), X.values.tolist()):
        found = Regressor("biasedmf", dim=DIM).fit(pairs, backwards).predict(pairs)
        np.testing.assert_array_equal(found, expected)


def test_side_information_reaches_the_model():
    trust = pd.DataFrame({"user": ["user-1", "user-2"], "trustee": ["user-2", "user-3"]})
    regressor = Regressor("soreg", side={"links": {"trust": trust}}, dim=DIM, epochs=1)
    assert np.isfinite(clone(regressor).fit(X, Y).predict(X)).all()
    with pytest.raises(enmf.InputError, match="trust"):
        regressor.set_params(side=None).fit(X, Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Regressor("enmf-ls").fit(X, Y), "predicts no ratings"),
        (lambda: Regressor("biasedmf").set_params(dims=2), "did you mean dim"),
        (lambda: Regressor("biasedmf").fit(X, Y[:5]), "one rating for each"),
        (lambda: Regressor("biasedmf").fit(np.ones((700, 3)), Y), "a user and an item"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(enmf.InputError, match=message):
        call()
