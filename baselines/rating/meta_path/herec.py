"""HERec: factors beside fused embeddings of the users' and items' meta-paths."""

import keras
import numpy as np
import tensorflow as tf
from scipy.linalg import orthogonal_procrustes

from baselines.rating.full_batch import ProductModel, ridge
from baselines.rating.meta_path.meta_paths import MetaPathModel
from baselines.rating.meta_path.walks import embed, random_walks
from enmf.core.layers import Table, truncated_normal
from enmf.core.rating import RatingBatch
from enmf.core.settings import Range, setting


class Fusion(keras.layers.Layer):
    """g = sigmoid(sum over paths l of w_l * sigmoid(A_l x^l + a_l)); each row has its own w."""

    def __init__(
        self, shape: tuple[int, int, int], width: int, rng: np.random.Generator, name: str
    ) -> None:
        super().__init__(name=name)
        paths, count, dim = shape
        self.embeddings = Table(*shape, name="embeddings", trainable=False)
        self.maps = Table(paths, dim, width, name="maps", initializer=truncated_normal(0.1, rng))
        self.shifts = Table(paths, 1, width, name="shifts")
        self.path_offsets = Table(paths, count, 1, name="path_offsets")  # w - 1 / paths
        self.built = True

    def fused(self) -> tf.Tensor:
        by_path = tf.sigmoid(self.embeddings() @ self.maps() + self.shifts())
        weights = self.path_offsets() + 1 / by_path.shape[0]
        return tf.sigmoid(tf.reduce_sum(weights * by_path, axis=0))


class HERec(MetaPathModel, ProductModel):
    """HERec with personalised non-linear fusion (Shi, Hu, Zhao and Yu, 2019).

    DeepWalk embeds users and items along each path. The embeddings are frozen, and a `Fusion` turns
    them into g_u and g_i. With free vectors h_i and t_u it predicts

        p_u . q_i + g_u . h_i + t_u . g_i.

    It minimises the squared error, the penalties on P and Q, `pairing_penalty` times those on H
    and T, `map_penalty` * (|A|^2 + |a|^2) and `path_penalty` * |w - 1 / paths|^2.

    Deviations: full-batch Adam; walks follow the typed graph, where the authors' code flattens it;
    skip-gram is replaced by its closed form (see `walks.embed`); w is shrunk to equal weights and
    not to 0; and `centred` (see `UnbiasedModel`).
    """

    user_paths: str = setting(None)
    item_paths: str = setting(None)
    embedding_dim: int = setting(64, at_least=1)
    user_fusion_dim: int = setting(30, at_least=1)
    item_fusion_dim: int = setting(10, at_least=1)
    pairing_penalty: float = setting(5.0, at_least=0, search=Range(0.3, 100.0, log=True))
    map_penalty: float = setting(5.0, at_least=0, search=Range(0.01, 100.0, log=True))
    path_penalty: float = setting(2.0, at_least=0)

    def create_weights(self) -> None:
        super().create_weights()
        users = len(self.path_names("user")), self.num_users, self.embedding_dim
        items = len(self.path_names("item")), self.num_items, self.embedding_dim
        self.user_fusion = Fusion(users, self.user_fusion_dim, self.rng, "user_fusion")
        self.item_fusion = Fusion(items, self.item_fusion_dim, self.rng, "item_fusion")
        self.h = Table(self.num_items, self.user_fusion_dim, name="item_pairings")
        self.t = Table(self.num_users, self.item_fusion_dim, name="user_pairings")

    def prepare(self) -> None:
        rng = np.random.default_rng(self.seed)
        sides = (self.paths("user"), self.user_fusion), (self.paths("item"), self.item_fusion)
        for paths, fusion in sides:
            tables = np.array(fusion.embeddings())
            for path, earlier in zip(paths, tables, strict=True):
                vectors = embed(random_walks(path, rng), len(earlier), self.embedding_dim, rng)
                if earlier.any():  # The maps were learned on the earlier vectors' axes.
                    vectors = vectors @ orthogonal_procrustes(vectors, earlier)[0]
                earlier[:] = vectors
            fusion.embeddings.assign(tables)

    def vectors(self) -> tuple[tf.Tensor, tf.Tensor]:
        p, q = super().vectors()
        users, items = self.user_fusion.fused(), self.item_fusion.fused()
        return tf.concat([p, users, self.t()], 1), tf.concat([q, self.h(), items], 1)

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        seen, loss = self.data.seen, self.factorisation_loss()
        for table, counts in ((self.h, seen.column_counts), (self.t, seen.counts)):
            loss += self.pairing_penalty * ridge(
                table(), self.penalty + self.rating_penalty * counts
            )
        for fusion in (self.user_fusion, self.item_fusion):
            maps = tf.reduce_sum(fusion.maps() ** 2) + tf.reduce_sum(fusion.shifts() ** 2)
            loss += self.map_penalty * maps
            loss += self.path_penalty * tf.reduce_sum(fusion.path_offsets() ** 2)
        return loss
