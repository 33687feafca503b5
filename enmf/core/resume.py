"""Training that goes on after the process was killed."""

import io
import logging
import os
import shutil
import time
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from enmf import registry
from enmf.errors import InputError
from enmf.interactions import Interactions
from enmf.ops import private_names
from enmf.support.arrays import Array
from enmf.support.files import replacing
from enmf.support.fingerprint import fingerprint

logger = logging.getLogger("enmf")

# What EarlyStopping, ReduceLROnPlateau and ModelCheckpoint remember between epochs.
_MEMORY = ("best", "best_epoch", "wait", "cooldown_counter")
_RULES = ("monitor", "patience", "baseline", "start_from_epoch", "restore_best_weights", "factor")
_TRAINING_PER_SAVE = 10


class Resume(keras.callbacks.Callback):
    """Keeps a checkpoint in `folder`, from which the same call of `fit` goes on after a kill.

    The checkpoint holds the weights, the optimiser and the state of callbacks such as
    `EarlyStopping`, and is replaced in one step. It is filed under a digest of the model, its
    settings and its data, so no other run can pick it up. Among several workers only the chief
    uses the folder, and hands the checkpoint to the others.

    Args:
        interval: The least number of seconds between checkpoints. By default they are as frequent
            as a tenth of the training time allows.
        keep: Leave the checkpoint when `fit` ends, until `discard` is called.
    """

    def __init__(
        self, folder: str | os.PathLike[str], *, interval: float | None = None, keep: bool = False
    ) -> None:
        super().__init__()
        self.folder, self.interval, self.keep = Path(folder), interval, keep

    def set_run(self, callbacks: Sequence[keras.callbacks.Callback], validation_data: Any) -> None:
        """Called by `fit`."""
        self._watchers = [callback for callback in callbacks if hasattr(callback, "monitor")]
        self._validation_data = validation_data

    def on_train_begin(self, logs: Any = None) -> None:
        self._path = self.folder / self._digest() / "checkpoint.npz"
        self._saved: dict[str, Array] | None = None
        self._due: float | None = None
        replicas = self.model.replicas
        if not replicas.from_chief(self._path.exists):
            return
        try:
            content = io.BytesIO(replicas.bytes_from_chief(self._path.read_bytes))
            with np.load(content, allow_pickle=False) as arrays:
                self._saved = saved = dict(arrays)
            epoch = int(saved["epoch"])
        except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
            self._saved = None
            logger.warning("The checkpoint %s is damaged, so training starts again", self._path)
            return
        for variable, values in zip(self._variables(), _listed(saved, "variable"), strict=True):
            variable.assign(values)
        private_names.resume_at(self.model, epoch)
        logger.info("Resuming after epoch %d, from %s", epoch, self._path)

    # Saving and restoring between epochs works wherever this stands in the list of callbacks.
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        now = time.monotonic()
        if self._due is None:
            if self._saved is not None:
                self._remind_watchers(self._saved)
            self._saved, self._due = None, now + (self.interval or 0)
        elif now >= self._due and self.model.replicas.is_chief:
            self._save(epoch)
            pause = _TRAINING_PER_SAVE * (time.monotonic() - now)
            self._due = time.monotonic() + (pause if self.interval is None else self.interval)

    def on_train_end(self, logs: Any = None) -> None:
        if not self.keep:
            self.discard()

    def discard(self) -> None:
        """Delete the checkpoint of the last `fit`."""
        if self.model.replicas.is_chief:
            shutil.rmtree(self._path.parent, ignore_errors=True)

    def _variables(self) -> list[keras.Variable]:
        optimizer = self.model.optimizer
        return [*self.model.variables, *([] if optimizer is None else optimizer.variables)]

    def _save(self, epoch: int) -> None:
        arrays: dict[str, Any] = {"epoch": epoch}
        arrays |= _numbered("variable", [variable.numpy() for variable in self._variables()])
        for place, watcher in enumerate(self._watchers):
            memory = {f"{place}.{name}": getattr(watcher, name, None) for name in _MEMORY}
            arrays |= {name: value for name, value in memory.items() if value is not None}
            arrays |= _numbered(f"{place}.weight", getattr(watcher, "best_weights", None) or [])
        try:
            with replacing(self._path) as draft:
                np.savez(draft, allow_pickle=False, **arrays)
        except InputError as error:
            # An equal run has finished and removed the folder. The next checkpoint makes it anew.
            if not isinstance(error.__cause__, FileNotFoundError):
                raise

    def _remind_watchers(self, saved: Mapping[str, Array]) -> None:
        for place, watcher in enumerate(self._watchers):
            for name in _MEMORY:
                if f"{place}.{name}" in saved:
                    setattr(watcher, name, saved[f"{place}.{name}"].item())
            if best_weights := _listed(saved, f"{place}.weight"):
                watcher.best_weights = best_weights

    def _digest(self) -> str:
        model, validation = self.model, self._validation_data
        facts = [
            [registry.name_of(model), model.settings],
            [variable.shape for variable in self._variables()],
            None if model.optimizer is None else {**model.optimizer.get_config(), "name": None},
            model.data.log.checksum(),
            None
            if validation is None
            else Interactions.coerce(validation, model.data.reading).checksum(),
            model.metrics_names,
            [[getattr(watcher, name, None) for name in _RULES] for watcher in self._watchers],
        ]
        # The run also depends on what it goes on from.
        return fingerprint(facts, model.get_weights() if model.epochs_trained else None)


def _numbered(name: str, arrays: Sequence[Array]) -> dict[str, Array]:
    return {f"{name}.{place}": array for place, array in enumerate(arrays)}


def _listed(arrays: Mapping[str, Array], name: str) -> list[Array]:
    count = sum(key.startswith(f"{name}.") for key in arrays)
    return [arrays[f"{name}.{place}"] for place in range(count)]
