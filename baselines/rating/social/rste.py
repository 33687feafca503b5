"""RSTE: a user's own taste, blended with that of the people they trust."""

import numpy as np
import tensorflow as tf
from scipy import sparse

from baselines.rating.full_batch import LogisticModel
from baselines.rating.graphs import Graph, row_normalised
from baselines.rating.social.trust import TrustModel
from enmf.core.layers import Table
from enmf.core.rating import RatingBatch
from enmf.core.settings import Range, setting


class RSTE(TrustModel, LogisticModel):
    """Recommendation with a social trust ensemble (Ma, King and Lyu, 2009).

    With T the trust matrix, its rows adding up to 1, it predicts

        low + (high - low) * sigmoid((alpha * p_u + (1 - alpha) * (T P)_u) . q_i)

    and minimises the squared error plus the penalties on P and Q. `alpha = 1` ignores the links.

    Deviations: full-batch Adam; someone who trusts nobody keeps their own vector whole, where the
    paper scales it by alpha; and `centred` (see `UnbiasedModel`).
    """

    alpha: float = setting(0.8, at_least=0, at_most=1, search=Range(0.2, 1.0))

    def create_weights(self) -> None:
        self.p = self.random_table(self.num_users, self.dim, name="users")
        self.q = self.random_table(self.num_items, self.dim, name="items")
        # The links are not saved with the model, so their effect is.
        self.blended = Table(self.num_users, self.dim, name="blended_users", trainable=False)

    def prepare(self) -> None:
        trusted = (1 - self.alpha) * row_normalised(self.trust_matrix())
        own = np.where(np.diff(trusted.indptr) > 0, self.alpha, 1.0)
        self.blend = Graph(trusted + sparse.diags_array(own))
        self.blended.assign(self.blend @ self.p())

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        seen, start = self.data.seen, self.start()
        loss = self.error(self.blend @ self.p() + start, self.q() + start)
        return loss + self.shrinkage(self.p, seen.counts) + self.shrinkage(self.q, seen.T.counts)

    def train_step(self, batch: RatingBatch) -> dict[str, tf.Tensor]:
        logs = super().train_step(batch)
        self.blended.assign(self.blend @ self.p())
        return logs

    def vectors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self.blended() + self.start(), self.q() + self.start()
