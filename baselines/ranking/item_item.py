"""The base class of models that score a history through an item-by-item matrix."""

import tensorflow as tf

from enmf import ops
from enmf.core.recommender import Recommender
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Ints


class ItemItemModel(Recommender):
    """It has nothing for a user but their history, so it serves newcomers just as well."""

    few_large_steps = True

    def score_histories(self, histories: ops.Cells) -> tf.Tensor:
        """Every item's score for each row of positives."""
        raise NotImplementedError

    def score_rows(self, users: Ints) -> tf.Tensor:
        return self.score_newcomers(self.data, users)

    def score_newcomers(self, newcomers: TrainingSet, users: Ints) -> tf.Tensor:
        return self.score_histories(newcomers.positives.take_rows(users))
