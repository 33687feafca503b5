"""What the models that read user and item attributes share."""

import logging
from collections.abc import Collection

import numpy as np
from scipy import sparse

from baselines.rating.neural.stars import Stars
from enmf.core.rating.alternating import AlternatingModel
from enmf.core.settings import setting
from enmf.interactions import Interactions, Side
from enmf.support.arrays import Floats
from enmf.support.memory import require_memory

logger = logging.getLogger("enmf")

BOTH_ATTRIBUTES = "user_attributes", "item_attributes"

# Working copies of a dense table of attributes.
_COPIES = 6


def both_features(log: Interactions) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The users' features and the items'. Many logs describe only their items."""
    if "user_attributes" in log.side.names:
        return log.user_features(), log.item_features()
    logger.info("There are no user attributes, so only those of the items are used")
    return sparse.csr_array((len(log.users), 1), dtype=np.float32), log.item_features()


def as_dense(features: sparse.csr_array) -> Floats:
    rows, width = features.shape
    require_memory(4 * _COPIES * width * (rows + width), f"a table of {width:,} attributes")
    return features.toarray()


class ContentFactors(AlternatingModel):
    """Factors that attributes shape, and that were published without a mean or biases."""

    biased: bool = setting(True)  # type: ignore[misc]

    requires = ("item_attributes",)

    def side_in_use(self, side: Side) -> Collection[str]:
        return BOTH_ATTRIBUTES

    def origin(self) -> float:
        """The mean, or else 0 stars."""
        return 0.0 if self.biased else Stars.on(self.scale).zero

    def initialize(self) -> None:
        super().initialize()
        if not self.biased:
            self.start_without_biases(-self.origin())
