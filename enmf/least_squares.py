"""ENMF's objective, minimised by alternating least squares."""

from typing import Any

import tensorflow as tf

from enmf import ops
from enmf.core.layers import Table, truncated_normal
from enmf.core.settings import setting
from enmf.whole_data import WholeDataModel


class LeastSquaresENMF(WholeDataModel):
    """ENMF in about ten sweeps, with no learning rate."""

    solver_steps: int = setting(2, at_least=0)
    relaxation: float = setting(1.0, above=0, below=2)
    epochs: int = setting(12, at_least=0)

    few_large_steps = True

    def create_weights(self) -> None:
        self.p = Table(self.num_users, self.dim, name="users")
        self.q = Table(
            self.num_items, self.dim, name="items", initializer=truncated_normal(0.1, self.rng)
        )

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self.p(), self.q()

    def prepare(self) -> None:
        self.c_minus = self.item_weights()

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        """One sweep: all users given the items, then all items given the users."""
        data = self.data
        by_user = self.expected_loss(
            data.positives, data.positive_weights, self.q(), 1.0, self.c_minus
        )
        self.p.assign(self._solve(by_user, self.p()).rows)
        by_item = self.expected_loss(
            data.positives.T, data.positive_weights_by_item, self.p(), self.c_minus, 1.0
        )
        items, loss = self._solve(by_item, self.q())
        self.q.assign(items)
        return {"loss": loss}

    def _solve(self, problems: ops.RowProblems, start: tf.Tensor) -> ops.Solution:
        if self.solver_steps == 0:
            return ops.solve_rows(problems)
        return ops.improve_rows(problems, start, self.solver_steps, self.relaxation)
