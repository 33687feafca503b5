"""A rating model as a scikit-learn regressor, for `GridSearchCV` and `cross_val_score`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from enmf.errors import InputError
from enmf.interactions import Interactions, pair_columns
from enmf.selection.recipe import Recipe
from enmf.support.arrays import Floats


class Regressor(RegressorMixin, BaseEstimator):
    """`X` is a frame with a user and an item column, or an array of the two; `y` is the ratings.

    Args:
        model: A name, `module:Class`, a class, or a model whose settings are copied.
        side: The arguments of `Interactions.with_side`, for a model that needs them.
        **settings: The model's own. They are this estimator's parameters, under the same names.

    After `fit`, `model_` is the trained model, which can also recommend and be saved.

    >>> from enmf.interactions import demo
    >>> from sklearn.model_selection import GridSearchCV, KFold
    >>> rows = demo().to_frame()
    >>> search = GridSearchCV(Regressor("biasedmf"), {"dim": [2, 8]}, cv=KFold(2, shuffle=True))
    >>> list(search.fit(rows[["user", "item"]], rows["rating"]).best_params_)
    ['dim']
    """

    def __init__(
        self, model: Any = "userreg", *, side: Mapping[str, Any] | None = None, **settings: Any
    ) -> None:
        self.model, self.side, self._settings = model, side, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also the settings that were left at their defaults."""
        defaults = Recipe.of(self.model).make().get_config() if deep else {}
        return {"model": self.model, "side": self.side, **defaults, **self._settings}

    def set_params(self, **params: Any) -> Self:
        """`model__dim`, as for a nested estimator, means `dim`."""
        self.model, self.side = params.pop("model", self.model), params.pop("side", self.side)
        settings = {name.removeprefix("model__"): value for name, value in params.items()}
        Recipe.of(self.model).with_settings(settings)
        self._settings = self._settings | settings
        return self

    def fit(self, X: Any, y: Any) -> Self:
        recipe, pairs = Recipe.of(self.model).with_settings(self._settings), _pairs(X)
        if recipe.kind.task != "rating":
            raise InputError(f"{recipe.label} ranks items and predicts no ratings: use enmf.tune")
        if np.shape(y) not in ((len(pairs),), (len(pairs), 1)):
            raise InputError(f"y must hold one rating for each of the {len(pairs):,} rows of X")
        log = Interactions.from_frame(pairs.assign(rating=np.ravel(y)))
        model = recipe.make()
        model.fit(log.with_side(**self.side) if self.side else log, verbose=0)
        self.model_ = model
        return self

    def predict(self, X: Any) -> Floats:
        """A user or an item that the training rows lack is predicted from the known biases."""
        check_is_fitted(self)
        return self.model_.predict(_pairs(X))

    # Keras copies and pickles a model by saving it, which an untrained one does not allow.
    def __sklearn_clone__(self) -> Self:
        return type(self)(self.model, side=self.side, **self._settings)

    def __getstate__(self) -> dict[str, Any]:
        model = self.model if isinstance(self.model, str | type) else Recipe.of(self.model)
        return {**super().__getstate__(), "model": model}


def _pairs(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        X = np.asarray(X, None if isinstance(X, np.ndarray) else object)
        if X.ndim != 2 or X.shape[1] != 2:
            raise InputError(f"X must have a user and an item column, not the shape {X.shape}")
    users, items = pair_columns(pd.DataFrame(X))
    return pd.DataFrame({"user": users.array, "item": items.array})
