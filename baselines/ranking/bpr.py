"""BPR."""

import tensorflow as tf

from baselines.ranking.sampled import SampledModel, pairwise_loss
from enmf.core.factor_model import FactorModel
from enmf.ops.sampling import Samples, sampled_scores


class BPR(SampledModel, FactorModel):
    """Bayesian personalised ranking (Rendle, Freudenthaler, Gantner and Schmidt-Thieme, UAI 2009).

    With s_ui = p_u . q_i, a positive (u, i) and its negatives j cost

        sum_j softplus(s_uj - s_ui) + penalty * (|p_u|^2 + |q_i|^2 + sum_j |q_j|^2)

    The paper takes a plain gradient step for each triple; this takes Adagrad steps on batches.
    """

    def batch_loss(self, batch: Samples) -> tf.Tensor:
        scores, squares = sampled_scores(self.p(), self.q(), batch)
        return pairwise_loss(scores, batch) + self.penalty * squares

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self.p(), self.q()
