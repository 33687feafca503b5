"""`FactorModel`: the base class of models whose score is an inner product."""

from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from enmf import ops
from enmf.core.recommender import Recommender
from enmf.errors import InputError
from enmf.interactions import Vocabulary
from enmf.ranking import lists
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints, Mask


class FactorModel(Recommender):
    """A model that gives user and item factors, and gets fast top-k and similarity in return.

    A subclass declares its settings, and defines `create_weights`, `train_step` and `factors`.
    """

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        """One row a user and one row an item, whose inner product is the pair's score."""
        raise NotImplementedError

    def fold_in(self, newcomers: TrainingSet) -> tf.Tensor:
        """The rows of `factors()[0]` for users whom the model was not trained on."""
        raise InputError(f"{type(self).__name__} can recommend only to users it was trained on")

    def embeddings(self) -> tuple[Floats, Floats]:
        """User and item vectors to compare with their own kind.

        Scaling a column of one table up and that of the other down changes no score, so the
        factors' columns are first brought to equal lengths.
        """
        users, items = self.factor_arrays()
        user_lengths, item_lengths = (np.linalg.norm(table, axis=0) for table in (users, items))
        used = (user_lengths > 0) & (item_lengths > 0)
        ratio = np.sqrt(np.where(used, item_lengths, 1) / np.where(used, user_lengths, 1))
        return users * ratio, items / ratio

    def factor_arrays(self) -> tuple[Floats, Floats]:
        """`factors()` in NumPy: for a single user, a call into TensorFlow outlasts the work."""
        return self.cached("factors", self._read_factors)

    def score_pairs(self, users: Ints, items: Ints) -> Floats:
        user_factors, item_factors = self.factor_arrays()
        return np.einsum("ij,ij->i", user_factors[users], item_factors[items])

    def score_rows(self, users: Ints) -> Floats:
        user_factors, item_factors = self.factor_arrays()
        return user_factors[users] @ item_factors.T

    def similar_items(
        self, query: Any = None, k: int = 10, items: Any = None, exclude: Any = None
    ) -> pd.DataFrame:
        """The nearest items by cosine to one item, several, or all: item, similar, score, rank.

        `items` and `exclude` filter the neighbours, as in `recommend`.
        """
        trained = self.data.seen.column_counts > 0
        return self._similar("item", self.data.items, trained, query, k, items, exclude)

    def similar_users(
        self, query: Any = None, k: int = 10, users: Any = None, exclude: Any = None
    ) -> pd.DataFrame:
        """`similar_items` for users: a frame of user, similar, score, rank."""
        data = self.data
        return self._similar("user", data.users, data.trained_users, query, k, users, exclude)

    def _read_factors(self) -> tuple[Floats, Floats]:
        shape = self.data.shape
        users, items = (np.array(table, np.float32, order="C") for table in self.factors())
        if (len(users), len(items)) != shape or users.shape[1] != items.shape[1]:
            raise InputError(f"factors of {users.shape} and {items.shape} do not fit {shape}")
        if not (np.isfinite(users).all() and np.isfinite(items).all()):
            raise InputError("training has diverged: some factors are NaN or infinite")
        users.flags.writeable = items.flags.writeable = False
        return users, items

    def _index(self) -> ops.ItemIndex:
        return self.cached("index", lambda: ops.ItemIndex(self.factor_arrays()[1]))

    def _top_k(self, users: Ints, candidates: ops.Candidates) -> ops.TopK:
        return self._index().search(self.factor_arrays()[0], users, candidates)

    def _top_k_for(self, guests: TrainingSet, candidates: ops.Candidates) -> ops.TopK:
        vectors = np.asarray(self.fold_in(guests), np.float32)
        return self._index().search(vectors, np.arange(len(vectors)), candidates)

    def _similar(
        self, role: str, ids: Vocabulary, trained: Mask, query: Any, k: int, only: Any, exclude: Any
    ) -> pd.DataFrame:
        def prepare() -> tuple[Floats, ops.ItemIndex, ops.Cells]:
            vectors = self.embeddings()[role == "item"]
            units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
            everyone = np.arange(len(ids))
            selves = ops.Cells.from_pairs(everyone, everyone, (len(ids), len(ids)))
            return units, ops.ItemIndex(units), selves

        units, index, selves = self.cached(f"similar {role}s", prepare)
        if isinstance(exclude, pd.DataFrame):
            if not {role, "similar"} <= set(exclude.columns):
                raise InputError(
                    f"a frame of pairs to exclude needs the columns {role} and similar"
                )
            exclude = pd.DataFrame({"user": exclude[role], "item": exclude["similar"]})
        codes = (
            np.flatnonzero(trained)
            if query is None
            else lists.known_codes(ids, query, role, trained)
        )
        k, excluded, allowed, *_ = lists.candidates(k, ids, ids, selves, only, exclude)
        eligible = ops.Candidates(k, excluded, trained if allowed is None else trained & allowed)
        columns = pd.Index([role, "similar", "score", "rank"])
        return lists.as_frame(index.search(units, codes, eligible), ids, codes, ids, columns)
