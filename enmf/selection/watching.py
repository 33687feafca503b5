"""Validation at a few epochs of a run, to find the best one and to stop a run that is past it."""

import itertools
import time
from collections.abc import Callable, Set
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from enmf.core.recommender import Recommender
from enmf.evaluation.held_out import HeldOut
from enmf.evaluation.metrics import higher_is_better

_FIRST_CHECK = 1 / 12  # Of the epochs.


def spaced_epochs(epochs: int, count: int) -> set[int]:
    """At most `count` epochs, the last included, each a constant factor after the one before."""
    shares = np.geomspace(1, _FIRST_CHECK, count)
    return {max(1, round(epochs * share)) for share in shares.tolist()}


def new_folder(wanted: Path) -> Path:
    """Make `wanted`, or `wanted-2` and so on. TensorBoard would join two runs in one folder."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    later = (wanted.with_name(f"{wanted.name}-{number}") for number in itertools.count(2))
    folder = wanted
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = next(later)
        else:
            return folder


class Watch(keras.callbacks.Callback):
    """Records each epoch's loss and training time and, at some epochs, validation metrics.

    Args:
        held_out: Prepares the validation data for the model; None if there is none.
        checks: At how many epochs to validate, or at which; None for all.
        logdir: Where TensorBoard's curves go.
        should_stop: Asked after each validation.
    """

    def __init__(
        self,
        held_out: Callable[[Recommender], HeldOut] | None = None,
        checks: int | Set[int] | None = None,
        logdir: Path | None = None,
        should_stop: Callable[[Watch], bool] | None = None,
    ) -> None:
        super().__init__()
        self._prepare, self._checks, self._should_stop = held_out, checks, should_stop
        self._logdir = logdir
        self.started = False
        self.curve: list[dict[str, float]] = []
        """A row an epoch: epoch, loss, the seconds of training so far, and any metrics."""
        self.overhead = 0.0
        """The seconds spent here, which are not training."""
        self._made = time.perf_counter()

    def on_train_begin(self, logs: Any = None) -> None:
        start = time.perf_counter()
        self.epochs: int = self.params["epochs"]
        self._held_out = self._prepare(self.model) if self._prepare else None
        due = self._checks
        due = spaced_epochs(self.epochs, due) if isinstance(due, int) else due
        self._due = {*due, self.epochs} if due else None
        self._writer = tf.summary.create_file_writer(str(self._logdir)) if self._logdir else None
        self.started = True
        self.overhead += time.perf_counter() - start

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        start, epoch = time.perf_counter(), epoch + 1
        scalars = {"loss": float(logs["loss"])} if "loss" in logs else {}
        checked = self._held_out is not None and (self._due is None or epoch in self._due)
        if checked:
            scalars |= self.model.measure(self._held_out)
        self.curve.append({"epoch": epoch, "seconds": self.seconds(start), **scalars})
        if self._writer is not None:
            with self._writer.as_default(step=epoch):
                for name, value in scalars.items():
                    tf.summary.scalar(name if name == "loss" else f"validation/{name}", value)
        if checked and self._should_stop is not None and self._should_stop(self):
            self.model.stop_training = True
        self.overhead += time.perf_counter() - start

    def on_train_end(self, logs: Any = None) -> None:
        if self._writer is not None:
            self._writer.close()

    def seconds(self, now: float) -> float:
        """The time since this was made, less what validation and logging took."""
        return now - self._made - self.overhead

    def values(self, metric: str) -> dict[int, float]:
        """The metric at each validated epoch."""
        return {int(row["epoch"]): row[metric] for row in self.curve if metric in row}

    def best(self, metric: str) -> tuple[int, float]:
        """The first epoch with the best value, and that value."""
        pick = max if higher_is_better(metric) else min
        return pick(self.values(metric).items(), key=lambda pair: pair[1])

    def past_best(self, metric: str) -> bool:
        """Whether three checks, and a doubling of the epochs, have brought nothing better."""
        best, _ = self.best(metric)
        later = [epoch for epoch in self.values(metric) if epoch > best]
        return len(later) >= 3 and later[-1] >= 2 * best
