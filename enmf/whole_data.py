"""What all forms of ENMF share: the objective's settings, and its exact solve for one user.

Dropout at rate r has an exact expectation. With a = r / (1 - r), and h absorbed into q:

    E[loss] = sum_uv c_uv * ((R_uv - p_u . q_v)^2 + a * sum_f p_uf^2 * q_vf^2)

For fixed item vectors that is a least-squares problem in each p_u, however the model was trained.
"""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import tensorflow as tf

from enmf import ops
from enmf.core.factor_model import FactorModel
from enmf.core.settings import Range, setting
from enmf.defaults import objective_defaults
from enmf.errors import InputError
from enmf.loss import negative_weights
from enmf.ranking.lists import known_codes
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats

# Without dropout, a system is singular if d is above the number of items.
_LEAST_BOOST = 1e-5


class WholeDataModel(FactorModel):
    """A factor model that is fitted to every user-item pair, by Eq. 3."""

    dim: int = setting(64, at_least=1)
    negative_weight: float = setting(None, above=0, search=Range(0.002, 1.0, log=True))
    dropout: float = setting(None, at_least=0, below=1, search=Range(0.05, 0.95))
    popularity_exponent: float = setting(None, at_least=0, at_most=2, search=Range(0.0, 0.75))

    whole_data = True

    penalty_share: ClassVar[float] = 1.0
    """The default dropout's strength, as a share of what suits the exact minimum."""

    def defaults(self) -> dict[str, Any]:
        given = self.get_config()
        # A given weight is the uniform one of Eq. 4, unless an exponent is given too.
        uniform = {"popularity_exponent": 0.0} if given.get("negative_weight") else {}
        if uniform and given.get("dropout", 0) is not None:
            return uniform
        return objective_defaults(self.data.positives, self.dim, self.penalty_share) | uniform

    def item_weights(self) -> Floats:
        """c- for each item."""
        return negative_weights(
            self.data.popularity, self.negative_weight, self.popularity_exponent
        )

    def ridge(self, cells: ops.Cells) -> Any:
        """The weight of a plain squared penalty, for all rows of `cells` or for each one."""
        return 0.0

    def expected_loss(
        self,
        cells: ops.Cells,
        weights: Floats,
        other: tf.Tensor,
        own_scales: Any,
        other_scales: Any,
    ) -> ops.RowProblems:
        """The expected loss as a problem in each row of one side, given the `other` side.

        A missing pair weighs the product of its two scales: 1 for a user, c- for an item.
        """
        return ops.RowProblems(
            cells,
            other,
            weights,
            gram=ops.gram(other, other_scales),
            gram_scales=own_scales,
            gram_weights=other_scales,
            boost=max(self.dropout / (1 - self.dropout), _LEAST_BOOST),
            ridge=self.ridge(cells),
        )

    def fold_in(self, newcomers: TrainingSet) -> tf.Tensor:
        problems = self._user_problems(newcomers.positives, newcomers.positive_weights)
        return ops.solve_rows(problems).rows

    def explain(self, user: Any, item: Any) -> pd.DataFrame:
        """How much each item of the user's history adds to `item`'s score: item, contribution.

        The contributions, largest first, add up to the score that `recommend_for` gives for the
        same history. That is near `predict`'s, and equal to it at the objective's minimum.
        """
        data = self.data
        users = known_codes(data.users, user, "user", data.trained_users)
        items = known_codes(data.items, item, "item")
        if len(users) != 1 or len(items) != 1:
            raise InputError("explain takes one user and one item")
        history, weights = data.positives.take_rows(users), data.positive_weights
        if len(weights) > 1:
            weights = weights[data.positives.positions(users)]
        # The score is q' A^-1 sum_j c_j q_j. So solve A z = q, and each term is c_j * (z . q_j).
        vectors = self.factor_arrays()[1]
        problems = replace(self._user_problems(history, weights), targets=0.0, pull=vectors[items])
        z = np.asarray(ops.solve_rows(problems).rows)[0]
        contributions = weights * (vectors[history.columns] @ z)
        order = np.argsort(-contributions, kind="stable")
        names = data.items.column(history.columns[order])
        return pd.DataFrame({"item": names, "contribution": contributions[order]})

    def _user_problems(self, histories: ops.Cells, weights: Floats) -> ops.RowProblems:
        def shared_part() -> ops.RowProblems:
            items = tf.convert_to_tensor(self.factor_arrays()[1])
            return self.expected_loss(histories, weights, items, 1.0, self.item_weights())

        shared = self.cached("user problems", shared_part)
        return replace(shared, cells=histories, weights=weights, ridge=self.ridge(histories))
