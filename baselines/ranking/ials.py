"""iALS with a frequency-scaled penalty."""

import math
from typing import Any

from baselines.ranking import defaults
from baselines.ranking.wmf import WMF
from enmf.core.settings import Range, setting
from enmf.ranking.whole_data import Penalties


class IALS(WMF):
    """WMF as Rendle, Krichene, Zhang and Koren tune it ("Revisiting iALS", RecSys 2022).

    A user with n positives among N items has the ridge `penalty * (n + a0 * N)`, and an item
    likewise. The paper's a0 weighs all cells, observed ones too. Its scores are proportional to
    WMF's with `negative_weight = a0 / (1 + a0)`, which is the setting here.
    """

    negative_weight: float = setting(None, above=0, below=1, search=Range(0.002, 0.9, log=True))
    penalty: float = setting(None, above=0, search=Range(0.0003, 0.1, log=True))

    def defaults(self) -> dict[str, Any]:
        """WMF's, with the penalty that gives a typical row WMF's ridge."""
        derived, positives = super().defaults(), self.data.positives
        c0 = self.fixed_setting("negative_weight") or derived["negative_weight"]
        typical = defaults.degree(positives) + c0 / (1 - c0) * math.sqrt(math.prod(positives.shape))
        return derived | {"penalty": 0.8 * derived["penalty"] / typical}

    def penalties(self) -> Penalties:
        a0 = self.negative_weight / (1 - self.negative_weight)
        return Penalties(
            self.dropout, ridge_per_cell=self.penalty, ridge_per_column=self.penalty * a0
        )
