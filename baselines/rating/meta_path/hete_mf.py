"""HeteMF: non-negative factors, with items smoothed along meta-paths."""

import tensorflow as tf

from baselines.rating.full_batch import ProductModel
from baselines.rating.graphs import Graph, laplacian, nearest, symmetrised
from baselines.rating.meta_path.meta_paths import MetaPathModel
from enmf.core.layers import Table
from enmf.core.rating import RatingBatch
from enmf.core.settings import Range, setting


class HeteMF(MetaPathModel, ProductModel):
    """A reconstruction of Hete-MF (Yu, Ren, Gu, Sun and Han, 2013), not checked against the paper.

    It predicts p_u . q_i with P, Q >= 0. It minimises the squared error, the penalties on them, and

        smoothing * sum over paths l of theta_l * sum over i < j of S^l_ij * |q_i - q_j|^2
        + path_penalty * num_items * |theta|^2,

    where S^l is PathSim along item path l, and the weights theta are positive and add up to 1.

    Deviations: projected full-batch Adam, with theta a softmax; S keeps a pair only if one item is
    among the other's `neighbours` nearest; and `centred` (see `UnbiasedModel`).
    """

    item_paths: str = setting(None)
    neighbours: int = setting(20, at_least=1)
    smoothing: float = setting(0.2, at_least=0, search=Range(0.003, 3.0, log=True))
    path_penalty: float = setting(1.0, at_least=0, search=Range(0.01, 10.0, log=True))

    def create_weights(self) -> None:
        super().create_weights()
        self.path_logits = Table(len(self.path_names("item")), name="path_logits")

    def prepare(self) -> None:
        near = (
            nearest(p.similarities, self.num_items, self.neighbours) for p in self.paths("item")
        )
        self.laplacians = [Graph(laplacian(symmetrised(graph))) for graph in near]

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        theta = tf.nn.softmax(self.path_logits())
        roughness = tf.stack([graph.quadratic_form(self.q()) for graph in self.laplacians])
        by_path = self.smoothing * roughness + self.path_penalty * self.num_items * theta
        return self.factorisation_loss() + tf.reduce_sum(theta * by_path)

    def train_step(self, batch: RatingBatch) -> dict[str, tf.Tensor]:
        logs = super().train_step(batch)
        for offsets in (self.p, self.q):
            offsets.assign(tf.maximum(offsets(), -self.start()))
        return logs
