"""IGMC: a graph network that reads the ratings around a pair, and has no weights for IDs."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from baselines.rating.neural.levels import LevelModel
from baselines.rating.neural.networks import dense
from baselines.rating.neural.subgraphs import ROLES, Subgraphs, enclosing
from enmf.core.batches import Batches, shuffled
from enmf.core.layers import Table, uniform
from enmf.core.optimizers import Adam
from enmf.core.settings import Range, setting
from enmf.kernels.relational import Edges
from enmf.ops.edges import edge_sums
from enmf.ops.relational import relational_sums, relational_sums_in_blocks
from enmf.support.arrays import Ints

_DEPTH, _BASES, _READOUT = 4, 4, 128


class Batch(NamedTuple):
    graphs: Subgraphs
    ratings: Any
    mask: Any  # Dropout in the readout.


class Weights(NamedTuple):
    """Of the two lists of edges in `Subgraphs`."""

    edges: Any
    to_targets: Any


class Convolution(keras.layers.Layer):
    """One relational layer, whose matrix for each level is a mix of a few bases."""

    def __init__(self, inputs: int, outputs: int, levels: int, rng: np.random.Generator) -> None:
        super().__init__()

        def table(name: str, *shape: int) -> Table:
            return Table(*shape, name=name, initializer=uniform((_BASES * inputs) ** -0.5, rng))

        self.bases, self.mix = (
            table("bases", _BASES, inputs * outputs),
            table("mix", levels, _BASES),
        )
        self.own, self.bias = table("own", inputs, outputs), table("bias", outputs)
        self.built = True

    def matrices(self) -> tf.Tensor:
        """A row for each level, which holds its matrix."""
        return self.mix() @ self.bases()

    def by_kind(self) -> tf.Tensor:
        """The levels' matrices, and then the one for a node's edge to itself."""
        shape = self.own.values.shape
        return tf.concat([tf.reshape(self.matrices(), [-1, *shape]), self.own()[None]], 0)


class Network(keras.layers.Layer):
    def __init__(self, dim: int, levels: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.convolutions = [
            Convolution(n, dim, levels, rng) for n in [ROLES] + [dim] * (_DEPTH - 1)
        ]
        self.readout = dense(2 * _DEPTH * dim, _READOUT, rng, activation="relu")
        self.head = dense(_READOUT, 1, rng)
        self.built = True

    def ratings(self, graphs: Subgraphs, weights: Weights, mask: Any = 1.0) -> tf.Tensor:
        nodes, states = tf.one_hot(graphs.roles, ROLES), []
        *inner, last = self.convolutions
        for layer in inner:
            inputs = weights.edges, nodes, layer.by_kind()
            sums = relational_sums_in_blocks(graphs.edges, graphs.blocks, *inputs)
            nodes = tf.tanh(tf.nn.bias_add(sums, layer.bias()))
            states.append(tf.gather(nodes, graphs.targets))
        # Nothing reads the last layer but at the pairs themselves.
        count = tf.size(graphs.targets)
        sums = relational_sums(graphs.to_targets, weights.to_targets, nodes, last.by_kind(), count)
        states.append(tf.tanh(sums + last.bias()))
        joined = tf.reshape(tf.concat(states, 1), [-1, self.readout.kernel.shape[0]])
        return self.head(self.readout(joined) * mask)[:, 0]

    def roughness(self) -> tf.Tensor:
        """The squared differences between the matrices of adjacent levels."""
        matrices = [layer.matrices() for layer in self.convolutions]
        return tf.add_n([tf.reduce_sum((one[1:] - one[:-1]) ** 2) for one in matrices])


class IGMC(LevelModel):
    """Inductive graph-based matrix completion (Zhang and Chen, 2020).

    Four relational layers run on the subgraph around a pair, without the pair's own rating, and a
    small network reads the states of its two nodes. It minimises the squared error plus, for each
    rating, `penalty` times the squared differences between adjacent levels' matrices.

    The defaults are a reduced schedule. The paper's, for ML-100K, is every rating in each epoch
    with `neighbours=200, learning_rate=0.001, epochs=80, decay_every=50, ensemble=4`.
    Deviations: ratings are standardised, and neighbours are summed by default, because a mean
    hides how many ratings of each level a node has.

    Args:
        dim: A layer's width.
        neighbours: The most other users, and other items, in a subgraph.
        aggregation: Whether a node takes the "mean" or the "sum" of its neighbours at a level.
            "share" multiplies the sum by 4 / (5 + its neighbours at all levels), so that large
            subgraphs do not saturate the tanh; a short schedule then learns much sooner.
        edge_dropout: The share of directed edges that training drops.
        pairs_per_epoch: How many training ratings an epoch draws, at most.
        decay_every: After how many epochs the learning rate falls to a tenth.
        ensemble: How many networks' predictions are averaged: the present one's, and those of
            the latest snapshots, which are taken every `snapshot_every` epochs.
        levels: How many rating levels it tells apart; more ratings than that are grouped.
    """

    dim: int = setting(32, at_least=1)
    neighbours: int = setting(100, at_least=1)
    aggregation: str = setting("sum", choices=("mean", "sum", "share"))
    edge_dropout: float = setting(0.2, at_least=0, below=1, search=Range(0.0, 0.4))
    penalty: float = setting(0.001, at_least=0)
    pairs_per_epoch: int = setting(20_000, at_least=1)
    decay_every: int = setting(5, at_least=1)
    ensemble: int = setting(1, at_least=1)
    snapshot_every: int = setting(10, at_least=1)
    learning_rate: float = setting(0.002, above=0, search=Range(0.0005, 0.005, log=True))
    batch_size: int = setting(50, at_least=1)
    epochs: int = setting(6, at_least=0)

    pairs_per_call = 64

    def default_optimizer(self) -> keras.Optimizer:
        steps = self.decay_every * math.ceil(self.epoch_size() / self.batch_size)
        decay = keras.optimizers.schedules.ExponentialDecay
        return Adam(decay(self.learning_rate, steps, 0.1, staircase=True))

    def create_weights(self) -> None:
        networks = self.copies(lambda rng: Network(self.dim, self.levels, rng), self.ensemble - 1)
        self.network, self.snapshots = networks[0], networks[1:]
        self.snapshots_taken = Table(1, name="snapshots_taken", trainable=False)

    def epoch_size(self) -> int:
        return min(self.pairs_per_epoch, len(self.data.seen))

    def batches(self) -> Batches:
        self.take_snapshot()
        drawn = self.rng.choice(len(self.data.seen), self.epoch_size(), replace=False)
        return shuffled(
            len(drawn), self.batch_size, self.rng, lambda at: self.load_batch(drawn[at])
        )

    def take_snapshot(self) -> None:
        """Overwrite the oldest snapshot, if the epochs before this one call for another."""
        due = (self.epochs_trained - 1) // self.snapshot_every
        if self.snapshots and due > self.snapshots_taken()[0]:
            self.snapshots[(due - 1) % len(self.snapshots)].set_weights(self.network.get_weights())
            self.snapshots_taken.assign([due])

    def load_batch(self, cells: Any) -> Batch:
        users, items, ratings, _ = super().load_batch(cells)
        salt = int(self.rng.integers(2**62))
        draw = self.neighbours, salt, self.edge_dropout
        graphs = enclosing(self.rating_levels(), users, items, *draw)
        return Batch(graphs, ratings, self.dropout_mask(0.5, len(cells), _READOUT))

    def weights_of(self, graphs: Subgraphs) -> Weights:
        return Weights(
            self.edge_weights(graphs.edges, tf.size(graphs.roles)),
            self.edge_weights(graphs.to_targets, tf.size(graphs.targets)),
        )

    def edge_weights(self, edges: Edges, receivers: Any) -> Any:
        if self.aggregation == "sum":
            return 1.0
        kinds = self.levels + 1
        slots = edges.receivers * kinds + edges.kinds
        sizes = edge_sums(slots, tf.zeros_like(slots), 1.0, tf.ones([1, 1]), receivers * kinds)
        sizes = tf.reshape(sizes, [-1, kinds])
        if self.aggregation == "mean":
            weights = 1 / tf.maximum(sizes, 1)
        else:
            share = 4 / (5 + tf.reduce_sum(sizes[:, :-1], axis=1, keepdims=True))
            weights = tf.where(tf.range(kinds) < self.levels, share, 1.0)
        return tf.gather(tf.reshape(weights, [-1]), tf.maximum(slots, 0))

    def batch_loss(self, batch: Any) -> tf.Tensor:
        graphs, ratings, mask = batch
        outputs = self.network.ratings(graphs, self.weights_of(graphs), mask)
        return tf.reduce_sum((ratings - outputs) ** 2 + self.penalty * self.network.roughness())

    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        graphs = enclosing(self.rating_levels(), users, items, self.neighbours, self.seed)
        weights, taken = self.weights_of(graphs), max(0, int(self.snapshots_taken()[0]))
        networks = [self.network, *self.snapshots[:taken]]
        outputs = [network.ratings(graphs, weights) for network in networks]
        return self.scale.restore(tf.reduce_mean(outputs, 0))

    def work_per_pair(self) -> float:
        layer = 2 * self.neighbours * self.dim * ((self.levels + 1) * self.dim + self.neighbours)
        return self.ensemble * _DEPTH * layer
