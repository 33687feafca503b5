"""TrustMF: one factorisation of users as trusters, and one of users as trustees."""

import tensorflow as tf

from baselines.rating.full_batch import LogisticModel
from baselines.rating.graphs import Graph
from baselines.rating.social.trust import TrustModel
from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingBatch
from enmf.core.settings import Range, setting


class TrustMF(TrustModel, LogisticModel):
    """Social collaborative filtering by trust (Yang, Lei, Liu and Li, 2013).

    Two models each have truster vectors B, trustee vectors W and item vectors V. Both minimise

        trust_weight * sum over links u -> v of (sigmoid(B_u . W_v) - t_uv)^2

    and the penalties, for which a link counts as a rating. The first also fits the ratings with
    B and V, the second with W and V. The prediction is

        low + (high - low) * sigmoid((B1_u + W2_u) . (V1_i + V2_i) / 4).

    With `joint`, both take their rating error from that prediction, as LibRec does.

    Deviations: full-batch Adam, on both models at once and from the same start, so that their
    axes agree; and `centred` (see `UnbiasedModel`).
    """

    trust_weight: float = setting(1.0, at_least=0, search=Range(0.1, 100.0, log=True))
    joint: bool = setting(False, search=[False, True])

    def create_weights(self) -> None:
        users, items = (self.num_users, self.dim), (self.num_items, self.dim)
        self.b1, self.w1, self.b2, self.w2 = (
            self.random_table(*users, name=name) for name in ("b1", "w1", "b2", "w2")
        )
        self.v1, self.v2 = self.random_table(*items, name="v1"), Table(*items, name="v2")

    def prepare(self) -> None:
        self.trust = Graph(self.trust_matrix())

    def initialize(self) -> None:
        self.w2.assign(self.b1())
        self.v2.assign(self.v1())

    def vectors(self) -> tuple[tf.Tensor, tf.Tensor]:
        start = self.start()
        return (self.b1() + self.w2()) / 2 + start, (self.v1() + self.v2()) / 2 + start

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        seen, links, start = self.data.seen, self.trust.cells, self.start()
        if self.joint:
            loss = 2 * self.error(*self.vectors())
        else:
            loss = self.error(self.b1() + start, self.v1() + start)
            loss += self.error(self.w2() + start, self.v2() + start)
        for trusters, trustees in ((self.b1, self.w1), (self.b2, self.w2)):
            trust = tf.sigmoid(ops.cell_scores(links, trusters() + start, trustees() + start))
            loss += self.trust_weight * tf.reduce_sum(
                (trust - ops.constant(self.trust.values)) ** 2
            )
        observations = [
            (self.b1, links.counts + seen.counts),
            (self.w1, links.column_counts),
            (self.v1, seen.column_counts),
            (self.b2, links.counts),
            (self.w2, links.column_counts + seen.counts),
            (self.v2, seen.column_counts),
        ]
        return loss + sum(self.shrinkage(table, counts) for table, counts in observations)
