"""ENMF-Original: the same model, with the loss computed cell by cell."""

import tensorflow as tf

from enmf.neural import ENMF, Batch
from enmf.support.memory import require_memory


class OriginalENMF(ENMF):
    """ENMF with the naive loss of Eq. 9 and Eq. 15. It learns the same, in time M * N * d."""

    def prepare(self) -> None:
        super().prepare()
        block = min(self.batch_size, max(self.data.shape)) * max(self.data.shape)
        require_memory(32 * block, "the naive loss of one batch")

    def batch_loss(self, batch: Batch) -> tf.Tensor:
        if batch.side == "user":
            members, others, c_minus = self.p(batch.members), self.q(), self.c_minus
        else:
            members, others = self.q(batch.members), self.p()
            c_minus = tf.gather(self.c_minus, batch.members)[:, None]
        scores = tf.matmul(members * batch.mask * self.h(), others, transpose_b=True)

        rows, columns, weights = batch.positives
        real = tf.cast(columns >= 0, tf.float32)
        cells = tf.stack([rows, tf.maximum(columns, 0)], axis=1)
        observed = tf.scatter_nd(cells, real, tf.shape(scores))
        c_plus = tf.scatter_nd(cells, real * weights, tf.shape(scores))
        return tf.reduce_sum((c_plus + (1 - observed) * c_minus) * (observed - scores) ** 2)
