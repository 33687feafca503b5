"""`FactorModel`: the base class of models whose score is an inner product."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from enmf.core.network import Network, defines, derived
from enmf.core.recommender import Recommender
from enmf.core.weights import unchanging_copy
from enmf.errors import InputError
from enmf.ops.search import DeviceIndex
from enmf.ranking.factors import Factors, FoldIn
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints


class FactorModel(Recommender):
    """A model that gives user and item factors, and gets fast top-k and similarity in return.

    A subclass declares its settings, and defines `create_weights`, `train_step` and `factors`.
    """

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        """One row a user and one row an item, whose inner product is the pair's score."""
        raise NotImplementedError

    def factor_scorer(self) -> Factors:
        """The factors as arrays. Extend it to add a `FoldIn`, which needs no TensorFlow."""
        return Factors(*self.factor_arrays())

    @derived
    def fold_in(self, newcomers: TrainingSet) -> tf.Tensor:
        """The rows of `factors()[0]` for users whom the model was not trained on."""
        return self._factors().fold_in.rows(newcomers)

    @derived
    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        return self._factors().pairs(users, items)

    @derived
    def score_rows(self, users: Ints) -> tf.Tensor:
        return self._factors().rows(users)

    def make_scorer(self) -> Scorer:
        factors = self._factors()
        if defines(self, "fold_in"):
            factors = replace(factors, fold_in=_ByHook(unchanging_copy(self)))
        if defines(self, "score_pairs") or defines(self, "score_rows"):
            return Network(unchanging_copy(self), factors=factors)
        return factors

    def embeddings(self) -> tuple[Floats, Floats]:
        """User and item vectors to compare with their own kind."""
        return self._factors().embeddings()

    def factor_arrays(self) -> tuple[Floats, Floats]:
        """`factors()` as arrays that never change."""
        shape = self.data.shape
        users, items = (np.asarray(tf.cast(table, tf.float32)) for table in self.factors())
        if (len(users), len(items)) != shape or users.shape[1] != items.shape[1]:
            raise InputError(f"factors of {users.shape} and {items.shape} do not fit {shape}")
        if not (np.isfinite(users).all() and np.isfinite(items).all()):
            raise InputError("training has diverged: some factors are NaN or infinite")
        return users, items

    def _factors(self) -> Factors:
        return self.cached("factors", lambda: replace(self.factor_scorer(), index_of=DeviceIndex))


@dataclass(frozen=True, eq=False)
class _ByHook(FoldIn):
    model: Any

    def rows(self, newcomers: TrainingSet) -> Floats:
        return self.model.fold_in(newcomers)
