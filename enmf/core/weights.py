"""A model's weights: made to fit the data, grown with it, and watched for changes."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import keras
import numpy as np

from enmf.core.layers import Table, truncated_normal
from enmf.core.settings import Configurable
from enmf.errors import InputError
from enmf.evaluation.held_out import HeldOut
from enmf.ops.private_names import untrack
from enmf.ops.replicas import Replicas
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Array, Floats

Value = TypeVar("Value")


@dataclass
class _State:
    """Kept out of the model's attributes, which Keras inspects on every write and save."""

    data: TrainingSet | None = None
    shape: tuple[int, int] = (0, 0)
    epochs_trained: int = 0
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    cache: dict[str, Any] = field(default_factory=dict)
    metric_names: list[str] | None = None
    own_optimizer: keras.Optimizer | None = None
    validation: HeldOut | None = None
    replicas: Replicas = field(default_factory=Replicas)


class Weighted(Configurable):
    """The part of a model that owns its weights and its training set."""

    start_spread: ClassVar[float] = 0.01
    """The standard deviation of a `random_table`."""

    def create_weights(self) -> None:
        """Make and build all the layers, from the settings, `num_users` and `num_items` alone.

        It also runs on loading, and again when the log has grown; what was learned is then copied
        into the leading rows and columns of the new weights.
        """
        raise NotImplementedError

    @functools.cached_property
    def _state(self) -> _State:
        return _State()

    @property
    def data(self) -> TrainingSet:
        """What the model was trained on."""
        if (data := self._state.data) is None:
            raise InputError(f"this {type(self).__name__} has not been trained: call fit first")
        return data

    @property
    def num_users(self) -> int:
        return self._state.shape[0]

    @property
    def num_items(self) -> int:
        return self._state.shape[1]

    @property
    def epochs_trained(self) -> int:
        return self._state.epochs_trained

    @property
    def rng(self) -> np.random.Generator:
        """The source of all randomness: it depends on `seed` and the epoch, and on nothing else."""
        return self._state.rng

    @property
    def replicas(self) -> Replicas:
        """Those of the present or the last `fit`."""
        return self._state.replicas

    def random_table(
        self,
        *shape: int,
        name: str,
    ) -> Table:
        """A table with the usual start for embeddings."""
        return Table(*shape, name=name, initializer=truncated_normal(self.start_spread, self.rng))

    def dropout_mask(self, rate: float, *shape: int) -> Floats:
        """0 with probability `rate`, and otherwise what keeps the mean at 1."""
        kept = self.rng.integers(1 << 16, size=shape, dtype=np.uint16) >= int(rate * (1 << 16))
        return kept * np.float32(1 / (1 - rate))

    def cached(self, name: str, compute: Callable[[], Value]) -> Value:
        """`compute()`, remembered until a weight changes."""
        cache = self._state.cache
        if name not in cache:
            cache[name] = compute()
        return cache[name]

    def _weights_changed(self) -> None:
        self._state.cache = {}

    def _make_weights(self, shape: tuple[int, int]) -> None:
        state = self._state
        for part in [*self.layers, *self.weights]:
            untrack(self, part)
        state.shape, state.rng = shape, np.random.default_rng([self.seed, *shape])
        self.create_weights()
        if unbuilt := [layer.name for layer in self.layers if not layer.built]:
            raise InputError(f"create_weights must build its layers, but left out {unbuilt}")
        self.built = True
        for weight in self.weights:
            _on_assign(weight, state)
        self._weights_changed()

    def _grow(self, shape: tuple[int, int]) -> None:
        learned = self.get_weights()
        self._make_weights(shape)
        copy_into_corners(learned, self.weights)


def copy_into_corners(old: Sequence[Array], variables: Sequence[keras.Variable]) -> None:
    """Write each old array over the leading rows and columns of a variable that has grown."""
    for values, variable in zip(old, variables, strict=True):
        grown = np.array(variable.numpy())
        corner = tuple(map(slice, np.minimum(grown.shape, values.shape)))
        grown[corner] = values[corner]
        variable.assign(grown)


def _on_assign(weight: keras.Variable, state: _State) -> None:
    """Empty the cache on each assignment, as by `set_weights`, `load_weights` or a callback."""
    assign = weight.assign

    def assign_and_forget(value: Any) -> Any:
        result = assign(value)
        state.cache = {}
        return result

    weight.assign = assign_and_forget
