"""ConvNCF."""

import itertools
import logging
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from baselines.ranking.bpr import BPR
from baselines.ranking.sampled import SampledModel, pairwise_loss
from enmf import ops
from enmf.core.batches import Batches
from enmf.core.layers import Table
from enmf.core.network import Network
from enmf.core.optimizers import Adagrad
from enmf.core.settings import Range, setting
from enmf.core.weights import unchanging_copy
from enmf.ops.outer_convolution import outer_convolution
from enmf.ops.sampling import Samples
from enmf.ranking.factors import Factors
from enmf.ranking.scorers import Scorer
from enmf.support.arrays import Floats, Ints

logger = logging.getLogger("enmf")


class Batch(NamedTuple):
    samples: Samples
    mask: tf.Tensor  # Dropout on g, shared by a positive and its negatives.
    penalised: tf.Tensor  # 0 in the first epoch, then 1.


class ConvNCF(SampledModel):
    """Convolutions on the outer product (He, Du, Wang, Tian, Tang and Chua, IJCAI 2018).

    Layers of 2 x 2 kernels with stride 2 and ReLU halve the image p_u q_i' down to one pixel g, and
    the score is w . g. The loss is BPR's, plus once a batch `network_penalty` times the squares of
    all the network's weights, with w counted 11 times. As in the authors' code, P and Q start from
    a trained BPR, and the first epoch has no penalties. Left out: that epoch's separate optimiser,
    and the output bias, which cancels in the loss. A `dim` that is not a power of two is padded.

    Args:
        channels: Of every layer.
        dropout: The share of g that is dropped.
        shortlist: Rank only this many of the eligible items, or k if that is more: those that BPR
            puts first. That is an approximation; 0 ranks them all.
        positives_per_epoch: About how many positives an epoch draws; 0 visits them all.
    """

    channels: int = setting(32, at_least=1)
    network_penalty: float = setting(1.0, at_least=0, search=Range(0.001, 10.0, log=True))
    dropout: float = setting(0.0, at_least=0, below=1, search=Range(0.0, 0.5))
    shortlist: int = setting(0, at_least=0)
    positives_per_epoch: int = setting(0, at_least=0)
    negatives: int = setting(1, at_least=1)
    learning_rate: float = setting(0.05, above=0, search=Range(0.005, 0.1, log=True))
    batch_size: int = setting(512, at_least=1)
    epochs: int = setting(10, at_least=0)

    start_spread = 0.1
    pairs_per_call = 2048

    def default_optimizer(self) -> keras.Optimizer:
        return Adagrad(self.learning_rate, initial_accumulator_value=0.1)

    def create_weights(self) -> None:
        super().create_weights()
        self.bpr_p = Table(self.num_users, self.dim, name="bpr_users", trainable=False)
        self.bpr_q = Table(self.num_items, self.dim, name="bpr_items", trainable=False)
        self.kernels, self.biases = [], []
        for n in range(max(1, (self.dim - 1).bit_length())):
            shape = 2, 2, self.channels if n else 1, self.channels
            self.kernels.append(self.random_table(*shape, name=f"kernel_{n}"))
            start = keras.initializers.Constant(0.1)
            self.biases.append(Table(self.channels, name=f"bias_{n}", initializer=start))
        self.w = self.random_table(self.channels, name="w")

    def prepare(self) -> None:
        """BPR is trained for each `fit`, so that the shortlists cover new users and items too."""
        logger.info("Training the BPR model that ConvNCF starts from")
        bpr = BPR(dim=self.dim, seed=self.seed)
        bpr.fit(self.data.log, verbose=0)
        self.bpr_p.assign(bpr.p())
        self.bpr_q.assign(bpr.q())

    def initialize(self) -> None:
        self.p.assign(self.bpr_p())
        self.q.assign(self.bpr_q())

    def features(self, p: tf.Tensor, q: tf.Tensor) -> tf.Tensor:
        """g for each pair of rows."""
        kernels, biases = ([table() for table in tables] for tables in (self.kernels, self.biases))
        return outer_convolution(p, q, kernels, biases)

    def batches(self) -> Batches:
        every = super().batches()
        steps = min(
            every.steps, math.ceil(self.positives_per_epoch / self.batch_size) or every.steps
        )
        return Batches(steps, itertools.islice(every.source, steps))

    def with_noise(self, samples: Samples) -> Batch:
        mask = self.dropout_mask(self.dropout, len(samples.rows), self.channels)
        return Batch(samples, mask, np.float32(self.epochs_trained > 1))

    def batch_loss(self, batch: Batch) -> tf.Tensor:
        users, items = batch.samples
        p, q, count = self.p(users), self.q(tf.maximum(items, 0)), 1 + self.negatives
        g = self.features(tf.tile(p, [count, 1]), tf.reshape(q, [-1, self.dim]))
        scores = tf.reduce_sum(tf.reshape(g, [count, -1, self.channels]) * batch.mask * self.w(), 2)
        real = tf.cast(items >= 0, tf.float32)[:, :, None]
        penalties = self.penalty * (tf.reduce_sum(real[0] * p**2) + tf.reduce_sum(real * q**2))
        squares = sum(tf.reduce_sum(table() ** 2) for table in [*self.kernels, *self.biases])
        penalties += self.network_penalty * (squares + 11 * tf.reduce_sum(self.w() ** 2))
        return pairwise_loss(scores, batch.samples) + batch.penalised * penalties

    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        return tf.linalg.matvec(self.features(self.p(users), self.q(items)), self.w())

    def work_per_pair(self) -> float:
        return self.dim**2 * self.channels * (1 + self.channels / 3)

    def make_scorer(self) -> Scorer:
        return _Shortlisted(unchanging_copy(self)) if self.shortlist else super().make_scorer()


@dataclass(frozen=True, eq=False)
class _Shortlisted(Network):
    """The network ranks only the items that BPR puts first."""

    def top_k(self, users: Ints, candidates: ops.Candidates) -> ops.TopK:
        count, k = self.model.num_items, max(candidates.k, self.model.shortlist)
        self.check_work(len(users), min(k, count))
        shortlists = self._bpr.top_k(users, candidates._replace(k=k)).items

        def score(places: Ints) -> Floats:
            rows, at = np.nonzero(shortlists[places] >= 0)
            items = shortlists[places[rows], at]
            scores = np.full((len(places), count), -np.inf, np.float32)
            scores[rows, items] = self.pairs(users[places[rows]], items)
            return scores

        by_place = candidates._replace(rows=candidates.rows_of(users))
        return ops.top_k_in_blocks(score, np.arange(len(users)), by_place)

    @cached_property
    def _bpr(self) -> Factors:
        return Factors(np.asarray(self.model.bpr_p()), np.asarray(self.model.bpr_q()))
