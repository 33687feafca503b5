"""Everything about a model that changes, other than its weights."""

import threading
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from enmf.core.snapshots import Cache
from enmf.interactions.ledger import Ledger
from enmf.ops.replicas import Replicas
from enmf.ranking.ranker import Ranker
from enmf.ranking.training_set import TrainingSet


@dataclass
class State:
    """It is kept out of the model's attributes, which Keras inspects on every write and save."""

    given: dict[str, Any] = field(default_factory=dict)
    """The settings that the user gave,"""
    chosen: dict[str, Any] = field(default_factory=dict)
    """and those that the last `fit` derived or was given."""
    data: TrainingSet | None = None
    ledger: Ledger | None = None
    """The events behind `data`, for `update` and `forget`."""
    shape: tuple[int, int] = (0, 0)
    epochs_trained: int = 0
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    replicas: Replicas = field(default_factory=Replicas)
    metric_names: list[str] | None = None
    steps_per_execution: int | None = None
    on_cpu: bool = False
    """Whether the model has proved too large for the GPU."""
    own_optimizer: keras.Optimizer | None = None
    learnable: list[keras.Variable] = field(default_factory=list)
    """The weights that `create_weights` made trainable, whether or not they still are."""
    cache: Cache = field(default_factory=Cache)
    trainer: int | None = None
    """The thread that is in `fit`."""
    earlier: Ranker | None = None
    """What answers the other threads meanwhile."""
    lock: Any = field(default_factory=threading.RLock)

    @property
    def trains_elsewhere(self) -> bool:
        return self.trainer not in (None, threading.get_ident())

    def forget_results(self, model: keras.Model) -> None:
        """For a change that is not one of the weights."""
        self.cache = Cache(model.weights)
