"""Finished runs, one file each, under a key of all that they depend on."""

import functools
import json
import logging
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
import pandas as pd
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
    processor_seconds: float
    """Of training and measuring, summed over the cores."""


def write(path: Path, record: Record) -> None:
    """Small enough to commit: users' own results serve only the t-tests, and keep three digits."""
    run = record.run
    facts = {
        "run": {"values": run.values, "seconds": run.seconds, "curve": run.curve},
        "origin": [record.version, record.command, record.hardware, record.processor_seconds],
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
        return Record(Run(per_user=per_user, **facts["run"]), *facts["origin"])
    except OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile:
        logger.warning("Ignoring %s, which is damaged", path)
        return None


@functools.cache
def hardware() -> str:
    count = numba.config.NUMBA_NUM_THREADS
    cores = "1 core" if count == 1 else f"{count} cores"
    gpus = [
        tf.config.experimental.get_device_details(gpu).get("device_name", "a GPU")
        for gpu in tf.config.list_physical_devices("GPU")
    ]
    gpu = ", ".join(gpus) or "no GPU"
    return f"{cores} of {processor()}, {gpu}, TensorFlow {tf.__version__}"
