"""The callbacks that `fit` adds to the user's."""

from collections.abc import Sequence
from typing import Any

import keras

from enmf.core.snapshots import Snapshot
from enmf.errors import InputError
from enmf.evaluation import metrics
from enmf.evaluation.held_out import HeldOut


class Validation(keras.callbacks.Callback):
    """Adds the `val_` metrics to an epoch's logs, before any other callback sees them.

    Keras' own validation goes batch by batch, but a ranking needs the whole model at once.
    """

    def __init__(
        self, held_out: HeldOut, frequency: Any, others: Sequence[keras.callbacks.Callback]
    ) -> None:
        super().__init__()
        if not (isinstance(frequency, list) or (isinstance(frequency, int) and frequency > 0)):
            raise InputError(f"validation_freq is a number of epochs or a list, not {frequency!r}")
        self._held_out, self._frequency, self._others = held_out, frequency, others
        self._latest: dict[str, float] = {}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        every, self._latest = self._frequency, {}
        if not (epoch + 1 in every if isinstance(every, list) else (epoch + 1) % every == 0):
            return
        for callback in self._others:
            callback.on_test_begin({})
        # Workers that differed in a last digit might not all stop early.
        result = self.model.replicas.from_chief(lambda: self.model.measure(self._held_out).logs)
        for callback in self._others:
            callback.on_test_end(result)
        self._latest = {f"val_{name}": value for name, value in result.items()}
        logs.update(self._latest)

    def on_train_end(self, logs: Any = None) -> None:
        logs.update(self._latest)


class KeepFrozen(keras.callbacks.Callback):
    """An optimiser leaves frozen weights alone, but a step that solves for them does not."""

    def __init__(self, frozen: Sequence[keras.Variable]) -> None:
        super().__init__()
        self._frozen = frozen

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if not self.model.trainable_weights:
            raise InputError("every weight of the model is frozen, so there is nothing to fit")
        self._before = Snapshot(self._frozen)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self._before.has_same_values():
            names = ", ".join(weight.name for weight in self._frozen)
            model = type(self.model).__name__
            raise InputError(f"{model} solves for all its weights, so {names} cannot stay frozen")


def monitored_metrics(callbacks: Sequence[keras.callbacks.Callback], task: str) -> list[str]:
    """The metrics that callbacks watch. Also tells the callbacks which way is better."""
    names = []
    for callback in callbacks:
        name = str(getattr(callback, "monitor", "")).removeprefix("val_")
        if metrics.is_metric(name):
            names += metrics.checked([name], task)
            if getattr(callback, "mode", None) == "auto":
                callback.mode = "max" if metrics.higher_is_better(name) else "min"
    return names
