"""CF-NADE: each of an item's ratings is predicted from a random part of the others."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from baselines.rating.neural.levels import LevelClassifier, running_sums
from baselines.rating.neural.networks import squared_norm
from enmf.core.batches import Batches, shuffled
from enmf.core.layers import Table, uniform
from enmf.core.settings import Range, setting
from enmf.ops.edges import edge_scores, edge_sums, padded_list
from enmf.support.arrays import Ints


class Ratings(NamedTuple):
    places: Any  # Of each rating's item among those of the batch; -1 for padding.
    users: Any
    levels: Any


class Batch(NamedTuple):
    items: Any
    inputs: Ratings
    targets: Ratings
    weights: Any  # For each target, D / (D - c).
    share: Any  # Of all the rated items.


class Network(keras.layers.Layer):
    def __init__(
        self, users: int, levels: int, dim: int, depth: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.w = Table(levels, users, dim, name="inputs", initializer=uniform(0.001, rng))
        self.q = Table(users, dim, name="shared_inputs", initializer=uniform(0.001, rng))
        self.b = Table(depth, dim, name="hidden_biases")
        self.deeper = [
            Table(dim, dim, name=f"layer_{number}", initializer="identity")
            for number in range(2, depth + 1)
        ]
        self.v = Table(levels, users, dim, name="outputs", initializer=uniform(0.01, rng))
        self.a = Table(users, levels, name="output_biases")
        self.built = True

    def hidden(self, inputs: Ratings, count: Any) -> tf.Tensor:
        """The last hidden layer of `count` items. A rating adds the weights of all levels to it."""
        _, users, dim = self.w.values.shape
        table = tf.reshape(running_sums(self.w() + self.q()), [-1, dim])
        sums = edge_sums(inputs.places, inputs.levels * users + inputs.users, 1.0, table, count)
        units = tf.tanh(sums + self.b()[0])
        for number, layer in enumerate(self.deeper, 1):
            units = tf.tanh(units @ layer() + self.b()[number])
        return units

    def logits(self, hidden: tf.Tensor, places: Any, users: Any) -> tf.Tensor:
        """A row for each level, and a column for each user with a row of `hidden`."""
        levels, count, dim = self.v.values.shape
        slots = tf.reshape(count * tf.range(levels)[:, None] + users, [-1])
        table = tf.reshape(self.v(), [-1, dim])
        scores = tf.reshape(
            edge_scores(tf.tile(places, [levels]), slots, hidden, table), [levels, -1]
        )
        return running_sums(scores + tf.transpose(self.a(users)))


class CFNADE(LevelClassifier):
    """Item-based CF-NADE with weights shared across levels (Zheng, Tang, Ding and Zhou, 2016).

    At each visit a random c of an item's D ratings are the input and the others the targets. It
    minimises D / (D - c) times the targets' ordinal loss, summed over items, plus `penalty` times
    the squared weights. The authors' weight decay is `penalty` divided by the number of items.

    Deviation: the paper trains one layer and then adds the second. Here all train from the start,
    at which the later ones are the identity.

    Args:
        dim: The units in a hidden layer.
        depth: The number of hidden layers.
        levels: How many rating levels it tells apart; more ratings than that are grouped.
        averaging: The decay of the moving average of the weights, which predicts.
        batch_size: Items in a step.
    """

    dim: int = setting(500, at_least=1)
    depth: int = setting(2, at_least=1)
    penalty: float = setting(None, at_least=0, search=Range(5.0, 150.0, log=True))
    learning_rate: float = setting(0.002, above=0, search=Range(0.0003, 0.003, log=True))
    epochs: int = setting(60, at_least=0)

    def defaults(self) -> dict[str, Any]:
        # Every step passes over all the weights, so the number of steps must not grow.
        return {"batch_size": -(-len(self.rated_items()) // 8), "penalty": self.sized_penalty(30)}

    def build_network(self, rng: np.random.Generator) -> Network:
        return Network(self.num_users, self.levels, self.dim, self.depth, rng)

    def rated_items(self) -> Ints:
        return np.flatnonzero(self.data.seen.column_counts)

    def batches(self) -> Batches:
        return shuffled(len(self.rated_items()), self.batch_size, self.rng, self.load_batch)

    def load_batch(self, chosen: Any) -> Batch:
        by_item, rated = self.data.seen.T, self.rated_items()
        items = rated[chosen]
        cells, sizes = by_item.positions(items), by_item.counts[items]
        places = np.repeat(np.arange(len(items)), sizes)
        cells = cells[np.argsort(places + self.rng.random(len(cells)))]
        input_sizes = self.rng.integers(sizes)
        is_input = np.arange(len(cells)) < (np.cumsum(sizes) - sizes + input_sizes)[places]

        # In the order of users, so that each one's weights are fetched from memory once.
        users, levels = by_item.columns[cells], self.rating_levels().codes_by_item[cells]
        order = np.argsort(users)
        inputs, targets = order[is_input[order]], order[~is_input[order]]
        parts = (
            Ratings(padded_list(places[one]), padded_list(users[one], 0), padded_list(levels[one]))
            for one in (inputs, targets)
        )
        weights = padded_list((sizes / (sizes - input_sizes))[places[targets]], 0)
        return Batch(items, next(parts), next(parts), weights, np.float32(len(items) / len(rated)))

    def batch_loss(self, batch: Any) -> tf.Tensor:
        network, targets = self.network, batch.targets
        hidden = network.hidden(batch.inputs, tf.size(batch.items))
        losses = ordinal_loss(network.logits(hidden, targets.places, targets.users), targets.levels)
        norm = squared_norm(network.w, network.q, network.v, *network.deeper)
        return tf.reduce_sum(batch.weights * losses) + batch.share * self.penalty * norm

    def averaged_logits(self, users: Ints, items: Ints) -> tf.Tensor:
        seen = self.data.seen
        inputs = Ratings(seen.columns, seen.rows, self.rating_levels().codes)
        hidden = self.cached("hidden", lambda: self.average.hidden(inputs, self.num_items))
        return self.average.logits(hidden, items, users)

    def work_per_pair(self) -> float:
        return self.levels * self.dim


def ordinal_loss(logits: tf.Tensor, levels: tf.Tensor) -> tf.Tensor:
    """Minus the log-probability that preference falls, level by level, away from the true one."""
    rows, count, loss = tf.unstack(logits), logits.shape[0], 0.0
    for order, within in ((range(count), tf.less_equal), (range(count)[::-1], tf.greater_equal)):
        total = rows[order[0]]  # The log-sum-exp of the levels so far.
        for level in order[1:]:
            surprise = tf.nn.softplus(total - rows[level])
            total = rows[level] + surprise
            loss += tf.where(within(level, levels), surprise, 0.0)
    return loss
