"""A model to be made afresh for each trial or run, however the user named it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import keras

from enmf import hparams, registry
from enmf.core.recommender import Recommender
from enmf.errors import InputError


@dataclass(frozen=True)
class Recipe:
    """A model class with the settings that are fixed, and the optimiser if one was chosen."""

    label: str
    kind: type[Recommender]
    settings: Mapping[str, Any]
    optimizer: keras.Optimizer | None = None

    @classmethod
    def of(cls, model: Any) -> Recipe:
        """From a registered name, `module:Class`, a class, or a model whose settings are copied."""
        if isinstance(model, Recipe):
            return model
        if isinstance(model, str):
            preset = registry.MODELS[model].settings if model in registry.MODELS else {}
            return cls(model, registry.model_class(model), dict(preset))
        if isinstance(model, type) and issubclass(model, Recommender):
            return cls(model.__name__, model, {})
        if not isinstance(model, Recommender):
            raise InputError(f"expected a model, its class or its name, not {model!r}")
        given = model.given_settings
        label = type(model).__name__ + (f"({hparams.format(given)})" if given else "")
        # A built optimiser comes from an earlier `fit`; one that is not built, from `compile`.
        optimizer = getattr(model, "optimizer", None)
        return cls(
            label, type(model), given, None if not optimizer or optimizer.built else optimizer
        )

    @property
    def path(self) -> str:
        return f"{self.kind.__module__}:{self.kind.__qualname__}"

    def with_settings(self, settings: Mapping[str, Any]) -> Recipe:
        return replace(self, settings={**self.settings, **self.kind.check_settings(settings)})

    def with_holdout(self, kind: str) -> Recipe:
        """A model that holds out data of its own does so as its test does, unless it was told."""
        if kind == "auto" or "holdout" not in self.kind.declared or "holdout" in self.settings:
            return self
        return self.with_settings({"holdout": kind})

    def make(self, **settings: Any) -> Recommender:
        model = self.kind(**{**self.settings, **settings})
        if self.optimizer is not None:
            model.compile(type(self.optimizer).from_config(self.optimizer.get_config()))
        return model
