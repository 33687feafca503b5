"""GC-MC: one round of messages over the rating graph, and a bilinear decoder."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from baselines.rating.neural.levels import LevelClassifier, running_sums
from baselines.rating.neural.networks import dense, glorot
from enmf import ops
from enmf.core.layers import Table
from enmf.core.settings import Range, setting
from enmf.errors import InputError
from enmf.ops.edges import edge_scores, edge_sums
from enmf.support.arrays import Ints

_BASES = 2


class Dropout(NamedTuple):
    """The masks for one side's embeddings."""

    senders: Any  # One number for each node of the other side.
    units: Any  # One for each hidden unit of each node of this side.


class Network(keras.layers.Layer):
    def __init__(self, model: GCMC, rng: np.random.Generator) -> None:
        super().__init__()
        users, items, levels, dim = model.num_users, model.num_items, model.levels, model.dim
        width = model.hidden // levels if model.accumulation == "stack" else model.hidden

        def messages(name: str, count: int) -> Table:
            start = glorot(users + items, model.hidden, rng)
            return Table(levels, count, width, name=name, initializer=start)

        def basis(name: str) -> Table:
            start = keras.initializers.Orthogonal(seed=int(rng.integers(2**31)))
            return Table(dim, dim, name=name, initializer=start)

        self.from_users, self.from_items = messages("users", users), messages("items", items)
        self.layer = dense(model.hidden, dim, rng, use_bias=False)
        self.bases = [basis(f"basis_{number}") for number in range(_BASES)]
        self.mix = Table(levels, _BASES, name="mix", initializer=glorot(levels, _BASES, rng))
        self.built = True

    def logits(self, queries: list[tf.Tensor], keys: tf.Tensor, users: Any, items: Any) -> Any:
        """A row for each level, from the two results of `GCMC.embed`."""
        return self.mix() @ tf.stack([edge_scores(users, items, one, keys) for one in queries])


class GCMC(LevelClassifier):
    """Graph convolutional matrix completion (van den Berg, Kipf and Welling, 2017).

    Every user and item sends a learned message for each rating level to those it shares such a
    rating with. A node's embedding is z = W relu(what it receives), and level k of a pair has the
    logit z_u' (a_k1 B_1 + a_k2 B_2) z_i. It minimises the cross-entropy by full-batch Adam.

    Args:
        dim: The length of z.
        hidden: The length of what a node receives.
        accumulation: "stack" puts the levels' messages side by side. "sum" adds them, and a
            level's message is then the sum of the weights of all levels up to it.
        normalisation: "left" divides a message by its receiver's number of ratings, "symmetric"
            by the geometric mean of both ends'.
        dropout: The share of senders, and of hidden units, that is dropped. A training rating is
            an edge of its own input, so with little dropout the model reads off its labels.
        levels: How many rating levels it tells apart; more ratings than that are grouped.
        averaging: The decay of the moving average of the weights, which predicts.
    """

    dim: int = setting(75, at_least=1)
    hidden: int = setting(None, at_least=1)
    accumulation: str = setting("stack", choices=("stack", "sum"))
    normalisation: str = setting("left", choices=("left", "symmetric"))
    dropout: float = setting(0.7, at_least=0, below=1, search=Range(0.5, 0.9))
    learning_rate: float = setting(0.01, above=0, search=Range(0.003, 0.03, log=True))
    epochs: int = setting(500, at_least=0)
    batch_size = None  # type: ignore[assignment]

    def defaults(self) -> dict[str, Any]:
        return {"hidden": max(1, 500 // self.levels) * self.levels}

    def build_network(self, rng: np.random.Generator) -> Network:
        if self.accumulation == "stack" and self.hidden % self.levels:
            raise InputError(f"to stack {self.levels} levels, hidden must be a multiple of that")
        return Network(self, rng)

    def encode(
        self, network: Network, cells: ops.Cells, levels: Ints, table: Table, masks: Dropout | None
    ) -> tf.Tensor:
        """z for each row of `cells`, whose columns send the messages in `table`."""
        (count, others), messages = cells.shape, table()
        degrees = cells.counts[cells.rows].astype(np.float32)
        if self.normalisation == "symmetric":
            degrees = np.sqrt(degrees * cells.column_counts[cells.columns], dtype=np.float32)
        weights = ops.constant(1 / degrees)
        if masks is not None:  # `edge_sums` skips the edges of weight 0.
            weights *= tf.gather(masks.senders, ops.constant(cells.columns))
        if self.accumulation == "stack":
            receivers: Ints = cells.rows * self.levels + levels
            slots = count * self.levels
        else:
            receivers, slots, messages = cells.rows, count, running_sums(messages)
        messages = tf.reshape(messages, [self.levels * others, -1])
        received = edge_sums(receivers, levels * others + cells.columns, weights, messages, slots)
        units = tf.nn.relu(tf.reshape(received, [count, self.hidden]))
        return network.layer(units if masks is None else units * masks.units)

    def embed(self, network: Network, masks: Any = (None, None)) -> tuple[list[Any], tf.Tensor]:
        """Every user's z times each basis, and every item's z."""
        seen, levels = self.data.seen, self.rating_levels()
        users = self.encode(network, seen, levels.codes, network.from_items, masks[0])
        items = self.encode(network, seen.T, levels.codes_by_item, network.from_users, masks[1])
        return [users @ basis() for basis in network.bases], items

    def load_batch(self, cells: Any) -> tuple[Dropout, ...]:
        rate, shape = self.dropout, self.data.shape
        return tuple(
            Dropout(self.dropout_mask(rate, others), self.dropout_mask(rate, count, self.hidden))
            for count, others in (shape, shape[::-1])
        )

    def batch_loss(self, batch: Any) -> tf.Tensor:
        seen, network = self.data.seen, self.network
        logits = network.logits(*self.embed(network, batch), seen.rows, seen.columns)
        truth = self.rating_levels().codes == np.arange(self.levels)[:, None]
        chosen = tf.reduce_sum(logits * ops.constant(truth.astype(np.float32)))
        return tf.reduce_sum(tf.reduce_logsumexp(logits, axis=0)) - chosen

    def averaged_logits(self, users: Ints, items: Ints) -> tf.Tensor:
        embeddings = self.cached("embeddings", lambda: self.embed(self.average))
        return self.average.logits(*embeddings, users, items)

    def work_per_pair(self) -> float:
        return _BASES * self.dim
