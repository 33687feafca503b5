"""What all forms of ENMF share: the objective's settings, and their defaults."""

from dataclasses import replace
from typing import Any, ClassVar

import tensorflow as tf

from enmf import ops
from enmf.core.factor_model import FactorModel
from enmf.core.settings import Range, setting
from enmf.defaults import objective_defaults
from enmf.ranking.factors import Factors
from enmf.ranking.whole_data import Penalties, WholeDataFoldIn, negative_weights
from enmf.support.arrays import Floats


class WholeDataModel(FactorModel):
    """A factor model that is fitted to every user-item pair, by Eq. 3."""

    dim: int = setting(64, at_least=1)
    negative_weight: float = setting(None, above=0, search=Range(0.002, 1.0, log=True))
    dropout: float = setting(None, at_least=0, below=1, search=Range(0.05, 0.95))
    popularity_exponent: float = setting(None, at_least=0, at_most=2, search=Range(0.0, 0.75))

    penalty_share: ClassVar[float] = 1.0
    """The default dropout's strength, as a share of what suits the exact minimum."""

    def defaults(self) -> dict[str, Any]:
        # A given weight is the uniform one of Eq. 4, unless an exponent is given too.
        uniform = {"popularity_exponent": 0.0} if self.fixed_setting("negative_weight") else {}
        if uniform and self.fixed_setting("dropout") is not None:
            return uniform
        return objective_defaults(self.data.positives, self.dim, self.penalty_share) | uniform

    def item_weights(self) -> Floats:
        """c- for each item."""
        return negative_weights(
            self.data.popularity, self.negative_weight, self.popularity_exponent
        )

    def penalties(self) -> Penalties:
        return Penalties(self.dropout)

    def expected_loss(
        self,
        cells: ops.Cells,
        weights: Floats,
        other: tf.Tensor,
        own_scales: Any,
        other_scales: Any,
    ) -> ops.RowProblems:
        """The mean loss over all dropout masks, as a problem in each row given the `other` side.

        A missing pair weighs the product of its two scales: 1 for a user, c- for an item.
        """
        gram, scales = ops.gram(other, other_scales), (own_scales, other_scales)
        return self.penalties().expected_loss(cells, weights, other, gram, scales)

    def factor_scorer(self) -> Factors:
        factors = super().factor_scorer()
        fold_in = WholeDataFoldIn(self.data, factors.items, self.item_weights(), self.penalties())
        return replace(factors, fold_in=fold_in)
