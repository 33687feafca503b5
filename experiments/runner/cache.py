"""Finished runs, one file each, under a key of all that they depend on."""

import functools
import importlib.metadata
import inspect
import json
import logging
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import tensorflow as tf

from enmf.selection.runs import Run
from enmf.support.files import replacing
from enmf.support.fingerprint import fingerprint
from experiments.runner.processor import processor

logger = logging.getLogger("enmf")

_ROOT = Path(__file__).parents[2]
_PACKAGES = "enmf", "userreg", "baselines/ranking", "baselines/rating"
_ALWAYS = [_ROOT / "enmf", _ROOT / "data"] + [
    Path(__file__).with_name(f"{name}.py") for name in ("measuring", "plans", "protocols")
]
_NO_EFFECT = {_ROOT / "enmf" / "cli", _ROOT / "enmf" / "serving"}
_LIBRARIES = "keras", "numba", "numpy", "scikit-learn", "scipy"


@dataclass(frozen=True)
class Record:
    run: Run
    version: str
    command: str
    hardware: str


def write(path: Path, record: Record) -> None:
    """Small enough to commit: users' own results serve only the t-tests, and keep three digits."""
    run = record.run
    facts = {
        "run": {"values": run.values, "seconds": run.seconds, "curve": run.curve},
        "origin": [record.version, record.command, record.hardware],
        "columns": list(run.per_user.columns),
    }
    arrays = {
        "user_steps": np.diff(run.per_user.index.to_numpy(int), prepend=0),
        "per_user": np.ascontiguousarray(run.per_user, np.float16),
    }
    with replacing(path) as draft:
        np.savez_compressed(draft, facts=json.dumps(facts), **arrays)


def read(path: Path) -> Record | None:
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            facts = json.loads(arrays["facts"].item())
            users = arrays["user_steps"].cumsum()
            per_user = pd.DataFrame(arrays["per_user"], users, facts["columns"], float)
    except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
        logger.warning("Ignoring %s, which is damaged", path)
        return None
    return Record(Run(per_user=per_user, **facts["run"]), *facts["origin"])


def version_of(model: type) -> str:
    """A digest of all the code that can change a run's result, the libraries' versions included."""
    modules = {inspect.getmodule(base) for base in model.__mro__}
    files = {Path(file) for one in modules if (file := getattr(one, "__file__", None))}
    homes = {_ROOT / name for name in _PACKAGES if any(_ROOT / name in x.parents for x in files)}
    outside = [file for file in files if not homes & set(file.parents)]
    code = [_code_in(path) for path in {*_ALWAYS, *homes, *outside}]
    return fingerprint(
        sorted(code), tf.__version__, list(map(importlib.metadata.version, _LIBRARIES))
    )


@functools.cache
def _code_in(path: Path) -> str:
    files = [path] if path.is_file() else sorted(path.rglob("*.py"))
    # As text, so that a checkout with other line endings is the same code.
    return fingerprint([x.read_text("utf-8") for x in files if not _NO_EFFECT & set(x.parents)])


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
