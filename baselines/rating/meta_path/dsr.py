"""DSR: similar users and items are pulled together, and dissimilar ones pushed apart."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from baselines.rating.full_batch import ProductModel
from baselines.rating.graphs import blocks, most_similar
from baselines.rating.meta_path.meta_paths import MetaPath, MetaPathModel
from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingBatch
from enmf.core.settings import Range, setting
from enmf.support.arrays import Floats


@dataclass(frozen=True)
class Pairs:
    """The pairs of users, or of items, that the regulariser looks at."""

    cells: ops.Cells
    similarities: Floats  # A row a path, a column a cell.
    weights: Floats


class DSR(MetaPathModel, ProductModel):
    """A reconstruction of dual similarity regularisation (Zheng et al., 2016), not checked
    against the paper.

    It predicts p_u . q_i, and minimises the squared error, the penalties on P and Q, and for each
    of the two tables X, with n rows,

        alpha * sum over pairs of (S_xy - exp(-gamma * |X_x - X_y|^2))^2 + path_penalty * n * |a|^2.

    S mixes the paths' PathSim with learned weights a, which are positive and add up to 1.

    Deviations: full-batch Adam, with a as a softmax; `centred` (see `UnbiasedModel`); and not all
    pairs are summed, but each row's `neighbours` nearest and as many random others. Those count
    `far_weight` times, so n / `neighbours` gives an estimate of the whole sum.
    """

    user_paths: str = setting(None)
    item_paths: str = setting(None)
    neighbours: int = setting(20, at_least=1)
    alpha: float = setting(0.03, at_least=0, search=Range(0.001, 1.0, log=True))
    gamma: float = setting(1.0, above=0, search=Range(0.3, 30.0, log=True))
    far_weight: float = setting(1.0, at_least=0, search=Range(0.1, 1000.0, log=True))
    path_penalty: float = setting(1.0, at_least=0)

    def create_weights(self) -> None:
        super().create_weights()
        self.user_logits = Table(len(self.path_names("user")), name="user_path_logits")
        self.item_logits = Table(len(self.path_names("item")), name="item_path_logits")

    def prepare(self) -> None:
        self.user_pairs = self.sample_pairs(self.paths("user"), self.num_users)
        self.item_pairs = self.sample_pairs(self.paths("item"), self.num_items)

    def sample_pairs(self, paths: list[MetaPath], count: int) -> Pairs:
        k, rng = min(self.neighbours, count), np.random.default_rng([self.seed, count])
        # Each row takes distinct steps round the circle of all rows, so it draws no one twice.
        order, steps = rng.permutation(count), 1 + rng.choice(count - 1, min(k, count - 1), False)
        drawn = order[(np.argsort(order)[:, None] + steps) % count]
        chosen, found = [], []
        for rows in blocks(np.arange(count), count):
            by_path = [path.similarities(rows) for path in paths]
            near = most_similar(sum(by_path[1:], by_path[0]), rows, k)
            taken = (drawn[rows, :, None] == near[:, None]).any(axis=2)
            chosen.append(np.hstack([near, np.where(taken, -1, drawn[rows])]))
            found.append([np.take_along_axis(block, chosen[-1], 1) for block in by_path])
        columns = np.vstack(chosen)
        rows, places = np.nonzero(columns >= 0)
        cells, by_cell = ops.Cells.group(rows, columns[rows, places], (count, count))
        rows, places = rows[by_cell], places[by_cell]
        weights = np.where(places < k, 1, self.far_weight).astype(np.float32)
        return Pairs(cells, np.ascontiguousarray(np.hstack(found)[:, rows, places]), weights)

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        users = self.mismatch(self.p(), self.user_pairs, self.user_logits())
        items = self.mismatch(self.q(), self.item_pairs, self.item_logits())
        return self.factorisation_loss() + users + items

    def mismatch(self, table: tf.Tensor, pairs: Pairs, logits: tf.Tensor) -> tf.Tensor:
        """The regulariser of one table."""
        squares = tf.reduce_sum(table**2, axis=1, keepdims=True)
        ones, mixture = tf.ones_like(squares), tf.nn.softmax(logits)
        # -|x - y|^2 is the inner product of [x, |x|^2, 1] and [2 y, -1, -|y|^2].
        left = self.gamma * tf.concat([table, squares, ones], 1)
        right = tf.concat([2 * table, -ones, -squares], 1)
        closeness = tf.exp(ops.cell_scores(pairs.cells, left, right))
        similarity = tf.reshape(mixture[None] @ ops.constant(pairs.similarities), [-1])
        misses = tf.reduce_sum(ops.constant(pairs.weights) * (similarity - closeness) ** 2)
        return self.alpha * misses + self.path_penalty * table.shape[0] * tf.reduce_sum(mixture**2)
