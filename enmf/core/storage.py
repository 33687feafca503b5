"""One `.keras` file that holds a model's weights, IDs and seen items, and no code."""

import json
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import keras
import numpy as np

from enmf import registry
from enmf.core.training import Trainable
from enmf.errors import InputError, Option
from enmf.ranking.training_set import TrainingSet
from enmf.support.files import replacing

FORMAT_VERSION = 1
_DATA_FILE = "training_set.npz"


class Storable(Trainable):
    """The part of a model that is saved and loaded."""

    version: ClassVar[int] = 1
    """Raised when a change alters the model's results, so that cached ones are not reused."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        keras.saving.register_keras_serializable(cls.__module__)(cls)

    def save(self, filepath: str | os.PathLike[str], overwrite: bool = True) -> None:
        """Write the model. If that fails, an earlier file at `filepath` stays as it was."""
        if not str(filepath).endswith(".keras"):
            raise InputError(f"a model's file name must end in .keras, not {filepath}")
        self._write(super().save, filepath, overwrite)

    def save_weights(self, filepath: str | os.PathLike[str], overwrite: bool = True) -> None:
        self._write(super().save_weights, filepath, overwrite)

    def _write(
        self, save: Callable[[str], None], filepath: str | os.PathLike[str], overwrite: bool
    ) -> None:
        def write() -> None:
            self._check_storable(filepath, overwrite)
            with replacing(filepath) as draft:
                save(str(draft))

        self.replicas.write_on_chief(filepath, write)

    def _check_storable(self, filepath: str | os.PathLike[str], overwrite: bool) -> None:
        _ = self.data
        if not overwrite and Path(filepath).exists():
            raise InputError(f"{filepath} exists, and overwrite is False")
        if not all(np.isfinite(weight.numpy()).all() for weight in self.weights):
            raise InputError(f"training has diverged, so the model was not saved to {filepath}")

    def get_build_config(self) -> dict[str, Any]:
        return {
            "enmf_format": FORMAT_VERSION,
            "shape": list(self._state.shape),
            "chosen": self._setting_values.chosen,
            "epochs_trained": self.epochs_trained,
        }

    def build_from_config(self, config: Mapping[str, Any]) -> None:
        self._choose({}, config["chosen"])
        self._state.epochs_trained = config["epochs_trained"]
        self._make_weights(tuple(config["shape"]))

    def get_compile_config(self) -> dict[str, Any]:
        return {
            "optimizer": keras.saving.serialize_keras_object(self.optimizer),
            "own_optimizer": self.optimizer is self._state.own_optimizer,
            "metrics": self.metrics_names[1:],
        }

    def compile_from_config(self, config: Mapping[str, Any]) -> None:
        self.compile(keras.saving.deserialize_keras_object(config["optimizer"]), config["metrics"])
        self._state.own_optimizer = self.optimizer if config["own_optimizer"] else None
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_weights)

    def save_assets(self, folder: str) -> None:
        np.savez(Path(folder, _DATA_FILE), allow_pickle=False, **self.data.to_arrays())

    def load_assets(self, folder: str) -> None:
        with np.load(Path(folder, _DATA_FILE), allow_pickle=False) as arrays:
            data = TrainingSet.from_arrays(arrays)
        if data.shape != self._state.shape:
            raise ValueError("the IDs do not match the weights")
        self._state.data = data


def load(
    path: str | os.PathLike[str],
    custom_objects: Mapping[str, Any] | None = None,
    compile: bool = True,
) -> Any:
    """Read a model that `save` wrote.

    The file can name only a registered model or a class of your own that is already imported.
    An optimiser class of your own goes in `custom_objects`, or is skipped with `compile=False`.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            config = json.loads(archive.read("config.json"))
        found, module, name = (
            config["build_config"]["enmf_format"],
            config["module"],
            config["class_name"],
        )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a model saved by enmf, or it is damaged") from None
    if found != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {found}, and this enmf reads {FORMAT_VERSION}: upgrade"
        )

    if module.partition(".")[0] in ("enmf", "userreg", "baselines"):
        for entry in registry.MODELS.values():
            if entry.path.endswith(f":{name}"):
                keras.saving.get_custom_objects()[f"{module}>{name}"] = registry.model_class(
                    entry.path
                )
    known = keras.saving.get_registered_object(f"{module}>{name}")
    if not (isinstance(known, type) and issubclass(known, Storable)):
        raise InputError(
            f"{path} holds a {module}:{name}; ",
            Option("model_class", words="import that class before loading it"),
        )
    try:
        model = keras.saving.load_model(Path(path), dict(custom_objects or {}), compile=compile)
        _ = model.data
    except Exception as error:  # Keras, h5py and NumPy each report damage in their own ways.
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"cannot load {path}, which may be damaged: {cause}") from error
    return model
