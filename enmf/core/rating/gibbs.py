"""Factorisation of ratings by Gibbs sampling: what BayesianUserReg and BayesianMF share."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.batches import Batches
from enmf.core.layers import Table
from enmf.core.rating import RatingFactorModel
from enmf.core.rating.posterior import Draw, Posterior
from enmf.core.rating.priors import Features, Prior, PriorNoise
from enmf.core.rating.start import Residuals
from enmf.core.settings import Setting, setting
from enmf.ranking.factors import Factors
from enmf.support.arrays import Floats

# A start with large factors fits noise, which takes the sampler many sweeps to forget.
_FIRST_SIZE, _FIRST_PRECISION = 0.12, 60.0


class Sweep(NamedTuple):
    """The random numbers of one sweep."""

    user_prior: PriorNoise
    item_prior: PriorNoise
    user_normals: tf.Tensor
    item_normals: tf.Tensor
    gamma: tf.Tensor


class _Rank(Setting):
    """The setting shares its name with every model's `rank(candidates)`, so its value is both."""

    def __get__(self, model: Any, owner: type) -> Any:
        if model is None or (value := self.value_of(model)) is None:
            return super().__get__(model, owner)

        class RankOrCall(int):
            __call__ = staticmethod(partial(RatingFactorModel.rank, model))

        return RankOrCall(value)


class GibbsModel(RatingFactorModel):
    """A standardised rating ~ Normal(b_u + b_i + p_u . q_i, 1 / tau), with tau ~ Gamma(1/2, 1/2).

    Each row [p_u, b_u] and [q_i, b_i] has the prior of `priors`, on the model's `features`.
    An epoch is a sweep of the sampler, and the prediction is the mean over sweeps.
    """

    dim: int = setting(31, at_least=1)
    burn_in: int = setting(10, at_least=0)
    rank: int = _Rank(None, at_least=1)  # type: ignore[assignment]
    draws: int = setting(12, at_least=1)
    epochs: int = setting(150, at_least=0)

    few_large_steps = True
    scores_untrained = True
    update_share = 0.18  # The mean starts again, with a new burn-in.

    def features(self) -> tuple[Floats, Floats]:
        """For users and for items, the columns from which the prior's mean is regressed."""
        return np.ones((self.num_users, 1)), np.ones((self.num_items, 1))

    def most_features(self) -> int:
        """A bound on the number of those columns that follows from the settings alone."""
        return 1

    def defaults(self) -> dict[str, Any]:
        return {"rank": 2 * self.dim + 2}

    def create_weights(self) -> None:
        self.users = Table(self.num_users, self.dim + 1, name="users")
        self.items = Table(self.num_items, self.dim + 1, name="items")
        self.user_ridges = Table(self.most_features(), name="user_ridges", initializer="ones")
        self.item_ridges = Table(self.most_features(), name="item_ridges", initializer="ones")
        self.tau = Table(1, name="tau", initializer="ones")
        self.data_summary = Table(3, name="data_summary")
        self.posterior = Posterior(
            (self.num_users, self.num_items), self.dim, int(self.rank), self.draws
        )

    def prepare(self) -> None:
        seen, (users, items) = self.data.seen, self.features()
        self.user_features = Features(users, seen.counts > 0, self.user_ridges)
        self.item_features = Features(items, seen.T.counts > 0, self.item_ridges)
        # Draws that were made for other ratings must not stay in the mean.
        summary = np.array([len(seen), self.scale.mean, self.scale.spread], np.float32)
        if not np.array_equal(summary, self.data_summary()):
            self.posterior.sweeps.assign([0])
            self.data_summary.assign(summary)

    def initialize(self) -> None:
        residuals, width = Residuals.of(self.scale), self.dim + 1
        vectors = residuals.item_vectors(self.dim, self.rng, _FIRST_SIZE)
        self.items.assign(np.column_stack([vectors, residuals.item_biases]))
        prior = Prior(tf.zeros([1, width]), _FIRST_PRECISION * tf.eye(width))
        normals = self.rng.standard_normal((self.num_users, width), np.float32)
        ratings = self.scale.standardised
        self.users.assign(draw_rows(self.data.seen, ratings, self.items(), 1.0, prior, normals)[0])

    def batches(self) -> Batches:
        rng, width = self.rng, self.dim + 1
        sweep = Sweep(
            self.user_features.noise(width, rng),
            self.item_features.noise(width, rng),
            rng.standard_normal((self.num_users, width), np.float32),
            rng.standard_normal((self.num_items, width), np.float32),
            np.float32(rng.standard_gamma((1 + len(self.data.seen)) / 2)),
        )
        return Batches(1, [sweep])

    def train_step(self, batch: Sweep) -> dict[str, tf.Tensor]:
        """Draw everything once. The loss is that draw's squared error."""
        seen, scale, tau = self.data.seen, self.scale, self.tau()
        prior = self.user_features.draw_prior(self.users(), batch.user_prior)
        users, _ = draw_rows(seen, scale.standardised, self.items(), tau, prior, batch.user_normals)
        prior = self.item_features.draw_prior(self.items(), batch.item_prior)
        by_item = scale.standardised_by_item
        items, error = draw_rows(seen.T, by_item, users, tau, prior, batch.item_normals)
        tau = 2 * batch.gamma[None] / (1 + error)
        self.users.assign(users)
        self.items.assign(items)
        self.tau.assign(tau)
        self.posterior.add(Draw(users, items), 1 / tau, self.burn_in, seen)
        return {"loss": error}

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        mean = self.posterior
        users = self.user_rows(mean.p(), mean.user_biases())
        return users, self.item_rows(mean.q(), mean.item_biases())

    def factor_scorer(self) -> Factors:
        return replace(super().factor_scorer(), fold_in=self.posterior.kept_draws(self.data))


def draw_rows(
    cells: ops.Cells, ratings: Floats, other: tf.Tensor, tau: Any, prior: Prior, normals: Any
) -> tuple[tf.Tensor, tf.Tensor]:
    """Draw one side's rows given the other's and their error."""
    table = tf.pad(other[:, :-1], [[0, 0], [0, 1]], constant_values=1.0)
    pull = prior.means @ prior.precision
    problems = ops.RowProblems(cells, table, tau, ratings, other[:, -1], prior.precision, pull=pull)
    rows, objective = ops.solve_rows(problems, normals)
    from_prior = tf.reduce_sum(rows * (rows @ prior.precision - 2 * pull))
    return rows, tf.maximum(tf.reduce_sum((objective - from_prior) / tau), 0)
