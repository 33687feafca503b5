"""SemRec: what similar users gave an item, with similarity measured along meta-paths."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from scipy import sparse

from baselines.rating.full_batch import FullBatchModel
from baselines.rating.graphs import Graph, blocks, nearest, row_normalised
from baselines.rating.meta_path.meta_paths import MetaPath, MetaPathModel, compressed
from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingBatch
from enmf.core.settings import Range, setting
from enmf.errors import InputError
from enmf.kernels import neighbours, threads
from enmf.support.arrays import Floats, Ints, Mask

_MOST_LEVELS = 10


class SemRec(MetaPathModel, FullBatchModel):
    """Semantic path based recommendation (Shi, Zhang, Luo, Yu, Yue and Wu, 2015).

    Along user path l, y^l_ui is the mean of the other users' ratings of i, weighted by their
    PathSim S^l to u. A path through ratings needs equal ratings at both ends; a scale of more than
    ten values is cut into fifths. It predicts sum_l w_ul * y^l_ui, where w_u is a shared vector
    plus the user's own offsets d_u, and minimises the squared error and

        penalty * |D|^2 + smoothing * sum over l, u of (d_ul - the mean of d_vl)^2,

    the mean being over u's `neighbours` nearest along l, weighted by S^l.

    Deviations: full-batch Adam. The shared vector is free, where the paper shrinks w to 0. Ratings
    are centred, so a path that reaches no rater votes for the mean. And w is fitted on a
    `held_out_share` of the training ratings, against paths built from the others: a rating makes
    its user similar to exactly those who gave the same one. Predictions use all of them.
    """

    user_paths: str = setting(None)
    neighbours: int = setting(20, at_least=1)
    penalty: float = setting(30.0, at_least=0, search=Range(0.3, 1000.0, log=True))
    smoothing: float = setting(10.0, at_least=0, search=Range(0.1, 1000.0, log=True))
    held_out_share: float = setting(0.25, above=0, below=1)
    learning_rate: float = setting(0.03, above=0)
    epochs: int = setting(50, at_least=0)

    pairs_per_call = 1 << 22  # A call computes its users' similarities anew.

    def create_weights(self) -> None:
        paths = len(self.path_names("user"))
        self.shared = Table(paths, name="shared_weights")
        self.own = Table(self.num_users, paths, name="own_weights")

    def initialize(self) -> None:
        self.shared.assign(np.full(self.shared().shape, 1 / self.shared().shape[0], np.float32))

    def prepare(self) -> None:
        seen = self.data.seen
        held = np.random.default_rng(self.seed).random(len(seen)) < self.held_out_share
        self.targets, self.target_users = self.scale.standardised[held], seen.rows[held]
        paths = self.paths("user", self.by_level(~held))
        self.estimates = self.estimate(paths, ~held, seen.rows[held], seen.columns[held])
        near = [nearest(path.similarities, self.num_users, self.neighbours) for path in paths]
        means = sparse.block_diag([row_normalised(graph) for graph in near], "csr")
        self.roughness = Graph(sparse.diags_array(means.sum(axis=1)) - means)
        self.whole_paths = self.paths("user", self.by_level(np.ones(len(seen), bool)))

    def by_level(self, used: Mask) -> list[sparse.csr_array]:
        """For each level of the scale, which of the `used` ratings are at it."""
        scale, seen, limits = self.scale, self.data.seen, self.scale.levels
        if len(limits) > _MOST_LEVELS:
            limits = np.quantile(scale.ratings, np.linspace(0, 1, 5, endpoint=False))
        levels = np.digitize(scale.ratings, limits)
        parts = [seen.where(used & (levels == level)) for level in np.unique(levels)]
        return [part.matrix().astype(np.float32) for part in parts]

    def estimate(self, paths: list[MetaPath], used: Mask, users: Ints, items: Ints) -> Floats:
        """y^l, standardised, from the `used` ratings: a row a pair and a column a path."""
        ratings = self.data.seen.where(used).matrix(self.scale.standardised[used])
        by_item, order = compressed(ratings.T.tocsr()), np.argsort(users, kind="stable")
        users, items = users[order], threads.readonly(items[order], np.int32)
        found = np.empty((len(paths), len(users)), np.float32)
        for rows in blocks(np.unique(users), self.num_users):
            part = slice(*np.searchsorted(users, [rows[0], rows[-1] + 1]))
            places = np.searchsorted(rows, users[part])
            for path, out in zip(paths, found, strict=True):
                block = path.similarities(rows)
                neighbours.weighted_means(block, places, items[part], by_item, out[part])
        return found.T[np.argsort(order)]

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        weights = self.shared() + tf.gather(self.own(), ops.constant(self.target_users))
        predicted = tf.reduce_sum(weights * ops.constant(self.estimates), axis=1)
        error = tf.reduce_sum((predicted - ops.constant(self.targets)) ** 2)
        rough = self.roughness @ tf.reshape(tf.transpose(self.own()), [-1, 1])
        penalty = self.penalty * tf.reduce_sum(self.own() ** 2)
        return error + penalty + self.smoothing * tf.reduce_sum(rough**2)

    def score_pairs(self, users: Ints, items: Ints) -> Floats:
        everything = np.ones(len(self.data.seen), bool)
        estimates = self.estimate(self.whole_paths, everything, users, items)
        weights = self.cached("weights", lambda: np.array(self.shared() + self.own()))
        return self.scale.restore(np.einsum("ij,ij->i", weights[users], estimates))

    def recount(self) -> None:
        raise InputError("SemRec keeps users and items inside its paths: train it afresh")

    def work_per_pair(self) -> float:
        return 2 * len(self.whole_paths) * len(self.data.seen) / self.num_items

    def save_assets(self, folder: str) -> None:
        super().save_assets(folder)
        for number, path in enumerate(self.whole_paths):
            sparse.save_npz(Path(folder, f"path{number}.npz"), path.half, compressed=False)

    def load_assets(self, folder: str) -> None:
        super().load_assets(folder)
        numbers = range(len(self.path_names("user")))
        halves = [sparse.load_npz(Path(folder, f"path{number}.npz")) for number in numbers]
        for half in halves:  # The kernels would trust any index.
            if half.format != "csr":
                raise ValueError("a path is not a CSR matrix")
            ops.Cells.checked(half.indptr, half.indices, (self.num_users, half.shape[1]))
        self.whole_paths = [MetaPath(half) for half in halves]
