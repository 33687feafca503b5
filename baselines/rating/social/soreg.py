"""SoReg: users are pulled towards those they trust and agree with."""

import numpy as np
import tensorflow as tf
from scipy import sparse

from baselines.rating.full_batch import ProductModel
from baselines.rating.graphs import Graph, laplacian
from baselines.rating.social.trust import TrustModel
from enmf.core.rating import RatingBatch
from enmf.core.settings import Range, setting
from enmf.support.arrays import Floats, Ints

_LINKS_PER_BLOCK = 1 << 14
_NO_VARIANCE = 1e-9


class SoReg(TrustModel, ProductModel):
    """Social regularisation, in its pairwise form (Ma, Zhou, Liu, Lyu and King, 2011).

    It predicts p_u . q_i, and minimises the squared error, the penalties on P and Q, and

        beta * sum over links u -> v of S_uv * |p_u - p_v|^2.

    S is (1 + c) / 2, where c is the two users' correlation on the n training items that both
    rated, times n / (n + `damping`) as in LibRec. Without a correlation S is 0.

    Deviations: full-batch Adam; S is multiplied by the link's weight, if it has one; and `centred`
    (see `UnbiasedModel`).
    """

    beta: float = setting(1.0, at_least=0, search=Range(0.01, 30.0, log=True))
    damping: float = setting(10.0, at_least=0)

    def prepare(self) -> None:
        links = self.trust_matrix().tocoo()
        for first in range(0, links.nnz, _LINKS_PER_BLOCK):
            part = slice(first, first + _LINKS_PER_BLOCK)
            links.data[part] *= self.agreement(links.row[part], links.col[part])
        self.social = Graph(laplacian(sparse.csr_array(links + links.T)))

    def agreement(self, users: Ints, others: Ints) -> Floats:
        """S for each pair."""
        seen = self.data.seen
        rated, ratings = seen.matrix(), seen.matrix(self.scale.standardised.astype(float))
        x, y = ratings[users] * rated[others], ratings[others] * rated[users]
        shared = (rated[users] * rated[others]).sum(axis=1)

        def covariance(a: sparse.csr_array, b: sparse.csr_array) -> Floats:
            return (a * b).sum(axis=1) - a.sum(axis=1) * b.sum(axis=1) / np.maximum(shared, 1)

        variances = covariance(x, x), covariance(y, y)
        defined = np.minimum(*variances) > _NO_VARIANCE
        correlation = covariance(x, y) / np.sqrt(np.where(defined, np.multiply(*variances), 1))
        return defined * (1 + correlation * shared / np.maximum(shared + self.damping, 1)) / 2

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        return self.factorisation_loss() + self.beta * self.social.quadratic_form(self.p())
