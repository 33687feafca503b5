"""implicit's and irspack's ALS, wrapped so that `enmf.tune` and `evaluate` treat them as our own.

Benchmarks time `solve`, which is the peer's own public call on a ready CSR matrix.
"""

import contextlib
import io
from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from irspack import IALSRecommender
from scipy import sparse

from benchmarks.harness import THREADS, one_blas_thread
from enmf import FactorModel, Range, Table, setting
from enmf.support.arrays import Floats


class Peer(FactorModel):
    dim: int = setting(64, at_least=1)
    epochs: int = setting(15, at_least=0)

    few_large_steps = True

    def solve(self, matrix: sparse.csr_matrix, sweeps: int) -> Any:
        """Train the peer from scratch."""
        raise NotImplementedError

    def sweep(self, trained: Any) -> None:
        raise NotImplementedError

    def vectors(self, trained: Any) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def create_weights(self) -> None:
        self.trained = None
        self.p = Table(self.num_users, self.dim, name="users")
        self.q = Table(self.num_items, self.dim, name="items")

    def prepare(self) -> None:
        cells = self.data.positives
        self.matrix = sparse.csr_matrix(cells.matrix(np.ones(len(cells), np.float32)))

    def train_step(self, batch: Any) -> dict[str, float]:
        if self.trained is None:
            self.trained = self.solve(self.matrix, 1)
        else:
            self.sweep(self.trained)
        for table, values in zip((self.p, self.q), self.vectors(self.trained), strict=True):
            table.assign(values)
        return {}

    def factors(self) -> tuple[Any, Any]:
        return self.p(), self.q()


class Implicit(Peer):
    alpha: float = setting(10.0, above=0, search=Range(1, 300, log=True))
    # The best `regularization` is nearly in proportion to alpha, so their ratio is searched.
    ridge_per_alpha: float = setting(6.0, above=0, search=Range(0.5, 60, log=True))

    def solve(self, matrix: sparse.csr_matrix, sweeps: int) -> Any:
        with one_blas_thread():
            trained = AlternatingLeastSquares(
                self.dim,
                regularization=self.alpha * self.ridge_per_alpha,
                alpha=self.alpha,
                iterations=sweeps,
                num_threads=THREADS,
                random_state=self.seed,
            )
            trained.fit(matrix, show_progress=False)
        return trained

    def sweep(self, trained: Any) -> None:
        trained.iterations = 1
        with one_blas_thread():
            trained.fit(self.matrix, show_progress=False)

    def vectors(self, trained: Any) -> tuple[Floats, Floats]:
        return trained.user_factors, trained.item_factors


class Irspack(Peer):
    alpha0: float = setting(0.05, above=0, search=Range(0.003, 1.5, log=True))
    reg: float = setting(0.005, above=0, search=Range(0.0005, 0.05, log=True))
    nu: float = setting(1.0, at_least=0)

    def solve(self, matrix: sparse.csr_matrix, sweeps: int) -> Any:
        model = IALSRecommender(
            matrix,
            self.dim,
            self.alpha0,
            self.reg,
            self.nu,
            train_epochs=sweeps,
            n_threads=THREADS,
            random_seed=self.seed,
        )
        with contextlib.redirect_stdout(io.StringIO()):  # Its progress bar has no switch.
            return model.learn()

    def sweep(self, trained: Any) -> None:
        trained.run_epoch()

    def vectors(self, trained: Any) -> tuple[Floats, Floats]:
        return trained.get_user_embedding(), trained.get_item_embedding()


PEERS: dict[str, type[Peer]] = {"implicit": Implicit, "irspack": Irspack}
