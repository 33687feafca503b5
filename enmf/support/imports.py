"""Importing on demand, in a project whose own modules may have the same names as ours."""

import importlib
import importlib.util
import os
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from enmf.errors import InputError

_NAMESPACES = ("baselines", "data", "experiments")


def import_module(name: str) -> ModuleType:
    """`importlib.import_module`, with one clear line if the module is missing or hidden."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        require_tensorflow_backend(os.environ.get("KERAS_BACKEND") or "tensorflow")
        top = (error.name or name).partition(".")[0]
        spec = importlib.util.find_spec(top) if top in _NAMESPACES else None
        if spec is not None and spec.origin is not None:
            problem = f"{spec.origin} hides enmf's package {top!r}: rename it, or work elsewhere"
            raise InputError(problem) from None
        raise InputError(f"cannot import {name}: {error}") from None


def require_tensorflow_backend(backend: str) -> None:
    if backend != "tensorflow":
        raise InputError(f"enmf needs KERAS_BACKEND=tensorflow, and Keras' backend is {backend}")


def lazy_names(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports a public name or a submodule when it is used."""

    def get(name: str) -> Any:
        if name in modules:
            return getattr(import_module(importlib.util.resolve_name(modules[name], package)), name)
        if name.isidentifier() and name[0] != "_" and importlib.util.find_spec(f".{name}", package):
            return importlib.import_module(f".{name}", package)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get
