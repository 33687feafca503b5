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
from enmf.ops.edges import edge_sums
from enmf.support.arrays import Ints

_DEPTH, _BASES, _READOUT = 4, 4, 128


class Batch(NamedTuple):
    graphs: Subgraphs
    ratings: Any
    mask: Any  # Dropout in the readout.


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

    def step(self, nodes: tf.Tensor, graphs: Subgraphs, weights: Any, count: Any) -> tf.Tensor:
        """The next state of the first `count` nodes. Adding up first saves a product an edge."""
        levels, (inputs, outputs) = self.mix.values.shape[0], self.own.values.shape
        sums = edge_sums(graphs.slots, graphs.senders, weights, nodes, count * levels)
        heard = tf.reshape(sums, [-1, levels * inputs]) @ tf.reshape(self.matrices(), [-1, outputs])
        return tf.tanh(heard + nodes[:count] @ self.own() + self.bias())


class Network(keras.layers.Layer):
    def __init__(self, dim: int, levels: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.convolutions = [
            Convolution(n, dim, levels, rng) for n in [ROLES] + [dim] * (_DEPTH - 1)
        ]
        self.readout = dense(2 * _DEPTH * dim, _READOUT, rng, activation="relu")
        self.head = dense(_READOUT, 1, rng)
        self.built = True

    def ratings(self, graphs: Subgraphs, weights: Any, pairs: Any, mask: Any = 1.0) -> tf.Tensor:
        nodes, states = tf.one_hot(graphs.roles, ROLES), []
        for layer in self.convolutions:
            # Nothing reads the last layer but at the pairs themselves.
            count = 2 * pairs if layer is self.convolutions[-1] else tf.size(graphs.roles)
            nodes = layer.step(nodes, graphs, weights, count)
            states.append(nodes[: 2 * pairs])
        joined = tf.concat(tf.split(tf.concat(states, 1), 2), 1)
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
        graphs = enclosing(self.rating_levels(), users, items, self.neighbours, salt)
        graphs.slots[self.dropout_mask(self.edge_dropout, len(graphs.slots)) == 0] = -1
        return Batch(graphs, ratings, self.dropout_mask(0.5, len(cells), _READOUT))

    def edge_weights(self, graphs: Subgraphs) -> Any:
        if self.aggregation == "sum":
            return 1.0
        slots, count = graphs.slots, tf.size(graphs.roles) * self.levels
        groups = slots if self.aggregation == "mean" else slots // self.levels  # -1 stays.
        sizes = tf.math.unsorted_segment_sum(tf.ones_like(slots, tf.float32), groups, count)
        weights = 1 / tf.maximum(sizes, 1) if self.aggregation == "mean" else 4 / (5 + sizes)
        return tf.gather(weights, tf.maximum(groups, 0))

    def batch_loss(self, batch: Any) -> tf.Tensor:
        graphs, ratings, mask = batch
        outputs = self.network.ratings(graphs, self.edge_weights(graphs), tf.size(ratings), mask)
        return tf.reduce_sum((ratings - outputs) ** 2 + self.penalty * self.network.roughness())

    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        graphs = enclosing(self.rating_levels(), users, items, self.neighbours, self.seed)
        weights, taken = self.edge_weights(graphs), max(0, int(self.snapshots_taken()[0]))
        networks = [self.network, *self.snapshots[:taken]]
        outputs = [network.ratings(graphs, weights, len(users)) for network in networks]
        return self.scale.restore(tf.reduce_mean(outputs, 0))

    def work_per_pair(self) -> float:
        layer = 2 * self.neighbours * self.dim * ((self.levels + 1) * self.dim + self.neighbours)
        return self.ensemble * _DEPTH * layer
