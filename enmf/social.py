"""ENMF with a second task: whom each user trusts (section 6.2 of the paper)."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.layers import Table
from enmf.core.settings import Range, setting
from enmf.errors import InputError
from enmf.loss import gram_loss
from enmf.neural import ENMF, Batch
from enmf.ops.recipes import Matrix, RowCells
from enmf.ranking.whole_data import negative_weights
from enmf.support.arrays import Ints


class SocialBatch(NamedTuple):
    """Some users with all their items and all their links (Fig. 10a)."""

    items: Batch
    links: RowCells  # Each one's owner's place among the users, the trusted user, and its c+.


class SocialENMF(ENMF):
    """ENMF whose user vectors also predict "trust" links, by Eq. 18 to 20.

    User u trusts t to the degree h_social . (p_u * g_t). That matrix is fitted like the items', on
    all its cells and with the same dropout mask. Links' weights, scaled to mean 1, are their c+.
    `recommend_for` and `explain` use a history alone, and no links.

    Args:
        social_weight: mu of Eq. 20; 0 is ENMF-U.
        social_negative_weight: The mean weight of a missing link.
    """

    social_weight: float = setting(0.1, at_least=0, search=Range(0.01, 2.0, log=True))
    social_negative_weight: float = setting(None, above=0, search=Range(0.005, 1.0, log=True))

    batching = "user"
    requires = ("trust",)

    def defaults(self) -> dict[str, Any]:
        derived = super().defaults()
        c0 = self.fixed_setting("negative_weight") or derived["negative_weight"]
        return derived | {"social_negative_weight": c0}

    def create_weights(self) -> None:
        super().create_weights()
        self.g = self.random_table(self.num_users, self.dim, name="trusted")
        self.h_social = Table(
            self.dim, name="h_social", initializer=keras.initializers.Constant(0.01)
        )

    def prepare(self) -> None:
        super().prepare()
        self.links = self._trust()
        c_minus = negative_weights(
            self.links.cells.column_counts, self.social_negative_weight, self.popularity_exponent
        )
        self.social_c_minus = ops.constant(c_minus)

    def batch_of(self, side: str, members: Ints, key: int = 0) -> Any:
        return SocialBatch(super().batch_of(side, members, key), self.links.rows(members))

    def batch_loss(self, batch: Any) -> tf.Tensor:
        items, (rows, trusted, link_weights) = batch
        users = self.p(items.members) * items.mask
        item_loss = gram_loss(  # Eq. 18
            users,
            self.q(),
            items.positives.rows,
            items.positives.columns,
            negative_weight=self.c_minus,
            positive_weight=items.positives.values,
            h=self.h(),
        )
        social_loss = gram_loss(  # Eq. 19
            users,
            self.g(),
            rows,
            trusted,
            negative_weight=self.social_c_minus,
            positive_weight=link_weights,
            h=self.h_social(),
        )
        return item_loss + self.social_weight * social_loss  # Eq. 20

    def _trust(self) -> Matrix:
        log = self.data.log
        link = log.side.get("trust")
        if (link.source, link.target) != ("user", "user"):
            raise InputError("trust must link users to users, in columns such as user and trustee")
        matrix = log.link_matrix("trust")
        matrix.eliminate_zeros()
        if not matrix.nnz:
            raise InputError("no trust link with a weight above 0 joins two users of this log")
        return Matrix(ops.Cells.of(matrix), (matrix.data / matrix.data.mean()).astype(np.float32))
