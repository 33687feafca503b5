"""WMF."""

from typing import Any

from baselines.ranking import defaults
from enmf.core.settings import Range, setting
from enmf.least_squares import LeastSquaresENMF
from enmf.ranking.whole_data import Penalties


class WMF(LeastSquaresENMF):
    """Weighted matrix factorisation (Hu, Koren and Volinsky, ICDM 2008), by alternating solves.

        sum_observed (1 - s)^2 + negative_weight * sum_missing s^2 + penalty * (|P|^2 + |Q|^2)

    The paper weighs observed cells 1 + alpha and missing ones 1. That is the same model, with
    `negative_weight = 1 / (1 + alpha)` and its lambda multiplied by `negative_weight`.
    """

    penalty: float = setting(None, above=0, search=Range(1.0, 30.0, log=True))

    dropout = 0.0
    popularity_exponent = 0.0

    def defaults(self) -> dict[str, Any]:
        positives = self.data.positives
        return super().defaults() | {
            "negative_weight": defaults.negative_weight(positives),
            "penalty": defaults.ridge(positives),
        }

    def penalties(self) -> Penalties:
        return Penalties(self.dropout, ridge=self.penalty)
