"""GRALS: factors that are smooth along graphs of similar users and of similar items."""

from typing import Any

import numpy as np
import tensorflow as tf

from baselines.rating.graphs import Graph, attribute_graph, laplacian
from baselines.rating.neural.content import ContentFactors, both_features
from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating.start import padded
from enmf.core.settings import Range, setting
from enmf.ops.coupled import conjugate_gradients
from enmf.ranking.rating.least_squares import Pull, TowardsPoint
from enmf.support.arrays import Floats

_STEPS = 5


class GRALS(ContentFactors):
    """Graph-regularised alternating least squares (Rao, Yu, Ravikumar and Dhillon, 2015).

    It minimises BiasedMF's objective plus `graph_penalty * |x_a - x_b|^2` for each edge between
    users, or items, with near attributes; x is a row's vector and bias. The graph couples the
    rows, so each half of a sweep takes five conjugate-gradient steps on its whole table.

    Args:
        neighbours: How many nearest others each user and item is joined to.
        biased: False is the paper's model, p_u . q_i on uncentred ratings. The default adds the
            mean and biases.
    """

    neighbours: int = setting(10, at_least=1)
    graph_penalty: float = setting(0.5, at_least=0, search=Range(0.01, 10.0, log=True))

    def default_penalties(self) -> tuple[float, float]:
        return (3.0, 0.04) if self.biased else (0.0, 0.05)

    def prepare(self) -> None:
        self.user_graph, self.item_graph = (
            Graph(self.graph_penalty * laplacian(attribute_graph(features, self.neighbours)))
            for features in both_features(self.data.log)
        )

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        """One sweep. The loss is the objective after it."""
        seen, scale = self.data.seen, self.scale
        users, items = (self.p, self.user_biases), (self.q, self.item_biases)
        self.improve(seen, scale.standardised, self.user_graph, users, items)
        self.improve(seen.T, scale.standardised_by_item, self.item_graph, items, users)

        targets, table = self.regression(seen, scale.standardised, items)
        errors = targets - ops.cell_scores(seen, _joined(users), table)
        loss = tf.reduce_sum(errors * errors) + self.user_penalty() + self.item_penalty()
        loss += self.user_graph.quadratic_form(_joined(users))
        return {"loss": loss + self.item_graph.quadratic_form(_joined(items))}

    def regression(
        self, cells: ops.Cells, ratings: Floats, other: tuple[Table, Table]
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """What the rows of `cells` must predict, and the table that they are multiplied by."""
        targets = ops.constant(self.targets(ratings)) - other[1](ops.constant(cells.columns))
        return targets, padded(self.with_ones(other[0]()))

    def improve(
        self,
        cells: ops.Cells,
        ratings: Floats,
        graph: Graph,
        own: tuple[Table, Table],
        other: tuple[Table, Table],
    ) -> None:
        targets, table = self.regression(cells, ratings, other)
        on_vector, on_bias = self.ridges(cells)
        is_vector = np.arange(table.shape[1]) < self.dim
        ridges = ops.constant(np.where(is_vector, on_vector[:, None], on_bias[:, None]))

        def times(rows: tf.Tensor) -> tf.Tensor:
            fitted = ops.sparse_dense(cells, ops.cell_scores(cells, rows, table), table)
            return fitted + ridges * rows + graph @ rows

        degrees = ops.constant(graph.matrix.diagonal()[:, None] + 1e-6)
        diagonal = ops.sparse_dense(cells, 1.0, table * table) + ridges + degrees
        right_side = ops.sparse_dense(cells, targets, table)
        rows = conjugate_gradients(times, right_side, _joined(own), diagonal, _STEPS)
        own[0].assign(rows[:, : self.dim])
        own[1].assign(rows[:, self.dim])

    def newcomer_pull(self) -> Pull:
        """Without attributes, a newcomer's neighbours are average users."""
        return TowardsPoint(self.graph_penalty * self.neighbours, np.mean(self.p(), axis=0))


def _joined(side: tuple[Table, Table]) -> tf.Tensor:
    return padded(tf.concat([side[0](), side[1]()[:, None]], 1))
