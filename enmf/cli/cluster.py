"""Which devices and workers `enmf train` trains on."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from enmf.cli import device
from enmf.cli.options import Flags
from enmf.errors import InputError

if TYPE_CHECKING:
    from enmf.ops.replicas import Replicas

logger = logging.getLogger("enmf")


def define(flags: Flags) -> None:
    device.define(flags)
    text = (
        "auto and none: one device. mirrored: this machine's GPUs. cluster: the workers of "
        "TF_CONFIG, each of which opens a port without authentication."
    )
    flags.add_choice("strategy", text, ["auto", "mirrored", "cluster", "none"])


def join(flags: Flags) -> Replicas:
    """Wait for all workers. TensorFlow allows that only before its first operation."""
    import tensorflow as tf

    from enmf.ops.replicas import Replicas

    device.choose(flags)
    if flags.strategy == "mirrored":
        return Replicas(tf.distribute.MirroredStrategy())
    named = bool(os.environ.get("TF_CONFIG"))
    if flags.strategy != "cluster":
        if named and flags.strategy == "auto":
            logger.info(
                "Training alone: to join the workers of TF_CONFIG, which opens a port, add "
                "--strategy=cluster"
            )
        return Replicas()
    if not named:
        raise InputError("--strategy=cluster needs the variable TF_CONFIG, which names the workers")
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        jobs = resolver.cluster_spec().as_dict()
        if not jobs:
            raise ValueError("it names no cluster")
        if jobs.keys() - {"chief", "worker"}:
            raise ValueError("its cluster may hold only a chief and workers")
        if resolver.task_id not in range(len(jobs.get(resolver.task_type, ()))):
            raise ValueError("its task is not in its cluster")
        logger.info("Waiting for all %d workers", sum(map(len, jobs.values())))
        return Replicas(tf.distribute.MultiWorkerMirroredStrategy(resolver))
    except (ValueError, TypeError, AttributeError, tf.errors.OpError) as error:
        raise InputError(f"cannot use TF_CONFIG: {_first_line(error)}") from None


@contextlib.contextmanager
def watching(replicas: Replicas) -> Iterator[None]:
    """Report a lost worker in one line, and let no worker leave before the chief has finished."""
    import tensorflow as tf

    try:
        yield
        replicas.from_chief(lambda: None)
    except tf.errors.OpError as error:
        if not replicas.has_other_workers:
            raise
        problem = f"the workers cannot go on together ({_first_line(error)})"
        raise InputError(
            f"{problem}: start them all again, and with --logdir they resume"
        ) from None


def _first_line(error: Exception) -> str:
    lines = str(error).strip().splitlines()
    return (type(error).__name__.removesuffix("Error") if len(lines) != 1 else lines[0])[:200]
