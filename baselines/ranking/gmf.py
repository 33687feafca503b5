"""GMF, and the part of it that NCF builds on."""

from typing import NamedTuple

import tensorflow as tf

from baselines.ranking.sampled import SampledModel, pointwise_loss
from enmf.core.factor_model import FactorModel
from enmf.core.layers import Table
from enmf.core.settings import Range, setting
from enmf.ops.sampling import Samples, sampled_scores


class Batch(NamedTuple):
    samples: Samples
    mask: tf.Tensor  # Dropout, for each factor of each user. One row stands for all.


class ProductNetwork(SampledModel):
    """The logit h . (p_u * q_i) + b, trained to tell positives from sampled negatives."""

    dropout: float = setting(0.0, at_least=0, below=1, search=Range(0.0, 0.5))

    def create_weights(self) -> None:
        super().create_weights()
        self.h = Table(self.dim, name="h", initializer="ones")
        self.b = Table(1, name="b")

    def with_noise(self, samples: Samples) -> Batch:
        shape = self.num_users if self.dropout else 1, self.dim
        return Batch(samples, self.dropout_mask(self.dropout, *shape))

    def logits(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        """The samples' logits, and the sum of squares that `penalty` weighs."""
        users = self.p() * (batch.mask * self.h())
        scores, squares = sampled_scores(users, self.q(), batch.samples)
        return scores + self.b(), squares

    def batch_loss(self, batch: Batch) -> tf.Tensor:
        logits, squares = self.logits(batch)
        return pointwise_loss(logits, batch.samples) + self.penalty * squares


class GMF(ProductNetwork, FactorModel):
    """Generalised matrix factorisation (He, Liao, Zhang, Nie, Hu and Chua, WWW 2017).

    This is ENMF's network with negative sampling. The loss is the cross-entropy of the logits
    h . (p_u * q_i) + b, plus `penalty` times the squared lengths of the sample's h * p_u and q_i:
    a penalty on p_u alone would only make h grow. `dropout`, which the ENMF paper adds, is the
    share of a user's factors that a step drops. Adagrad replaces the authors' Adam.

    A score is the logit less b, which is the same for every pair.
    """

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self.p() * self.h(), self.q()
