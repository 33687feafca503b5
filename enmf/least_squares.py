"""ENMF's objective, minimised by alternating least squares."""

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.batches import Batches
from enmf.core.layers import Table, uniform
from enmf.core.settings import setting
from enmf.ops.low_rank import power_iteration
from enmf.whole_data import WholeDataModel


class LeastSquaresENMF(WholeDataModel):
    """ENMF in about ten sweeps, with no learning rate.

    It minimises the mean of ENMF's loss over all dropout masks (see `enmf.whole_data`), which is
    quadratic in each side. Settings left at None are derived from the data.

    Args:
        dim, negative_weight, dropout, popularity_exponent: As for `ENMF`.
        solver_steps: Conjugate-gradient steps for each row in a sweep; 0 solves exactly.
        relaxation: Those steps are stretched by this factor, which saves sweeps.

    >>> from enmf.interactions import demo
    >>> model = LeastSquaresENMF(dim=8)
    >>> history = model.fit(demo(), verbose=0)
    >>> len(model.recommend_for({"guest": ["green tea"]}, k=3))
    3
    """

    solver_steps: int = setting(2, at_least=0)
    relaxation: float = setting(1.4, above=0, below=2)
    epochs: int = setting(12, at_least=0)

    few_large_steps = True
    distributable = True
    update_share = 0.08

    def create_weights(self) -> None:
        self.p = Table(self.num_users, self.dim, name="users")
        self.q = Table(self.num_items, self.dim, name="items", initializer=uniform(0.01, self.rng))

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self.p(), self.q()

    def prepare(self) -> None:
        self.c_minus = self.item_weights()

    def initialize(self) -> None:
        """Start near the leading singular vectors, with active users and popular items damped."""
        cells = self.data.positives
        users, items = (np.maximum(n, 1).astype(np.float32) for n in (cells.counts, cells.T.counts))
        self.q.assign(power_iteration(cells, (users**-0.25, items**-0.25), self.q(), steps=2))

    def batches(self) -> Batches:
        # The first sweep starts far from a solution, where a stretched step would overshoot.
        return Batches(1, [self.relaxation if self.epochs_trained > 1 else 1.0])

    def train_step(self, relaxation: float) -> dict[str, tf.Tensor]:
        """One sweep: all users given the items, then all items given the users."""
        cells, weights = self.data.positives, self.data.positive_weights
        by_user = self.expected_loss(cells, weights, self.q(), 1.0, self.c_minus)
        p = self._solve(by_user, self.p(), relaxation).rows
        self.p.assign(p)
        weights = self.data.positive_weights_by_item
        by_item = self.expected_loss(cells.T, weights, p, self.c_minus, 1.0)
        q, loss = self._solve(by_item, self.q(), relaxation)
        self.q.assign(q)
        if np.any(by_user.ridge):
            loss += tf.linalg.trace(ops.gram(p, by_user.ridge))
        return {"loss": loss}

    def _solve(self, problems: ops.RowProblems, start: tf.Tensor, stretch: float) -> ops.Solution:
        if self.solver_steps == 0:
            return ops.solve_rows(problems)
        return ops.improve_rows(problems, start, self.solver_steps, stretch)
