"""Finished runs, one file each, under a key of all that they depend on."""

import ast
import functools
import hashlib
import importlib.metadata
import inspect
import json
import logging
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import tensorflow as tf

from enmf.selection.runs import Run
from enmf.support.files import replacing
from experiments.runner.processor import processor

logger = logging.getLogger("enmf")


@dataclass(frozen=True)
class Record:
    run: Run
    version: str
    command: str
    hardware: str


def key_of(**parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def write(path: Path, record: Record) -> None:
    run = record.run
    facts = {
        "run": {"values": run.values, "seconds": run.seconds, "curve": run.curve},
        "origin": [record.version, record.command, record.hardware],
        "columns": list(run.per_user.columns),
    }
    arrays = {"users": run.per_user.index.to_numpy(), "per_user": run.per_user.to_numpy(float)}
    with replacing(path) as draft:
        np.savez_compressed(draft, facts=json.dumps(facts), **arrays)


def read(path: Path) -> Record | None:
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            facts = json.loads(arrays["facts"].item())
            per_user = pd.DataFrame(arrays["per_user"], arrays["users"], facts["columns"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        logger.warning("Ignoring %s, which is damaged", path)
        return None
    return Record(Run(per_user=per_user, **facts["run"]), *facts["origin"])


def version_of(model: type) -> str:
    """A digest of enmf's release and of the model's own files, less comments and docstrings."""
    modules = {base.__module__: inspect.getmodule(base) for base in model.__mro__}
    code = [
        _code_of(Path(file))
        for name, module in modules.items()
        if not name.startswith(("enmf.core.", "keras.", "tensorflow.", "typing"))
        and (file := getattr(module, "__file__", None))
    ]
    return key_of(release=_release(), code=code)


@functools.cache
def _code_of(path: Path) -> str:
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant("")
    return ast.unparse(tree)


@functools.cache
def _release() -> str:
    try:
        return importlib.metadata.version("enmf")
    except importlib.metadata.PackageNotFoundError:  # A checkout that is not installed.
        return ""


@functools.cache
def hardware() -> str:
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    gpus = [
        tf.config.experimental.get_device_details(gpu).get("device_name", "a GPU")
        for gpu in tf.config.list_physical_devices("GPU")
    ]
    gpu = ", ".join(gpus) or "no GPU"
    return f"{cores} cores of {processor()}, {gpu}, TensorFlow {tf.__version__}"
