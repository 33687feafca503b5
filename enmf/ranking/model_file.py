"""A saved model, read without Keras. Nothing in it is unpickled or run."""

import contextlib
import io
import json
import os
import zipfile
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from enmf import registry
from enmf.errors import InputError
from enmf.ranking import format1, stored_scorer
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Array

FORMAT_VERSION = 2
DATA_FILE, SCORER_FILE = "training_set.npz", "scorer.npz"


class ModelFile:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.config: dict[str, Any] = json.loads(archive.read("config.json"))
        self.format: int = self.config["build_config"]["enmf_format"]
        self.class_name: str = self.config["class_name"]

    @property
    def model_name(self) -> str:
        """A registered name or, for a class of the user's own, `module:Class`."""
        if self.format == 1:
            return format1.model_name(self.config["module"], self.class_name)
        return self.config["build_config"]["model"]

    @property
    def metrics(self) -> list[str] | None:
        return (self.config.get("compile_config") or {}).get("metrics")

    @cached_property
    def data(self) -> TrainingSet:
        data = TrainingSet.from_arrays(self._arrays(DATA_FILE))
        if list(data.shape) != self.config["build_config"]["shape"]:
            raise ValueError("the IDs do not match the weights")
        return data

    def scorer(self) -> Scorer | None:
        """None if the model's scores need its network."""
        if self.format == 1 and self.model_name in registry.MODELS:
            settings = self.config["config"] | self.config["build_config"]["chosen"]
            scorer = format1.scorer(self.class_name, settings, self.table, self.data)
        elif f"assets/{SCORER_FILE}" in self._archive.namelist():
            scorer = stored_scorer.from_arrays(self._arrays(SCORER_FILE), self.table, self.data)
        else:
            return None
        if scorer is not None:
            scorer.check(self.data.shape)
        return scorer

    def table(self, name: str) -> Array:
        """The values of the `Table` of that name; for "", the model's own first weight."""
        values = self._tables[name][()]
        if not np.isfinite(values).all():
            raise ValueError(f"the table {name} is not finite")
        return values

    def _arrays(self, name: str) -> dict[str, Array]:
        with np.load(
            io.BytesIO(self._archive.read(f"assets/{name}")), allow_pickle=False
        ) as arrays:
            return dict(arrays)

    @cached_property
    def _tables(self) -> dict[str, Any]:
        import h5py

        tables: dict[str, Any] = {}

        def note(path: str, link: Any) -> None:
            # A link or a data set can point into another file.
            if isinstance(link, h5py.HardLink) and path.endswith("vars/0"):
                values = weights[path]
                if not (values.external or values.is_virtual or path.startswith("optimizer")):
                    tables["" if path == "vars/0" else values.parent.attrs["name"]] = values

        weights = h5py.File(io.BytesIO(self._archive.read("model.weights.h5")))
        weights.visititems_links(note)
        return tables


@contextlib.contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[ModelFile]:
    """The file. Whatever goes wrong while it is being read becomes one line."""
    with contextlib.ExitStack() as stack:
        try:
            file = ModelFile(stack.enter_context(zipfile.ZipFile(path)))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except zipfile.BadZipFile, KeyError, TypeError, ValueError:
            raise InputError(f"{path} is not a model saved by enmf, or it is damaged") from None
        if file.format not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{path} has format {file.format}, and this enmf reads up to {FORMAT_VERSION}: "
                "upgrade"
            )
        try:
            yield file
        except InputError, MemoryError:
            raise
        except Exception as error:  # Keras, h5py and NumPy each report damage in their own ways.
            if isinstance(error, OSError) and error.errno:
                raise InputError(f"cannot load {path}: {error.strerror}") from error
            cause = str(error).partition("\n")[0][:200]
            raise InputError(f"cannot load {path}, which may be damaged: {cause}") from error
