"""AutoSVD: BiasedMF in which an item's vector starts from a code of its attributes."""

import numpy as np
import tensorflow as tf

from baselines.rating.neural.content import as_dense
from baselines.rating.neural.contractive import contractive_codes
from enmf import ops
from enmf.core.rating.alternating import AlternatingModel, Anchor
from enmf.core.settings import Range, setting


class AutoSVD(AlternatingModel):
    """AutoSVD (Zhang, Yao and Xu, 2017).

    A contractive auto-encoder gives each item's attributes a code f_i, which is then frozen. It
    predicts mean + b_u + b_i + p_u . (v_i + beta * f_i), and has BiasedMF's penalties on p, v and
    the biases. The table `q` holds the sum, which the penalty on v_i pulls towards beta * f_i.

    Deviations: it is solved by alternating least squares. The authors did not release their
    auto-encoder, so this one follows the usual definition.

    Args:
        beta: The weight of the codes; 0 leaves them out.
        contraction: The weight of the auto-encoder's penalty on its Jacobian.
    """

    beta: float = setting(0.5, at_least=0, search=Range(0.01, 3.0, log=True))
    contraction: float = setting(0.1, at_least=0)

    requires = ("item_attributes",)
    scores_untrained = True
    anchors_are_penalties = True

    def prepare(self) -> None:
        super().prepare()
        features, rng = as_dense(self.data.log.item_features()), np.random.default_rng(self.seed)
        self.centres = self.beta * contractive_codes(features, self.dim, self.contraction, rng)

    def initialize(self) -> None:
        super().initialize()
        self.q.assign(self.q() + self.centres)

    def solve_items(self, anchor: Anchor | None = None) -> tf.Tensor:
        ridges = self.ridges(self.data.seen.T)[0]
        return super().solve_items(Anchor(ridges, ops.constant(self.centres)))

    def item_penalty(self) -> tf.Tensor:
        free = self.q() - ops.constant(self.centres)
        return self._penalty(self.data.seen.T, free, self.item_biases())
