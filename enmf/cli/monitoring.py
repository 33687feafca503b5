"""Watching a run: progress on standard error, and curves and settings for TensorBoard."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from enmf.selection.watching import new_folder
from enmf.support.fingerprint import fingerprint
from enmf.support.progress import Ticker

_HISTOGRAMS = 20  # In a run.


class Progress(keras.callbacks.Callback):
    """A line every few seconds. Keras' own bar would go to standard output, among the results."""

    def on_train_begin(self, logs: Any = None) -> None:
        self._ticker = Ticker()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._label = f"Epoch {epoch + 1} of {self.params['epochs']}"

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if batch + 1 < (steps := self.params["steps"]):
            self._ticker.report(f"{self._label}: step {batch + 1} of {steps}", rarity=5)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        values = ", ".join(f"{name} {value:.5g}" for name, value in logs.items())
        self._ticker.report(f"{self._label}: {values}")


def run_folder(logdir: str, name: str, *facts: Any) -> Path:
    """A new folder, named after the model, the settings and the data."""
    return new_folder(Path(logdir, re.sub(r"[^\w+-]", "-", f"{name}-{fingerprint(facts)[:6]}")))


def board_callbacks(folder: Path, name: str) -> list[keras.callbacks.Callback]:
    board = keras.callbacks.TensorBoard(folder, histogram_freq=1)
    return [_Settings(folder, name, board), board]


class _Settings(keras.callbacks.Callback):
    """Writes the settings, some of which only `fit` derives, as HParams and as text."""

    def __init__(self, folder: Path, name: str, board: keras.callbacks.TensorBoard) -> None:
        super().__init__()
        self._folder, self._name, self._board = folder, name, board

    def on_train_begin(self, logs: Any = None) -> None:
        from tensorboard.plugins.hparams import api

        if not self.model.replicas.is_chief:
            return
        self._board.histogram_freq = max(1, self.params["epochs"] // _HISTOGRAMS)
        given: Mapping[str, Any] = {"model": self._name, **self.model.settings}
        settings = {name: "none" if one is None else one for name, one in given.items()}
        rows = "".join(f"| {name} | `{value}` |\n" for name, value in settings.items())
        writer = tf.summary.create_file_writer(str(self._folder))
        with writer.as_default(step=0):
            api.hparams(settings, trial_id=self._folder.name)
            tf.summary.text("settings", f"| setting | value |\n|---|---|\n{rows}")
        writer.close()
