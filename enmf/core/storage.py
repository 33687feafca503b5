"""One `.keras` file that holds a model's weights, IDs, histories and scorer, and no code."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np

from enmf import registry
from enmf.core import weights
from enmf.core.layers import Table
from enmf.errors import InputError, Option
from enmf.interactions.ledger import Ledger
from enmf.ranking import model_file, stored_scorer
from enmf.ranking.model_file import DATA_FILE, FORMAT_VERSION, SCORER_FILE
from enmf.ranking.ranker import Ranker
from enmf.ranking.training_set import TrainingSet
from enmf.support.files import replacing
from enmf.support.fingerprint import fingerprint

logger = logging.getLogger("enmf")
FilePath = str | os.PathLike[str]

_IDS, _EVENTS_FILE = "enmf_ids", "events.npz"


def load(
    path: FilePath, custom_objects: Mapping[str, Any] | None = None, compile: bool = True
) -> Any:
    """Read a model that `save` wrote.

    The file can name only a registered model or a class of your own that is already imported.
    An optimiser class of your own goes in `custom_objects`, or is skipped with `compile=False`.
    """
    with model_file.opened(path) as file:
        if (name := file.model_name) in registry.MODELS:
            kind = registry.model_class(name)
        else:
            kind = keras.saving.get_registered_object(name.replace(":", ">"))
        if not hasattr(kind, "declared"):
            advice = Option("model_class", words="import that class before loading it")
            raise InputError(f"{path} holds a {name}; ", advice)
        # Keras wrote down the module that held the class then.
        classes = {file.config["registered_name"]: kind, **(custom_objects or {})}
        model = keras.saving.load_model(Path(path), classes, compile=compile)
        if model._state.data is None:
            raise ValueError("it has no IDs")
        model._state.metric_names = file.metrics
    return model


def write(model: Any, save: Callable[[str], None], path: FilePath, overwrite: bool) -> None:
    """Call `save` on a draft, which then takes the place of `path`."""
    if model._state.trains_elsewhere:
        raise InputError("another thread is training this model: save it from a callback, or later")

    def write_draft() -> None:
        _ = model.data
        if not overwrite and Path(path).exists():
            raise InputError(f"{path} exists, and overwrite is False")
        if not all(np.isfinite(weight.numpy()).all() for weight in model.weights):
            raise InputError(f"training has diverged, so the model was not saved to {path}")
        with replacing(path) as draft:
            save(str(draft))

    model.replicas.write_on_chief(path, write_draft)


def with_ids(model: Any, save_weights: Callable[[str], None]) -> Callable[[str], None]:
    """`save_weights`, which also notes whose rows they are."""

    def save(path: str) -> None:
        save_weights(path)
        with h5py.File(path, "r+") as file:
            file.attrs[_IDS] = _ids_of(model.data)

    return save


def check_ids(model: Any, path: FilePath) -> None:
    """Raise if the rows of the weights in `path` belong to other users or items."""
    own = _ids_of(model.data)
    if str(path).endswith(".keras"):
        with model_file.opened(path) as saved:
            found = _ids_of(saved.data)
    else:
        try:
            with h5py.File(path) as file:
                found = file.attrs.get(_IDS)
        except OSError as error:
            cause = (
                os.strerror(error.errno) if error.errno else "it holds no weights, or is damaged"
            )
            raise InputError(f"cannot read {path}: {cause}") from None
    if found is None:
        logger.warning("%s does not say whose rows it holds, so their order is unchecked", path)
    elif found != own:
        raise InputError(
            f"the weights in {path} are for other users or items, or for another order of them: "
            "use save and enmf.load, which keep the IDs"
        )


def build_config(model: Any) -> dict[str, Any]:
    state = model._state
    return {
        "enmf_format": FORMAT_VERSION,
        "model": registry.name_of(model),
        "shape": list(state.shape),
        "chosen": state.chosen,
        "epochs_trained": state.epochs_trained,
        "frozen": weights.frozen_places(model),
    }


def build_from_config(model: Any, config: Mapping[str, Any]) -> None:
    model._state.chosen = model.check_settings(config["chosen"])
    model._state.epochs_trained = config["epochs_trained"]
    weights.make(model, tuple(config["shape"]))
    weights.freeze(model, config.get("frozen", ()))


def compile_config(model: Any) -> dict[str, Any]:
    return {
        "optimizer": keras.saving.serialize_keras_object(model.optimizer),
        "own_optimizer": model.optimizer is model._state.own_optimizer,
        "metrics": model.metrics_names[1:],
    }


def compile_from_config(model: Any, config: Mapping[str, Any]) -> None:
    model.compile(keras.saving.deserialize_keras_object(config["optimizer"]), config["metrics"])
    model._state.own_optimizer = model.optimizer if config["own_optimizer"] else None
    if model.optimizer is not None:
        model.optimizer.build(model._state.learnable)


def save_assets(model: Any, ranker: Ranker, folder: str) -> None:
    np.savez(Path(folder, DATA_FILE), allow_pickle=False, **ranker.data_to_store.to_arrays())
    if (ledger := model._state.ledger) is not None:
        np.savez(Path(folder, _EVENTS_FILE), allow_pickle=False, **ledger.to_arrays())
    uses = Counter(weight.name for weight in model.weights)
    tables = {one.name: np.asarray(one()) for one in _tables(model) if uses[one.name] == 1}
    if (arrays := stored_scorer.to_arrays(ranker.scorer, tables)) is not None:
        np.savez(Path(folder, SCORER_FILE), allow_pickle=False, **arrays)


def load_assets(model: Any, folder: str) -> None:
    with np.load(Path(folder, DATA_FILE), allow_pickle=False) as arrays:
        data = TrainingSet.from_arrays(arrays)
    if data.shape != model._state.shape:
        raise ValueError("the IDs do not match the weights")
    model._state.data = data
    if (events := Path(folder, _EVENTS_FILE)).exists():
        with np.load(events, allow_pickle=False) as arrays:
            model._state.ledger = Ledger.from_arrays(arrays, data.users, data.items, data.reading)


def _tables(layer: keras.Layer) -> Iterator[Table]:
    for part in vars(layer).values():
        if isinstance(part, keras.Layer):
            yield from [part] if isinstance(part, Table) else _tables(part)


def _ids_of(data: TrainingSet) -> str:
    return fingerprint(
        [list(map(str, ids)) for ids in (data.without_idle_names().users, data.items)]
    )
