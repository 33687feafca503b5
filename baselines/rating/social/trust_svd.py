"""TrustSVD: SVD++ in which a user is also described by whom they trust."""

import numpy as np
import tensorflow as tf

from baselines.rating.classic.svdpp import implicit_sums, inverse_roots
from baselines.rating.full_batch import FullBatchModel, ridge
from baselines.rating.graphs import Graph
from baselines.rating.social.trust import TrustModel
from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingBatch, RatingFactorModel
from enmf.core.settings import Range, setting
from enmf.support.arrays import Floats, Ints


class TrustSVD(TrustModel, FullBatchModel, RatingFactorModel):
    """TrustSVD (Guo, Zhang and Yorke-Smith, 2015), with the penalties of the authors' LibRec.

    A user has n_u ratings and trusts o_u people; an item has n_i ratings; v has k_v trusters.
    It predicts

        mean + b_u + b_i + q_i . (p_u + sum of w_j / sqrt(n_u) + sum of t_v / sqrt(o_u))

    over the user's items j and trustees v. Each rating costs its squared error and `penalty` times

        (b_u^2 + |p_u|^2) / sqrt(n_u) + (b_i^2 + |q_i|^2) / sqrt(n_i)
        + sum of |w_j|^2 / sqrt(n_j) + sum of |t_v|^2 / sqrt(k_v),

    and each link costs `trust_weight` * ((p_u . t_v - trust_uv)^2 + |p_u|^2 / sqrt(o_u)).

    Deviation: full-batch Adam, with the penalties summed into one weight a row, so that an epoch
    is linear in the ratings and links.
    """

    dim: int = setting(10, at_least=1)
    penalty: float = setting(1.2, above=0, search=Range(0.3, 4.0, log=True))
    trust_weight: float = setting(0.9, at_least=0, search=Range(0.01, 10.0, log=True))

    scores_untrained = True

    def create_weights(self) -> None:
        users, items = (self.num_users, self.dim), (self.num_items, self.dim)
        self.p = self.random_table(*users, name="users")
        self.q = self.random_table(*items, name="items")
        self.w, self.t = Table(*items, name="implicit_items"), Table(*users, name="trustees")
        self.user_biases = Table(self.num_users, name="user_biases")
        self.item_biases = Table(self.num_items, name="item_biases")
        # The links are not saved with the model, so their effect is.
        self.trusted = Table(*users, name="trusted", trainable=False)

    def prepare(self) -> None:
        self.trust = Graph(self.trust_matrix())
        self.trusted.assign(implicit_sums(self.trust.cells, self.t()))

    def initialize(self) -> None:
        # Nothing would move the random start of a user or item without ratings.
        self.p.assign(self.p() * (self.data.seen.counts > 0)[:, None])
        self.q.assign(self.q() * (self.data.seen.column_counts > 0)[:, None])

    def tastes(self, trusted: tf.Tensor) -> tf.Tensor:
        return self.p() + implicit_sums(self.data.seen, self.w()) + trusted

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        seen, links = self.data.seen, self.trust.cells
        predicted = ops.cell_scores(seen, self.tastes(implicit_sums(links, self.t())), self.q())
        predicted += self.user_biases(batch.users) + self.item_biases(batch.items)
        by_user, by_item = np.sqrt(seen.counts), np.sqrt(seen.column_counts)
        penalties = (
            ridge(self.p(), by_user)
            + ridge(self.user_biases(), by_user)
            + ridge(self.q(), by_item)
            + ridge(self.item_biases(), by_item)
            + ridge(self.w(), _visits(seen, seen.counts))
            + ridge(self.t(), _visits(links, seen.counts))
        )
        misses = ops.cell_scores(links, self.p(), self.t()) - ops.constant(self.trust.values)
        social = tf.reduce_sum(misses**2) + ridge(self.p(), np.sqrt(links.counts))
        error = tf.reduce_sum((predicted - batch.ratings) ** 2)
        return error + self.penalty * penalties + self.trust_weight * social

    def train_step(self, batch: RatingBatch) -> dict[str, tf.Tensor]:
        logs = super().train_step(batch)
        self.trusted.assign(implicit_sums(self.trust.cells, self.t()))
        return logs

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        users = self.user_rows(self.tastes(self.trusted()), self.user_biases())
        return users, self.item_rows(self.q(), self.item_biases())


def _visits(cells: ops.Cells, ratings: Ints) -> Floats:
    """For each column, the ratings of the users who have it, over the root of their number."""
    return inverse_roots(cells.T)[:, 0] * (cells.T.matrix() @ ratings)
