"""sRGCNN: a recurrent network that diffuses fixed starting factors along attribute graphs."""

from collections.abc import Collection
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from baselines.rating.graphs import attribute_graph, laplacian
from baselines.rating.neural.content import BOTH_ATTRIBUTES, both_features
from baselines.rating.neural.networks import NeuralModel, dense
from baselines.rating.neural.stars import Stars, star_factors
from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingFactorModel
from enmf.core.settings import Range, setting
from enmf.interactions import Side
from enmf.ops.edges import edge_sums
from enmf.support.memory import require_memory

_ORDER, _WIDTH = 5, 32


class Shifted(NamedTuple):
    """A graph's normalised Laplacian less the identity, as a list of entries."""

    rows: Any
    columns: Any
    values: Any

    @classmethod
    def of(cls, adjacency: sparse.csr_array) -> Shifted:
        identity = sparse.eye_array(adjacency.shape[0], dtype=np.float32)
        matrix = (laplacian(adjacency, normalised=True) - identity).tocoo()
        return cls(
            matrix.row.astype(np.int32), matrix.col.astype(np.int32), matrix.data.astype(np.float32)
        )

    def __matmul__(self, table: tf.Tensor) -> tf.Tensor:
        return edge_sums(*self, table, table.shape[0])


class Diffusion(keras.layers.Layer):
    """One side's Chebyshev filter and recurrent cell."""

    def __init__(self, dim: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.filter = dense(_ORDER * dim, _WIDTH, rng, activation="relu")
        # Four gates in one layer, with the start that each square block would have alone.
        self.gates = dense(2 * _WIDTH, 4 * _WIDTH, rng, 3**0.5, activation="sigmoid")
        self.increment = dense(_WIDTH, dim, rng, activation="tanh")
        self.built = True

    def diffuse(self, shifted: Shifted, start: tf.Tensor, rounds: int) -> tf.Tensor:
        """The factors after `rounds`."""
        # The gradient of a loop can use a large constant only as a tensor made outside it.
        shifted = Shifted(*(tf.identity(ops.constant(part)) for part in shifted))

        def one_round(factors: tf.Tensor, cell: tf.Tensor, state: tf.Tensor) -> list[tf.Tensor]:
            terms = [factors, shifted @ factors]
            while len(terms) < _ORDER:
                terms.append(2 * (shifted @ terms[-1]) - terms[-2])
            inputs = tf.concat([self.filter(tf.concat(terms, 1)), state], 1)
            forget, write, read, candidate = tf.split(self.gates(inputs), 4, axis=1)
            cell = forget * cell + write * candidate
            return [factors + self.increment(cell), cell, read * tf.sigmoid(cell)]

        empty = tf.zeros([start.shape[0], _WIDTH])
        carried = [start, empty, empty]
        return tf.while_loop(lambda *_: True, one_round, carried, maximum_iterations=rounds)[0]


class SRGCNN(NeuralModel, RatingFactorModel):
    """Separable recurrent multi-graph CNN (Monti, Bronstein and Bresson, 2017).

    P and Q start as the SVD of a random half of the ratings. Each round adds to them the output of
    a graph filter and of the authors' cell, an LSTM with sigmoids throughout. The prediction is
    Z = P Q', stretched onto the ratings' scale. Only the networks are learned, by full-batch Adam
    on the mean squared error of all the ratings plus
    `graph_penalty / 2 * (tr(Z' L_user Z) + tr(Z L_item Z'))`.

    The graphs are not saved, so it predicts with the factors that its last step computed. The
    defaults are a reduced schedule: the paper's is
    `stretch="range", learning_rate=0.001, epochs=10_000`.

    Args:
        neighbours: How many nearest others each user and item is joined to.
        rounds: The number of diffusion rounds.
        stretch: "range" is the paper's: Z's least and greatest entries become the lowest and the
            highest rating. "fitted" is the least-squares line through the training ratings, which
            learns in far fewer steps and never forms Z.
    """

    dim: int = setting(10, at_least=1)
    neighbours: int = setting(10, at_least=1)
    rounds: int = setting(10, at_least=1)
    stretch: str = setting("fitted", choices=("fitted", "range"))
    graph_penalty: float = setting(1e-10, at_least=0)
    learning_rate: float = setting(0.005, above=0, search=Range(0.001, 0.01, log=True))
    epochs: int = setting(1000, at_least=0)
    batch_size = None  # type: ignore[assignment]

    requires = ("item_attributes",)

    def side_in_use(self, side: Side) -> Collection[str]:
        return BOTH_ATTRIBUTES

    def create_weights(self) -> None:
        self.user_network, self.item_network = (Diffusion(self.dim, self.rng) for _ in range(2))
        self.p = Table(self.num_users, self.dim, name="users", trainable=False)
        self.q = Table(self.num_items, self.dim, name="items", trainable=False)

    def prepare(self) -> None:
        seen, rng = self.data.seen, np.random.default_rng(self.seed)
        if self.stretch == "range":
            require_memory(8 * self.num_users * self.num_items, "the range of all predictions")
        self.user_graph, self.item_graph = (
            Shifted.of(attribute_graph(features, self.neighbours))
            for features in both_features(self.data.log)
        )
        shown = rng.permutation(len(seen)) < len(seen) / 2
        half = seen.matrix(shown * Stars.on(self.scale).of(self.scale.standardised))
        left, values, right = randomized_svd(half, self.dim, random_state=int(rng.integers(2**31)))
        self.user_start, self.item_start = (
            np.pad(side * np.sqrt(values), [(0, 0), (0, self.dim - len(values))])
            for side in (left, right.T)
        )

    def initialize(self) -> None:
        self.p.assign(self.user_start)
        self.q.assign(self.item_start)

    def batch_loss(self, batch: Any) -> tf.Tensor:
        p = self.user_network.diffuse(self.user_graph, ops.constant(self.user_start), self.rounds)
        q = self.item_network.diffuse(self.item_graph, ops.constant(self.item_start), self.rounds)
        self.p.assign(p)
        self.q.assign(q)
        scores = ops.cell_scores(self.data.seen, p, q)
        slope, offset = self.line(p, q, scores)
        errors = Stars.on(self.scale).of(batch.ratings) - (slope * scores + offset)
        roughness = _roughness(self.user_graph, p, q) + _roughness(self.item_graph, q, p)
        penalty = len(self.data.seen) * self.graph_penalty / 2 * roughness
        return tf.reduce_sum(errors * errors) + penalty

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        p, q = self.p(), self.q()
        slope, offset = self.line(p, q, ops.cell_scores(self.data.seen, p, q))
        return star_factors(self, slope * p, q, offset)

    def line(self, p: tf.Tensor, q: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The slope and offset that turn Z into stars, given Z at the training cells."""
        if self.stretch == "range":
            least, greatest = _extremes(p, q)
            slope = tf.math.divide_no_nan(4.0, greatest - least)
            return slope, 1 - slope * least
        stars = ops.constant(Stars.on(self.scale).of(self.scale.standardised))
        mean, variance = tf.nn.moments(scores, [0])
        slope = tf.math.divide_no_nan(tf.reduce_mean((scores - mean) * stars), variance)
        return slope, tf.reduce_mean(stars) - slope * mean


def _extremes(p: tf.Tensor, q: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The least and the greatest entry of P Q'. Only their rows pass on a gradient."""
    scores = tf.matmul(tf.stop_gradient(p), tf.stop_gradient(q), transpose_b=True)
    least = tf.reduce_min(tf.linalg.matvec(q, p[tf.argmin(tf.reduce_min(scores, 1))]))
    greatest = tf.reduce_max(tf.linalg.matvec(q, p[tf.argmax(tf.reduce_max(scores, 1))]))
    return least, greatest


def _roughness(shifted: Shifted, own: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """tr(Z' L Z) for Z = own other', without forming Z."""
    smooth = tf.matmul(own, shifted @ own + own, transpose_a=True)
    return tf.reduce_sum(smooth * tf.matmul(other, other, transpose_a=True))
